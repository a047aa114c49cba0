"""The speed of search beside dtaidistance, and of listening live for 1,000 words, on one core.

Needs: pip install dtaidistance
"""

import time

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
    heading("Listening", "Figure")
    with server(one_core=True) as (client, _, pid):
        lexicon = client.lexicon()
        lexicon.teach(examples + cuts)
        for word in [w.word for w in lexicon.words() if w.word.startswith("cut")][980:]:
            lexicon.set_threshold(word, 1)
        words = [w.word for w in lexicon.words() if w.threshold < 1]
        other = speech[-120 * RATE :]
        lexicon.listen(Pcm(other[:RATE], RATE), words=words)
        whole = least_ms(lambda: lexicon.listen(Pcm(other, RATE), words=words))
        row(f"{len(words)} words in a recording, times real time", 120_000 / whole)

        def paced(sound: np.ndarray, size: int):
            for end in range(size, len(sound), size):
                time.sleep(max(0, began + end / RATE - time.perf_counter()))
                yield Pcm(sound[end - size : end], RATE)

        used, began = cpu_seconds(pid), time.perf_counter()
        list(lexicon.listen_live(paced(other[: 30 * RATE], RATE // 10), words=words))
        row("Live in 100 ms chunks, seconds a CPU second", 30 / (cpu_seconds(pid) - used))

        stream, began = (
            np.concatenate([np.zeros(2 * RATE, "f"), *said, np.zeros(RATE, "f")]),
            time.perf_counter(),
        )

        lags = [
            time.perf_counter() - began - w.end
            for w in lexicon.listen_live(paced(stream, 320), words=words)
        ]
        quantiles = " / ".join(f"{1000 * lag:.0f}" for lag in np.quantile(lags, [0.5, 0.95]))
        row(f"Live in 20 ms chunks: ms after a word's end, median / 95% of {len(lags)}", quantiles)


def main() -> None:
    data = parser(__doc__).parse_args().data
    speech = np.concatenate([samples_of(path) for path in sorted(data.glob("phones/**/*.opus"))])[
        : 900 * RATE
    ]
    searching(speech[: 300 * RATE])
    listening(data, speech)


if __name__ == "__main__":
    main()
