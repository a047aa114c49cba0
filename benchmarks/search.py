"""The speed of search beside dtaidistance, and of listening live for 1,000 words, on one core.

Needs: pip install dtaidistance
"""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from dtaidistance import dtw_ndim

from common import cpu_seconds, heading, parser, peak_megabytes, row, rows, samples_of, server
from ostend import Pcm, wire
from ostend.inputs import audio_message
from ostend.v1 import phoneme_pb2, phoneme_pb2_grpc, segment_pb2, segment_pb2_grpc
from ostend_services.media.audio import RATE
from ostend_services.runtime.messages import digest_of

HOUR, QUERY = 180_000, 20
"""In frames."""
WARMING = 15
"""Seconds for the streams to open and catch up."""


def least_ms(work) -> float:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return min(times)


def searching(speech: np.ndarray) -> None:
    heading("Searching for a 0.4 s query", "ms", "Server's peak memory, MB")
    with (
        server("phoneme", "segment", one_core=True) as (_, address, pid),
        wire.connect(address) as channel,
    ):
        request = phoneme_pb2.RecognizeRequest(
            audio=audio_message(Pcm(speech, RATE)), include_features=True
        )
        heard = phoneme_pb2_grpc.PhonemeServiceStub(channel).Recognize(request).features
        frames = np.resize(wire.unpack(heard.embeddings), (HOUR, heard.embeddings.shape[1]))
        spoken = np.resize(wire.unpack(heard.speech), HOUR)
        stub, cached = segment_pb2_grpc.SegmentServiceStub(channel), []
        for hour in range(10):
            features = wire.features(
                heard.model_id, np.roll(frames, hour, axis=0), np.roll(spoken, hour)
            )
            stub.Search(segment_pb2.SearchRequest(speech=[{"features": features}]))
            cached.append({"digest": digest_of(features)})
            if hour in (0, 9):
                query = {"start": wire.duration(2), "end": wire.duration(2 + QUERY / 50)}
                request = segment_pb2.SearchRequest(
                    speech=cached, queries=[query], recordings=range(hour + 1)
                )
                row(
                    f"Ostend through gRPC, {hour + 1} h",
                    least_ms(lambda r=request: stub.Search(r)),
                    peak_megabytes(pid),
                )
    series = frames.astype(float)
    options = {"psi": (0, 0, HOUR, HOUR), "use_pruning": False}
    row(
        "dtaidistance, 1 h",
        least_ms(lambda: dtw_ndim.distance_fast(series[100 : 100 + QUERY], series, **options)),
        "",
    )


def listening(data, speech: np.ndarray) -> None:
    listed, folder = rows(data / "keywords/arabic/same-talker.csv"), data / "keywords/arabic"
    examples = [
        (r["word"], folder / r["audio"])
        for r in listed
        if (r["trial"], r["role"]) == ("0", "example")
    ]
    said = [
        samples_of(folder / r["audio"]) for r in listed if (r["trial"], r["role"]) == ("0", "query")
    ]
    cuts = [(f"cut {n}", Pcm(speech[n * RATE // 2 :][: RATE // 2], RATE)) for n in range(1200)]
    heading("Words listened for", "In a recording, times real time")
    with server(one_core=True) as (client, _, pid):
        lexicon = client.lexicon()
        lexicon.teach(examples + cuts)
        for word in [w.word for w in lexicon.words() if w.word.startswith("cut")][980:]:
            lexicon.set_threshold(word, 1)
        words = [w.word for w in lexicon.words() if w.threshold < 1]
        other = speech[-120 * RATE :]
        lexicon.listen(Pcm(other[:RATE], RATE), words=words)
        whole = least_ms(lambda: lexicon.listen(Pcm(other, RATE), words=words))
        row(len(words), 120_000 / whole)

        heading("Live streams", "Chunk, ms", "Seconds a CPU second", "Words", "Ms late, 50 / 95%")
        taught = np.concatenate([np.zeros(WARMING * RATE, "f"), *said, np.zeros(RATE, "f")])
        for count, size in ((1, RATE // 50), (1, RATE // 10), (50, RATE // 10)):
            sounds = [taught, *(np.roll(other, n * RATE)[: len(taught)] for n in range(1, count))]
            speed, lags = live(lexicon, words, sounds, size, pid)
            late = " / ".join(f"{1000 * lag:.0f}" for lag in np.quantile(lags, [0.5, 0.95]))
            row(count, 1000 * size // RATE, speed, len(lags), late)


def live(lexicon, words, sounds, size: int, pid: int) -> tuple[float, list[float]]:
    """The server's speed once all are open, and how late each of the first stream's words is."""
    began, seconds = time.perf_counter(), len(sounds[0]) / RATE

    def listen(n: int) -> list[float]:
        start = began + n / len(sounds) * size / RATE

        def paced():
            for end in range(size, len(sounds[n]), size):
                time.sleep(max(0, start + end / RATE - time.perf_counter()))
                yield Pcm(sounds[n][end - size : end], RATE)

        heard = lexicon.listen_live(paced(), words=words)
        return [time.perf_counter() - start - word.end for word in heard]

    with ThreadPoolExecutor(len(sounds)) as pool:
        lags = pool.map(listen, range(len(sounds)))
        time.sleep(WARMING)
        used = cpu_seconds(pid)
        lags = list(lags)
    return len(sounds) * (seconds - WARMING) / (cpu_seconds(pid) - used), lags[0]


def main() -> None:
    data = parser(__doc__).parse_args().data
    speech = np.concatenate([samples_of(path) for path in sorted(data.glob("phones/**/*.opus"))])[
        : 900 * RATE
    ]
    searching(speech[: 300 * RATE])
    listening(data, speech)


if __name__ == "__main__":
    main()
