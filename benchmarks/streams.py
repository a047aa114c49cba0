"""The phoneme service live: how soon a phone comes, many streams at once, and memory over hours."""

import asyncio
import tempfile
import time
import wave

import grpc
import numpy as np

from common import cpu_seconds, heading, parser, peak_megabytes, row, samples_of, server
from ostend import wire
from ostend.v1 import phoneme_pb2 as pb
from ostend_services.media.audio import RATE, to_int16

SECONDS = 20


async def live(channel, pcm: np.ndarray, chunk: int, start: float):
    """Send in real time. Gives the replies unread, with their times, to spare the shared cores."""

    async def requests():
        yield pb.StreamingRecognizeRequest(config={"interim": True}).SerializeToString()
        for end in range(chunk, len(pcm) + 1, chunk):
            await asyncio.sleep(start + end / RATE - time.perf_counter())
            audio = pcm[end - chunk : end].tobytes()
            yield pb.StreamingRecognizeRequest(audio=audio).SerializeToString()

    call = channel.stream_stream("/ostend.v1.PhonemeService/StreamingRecognize")(requests())
    return [(time.perf_counter() - start, reply) async for reply in call]


def delays(replies, chunk: int):
    """How long each chunk waited for a reply, and how long after its end each phone came."""
    lags, guessed, final, seen, answered = [], [], [], 0.0, 0
    for now, data in replies:
        reply = pb.StreamingRecognizeResponse.FromString(data)
        received = round(wire.seconds(reply.received) * RATE / chunk)
        lags += [now - n * chunk / RATE for n in range(answered + 1, received + 1)]
        answered = received
        final += [now - wire.seconds(p.end) for p in reply.phones if p.phone != "SIL"]
        for phone in [*reply.phones, *reply.interim][:-1]:  # The last may not have ended.
            if phone.phone != "SIL" and wire.seconds(phone.start) >= seen - 0.02:
                seen = wire.seconds(phone.end)
                guessed.append(now - seen)
    return lags, guessed, final


async def streams(address: str, pid: int, pcm: np.ndarray, count: int, chunk_ms: int) -> None:
    chunk, size, used = chunk_ms * RATE // 1000, SECONDS * RATE, cpu_seconds(pid)
    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        start = time.perf_counter() + 1
        calls = (
            live(channel, pcm[n * size :][:size], chunk, start + n / count) for n in range(count)
        )
        found = [delays(replies, chunk) for replies in await asyncio.gather(*calls)]
    quantiles = (
        np.quantile(np.concatenate(part), [0.5, 0.99]) for part in zip(*found, strict=True)
    )
    cells = (" / ".join(f"{1000 * t:.0f}" for t in pair) for pair in quantiles)
    row(count, chunk_ms, *cells, f"{(cpu_seconds(pid) - used) / SECONDS:.2f}")


def main() -> None:
    data = parser(__doc__).parse_args().data
    files = sorted(path for path in (data / "phones").rglob("*.*") if path.suffix != ".csv")
    pcm = np.concatenate([to_int16(samples_of(file)) for file in files])
    with server("phoneme") as (_, address, pid):
        heading(
            "Streams",
            "Chunk, ms",
            "Reply after its chunk",
            "Interim phone after its end",
            "Final phone",
            "Server's cores",
        )
        for count, chunk_ms in ((1, 20), (50, 100), (100, 100)):
            asyncio.run(streams(address, pid, pcm, count, chunk_ms))
    heading("WAV file, minutes", "Server's peak memory, MB", "Last time stamp, s")
    with server("phoneme") as (client, _, pid), tempfile.TemporaryDirectory() as folder:
        for minutes in (10, 180):
            with wave.open(f"{folder}/long.wav", "wb") as file:
                file.setparams((1, 2, RATE, 0, "NONE", ""))
                file.writeframes(np.resize(pcm, minutes * 60 * RATE).tobytes())
            last = client.phones(f"{folder}/long.wav").phones[-1].end
            row(minutes, peak_megabytes(pid), f"{last:.2f}")


if __name__ == "__main__":
    main()
