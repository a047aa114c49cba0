"""Overload, replicas, and a soak."""

import asyncio
import contextlib
import itertools
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

import ostend
from common import cpu_seconds, heading, megabytes, parser, peak_megabytes, row, samples_of, server
from ostend import Pcm, inputs
from ostend.v1 import phoneme_pb2, phoneme_pb2_grpc
from ostend_services.commands.demo import LESSON
from ostend_services.media.audio import RATE, to_int16
from streams import delays, live

SECONDS = 8


async def offered(address: str, request, pcm, rate: float):
    """Calls at a steady rate, each with 3 s to live, beside a live stream and health checks."""
    outcomes, checks = Counter(), []
    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub, began = phoneme_pb2_grpc.PhonemeServiceStub(channel), time.perf_counter()

        async def one(n: int) -> None:
            await asyncio.sleep(began + n / rate - time.perf_counter())
            outcomes[(await stub.Recognize(request, timeout=3).code()).name] += 1

        async def check(n: int) -> None:
            await asyncio.sleep(n / 2)
            asked = time.perf_counter()
            await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            checks.append(time.perf_counter() - asked)

        replies, *_ = await asyncio.gather(
            live(channel, pcm[: SECONDS * RATE], RATE // 10, began),
            *map(one, range(round(rate * SECONDS))),
            *map(check, range(2 * SECONDS)),
        )
    lags = delays(replies, RATE // 10)[0]
    return outcomes, time.perf_counter() - began, max(checks), np.quantile(lags, 0.99)


def overload(files) -> None:
    heading(
        "Offered, of capacity",
        "Answered a second",
        "Refused %",
        "Timed out %",
        "Slowest health check, ms",
        "Live stream's 99% lag, ms",
        "Peak memory, MB",
    )
    file = max(files, key=lambda path: path.stat().st_size)
    request = phoneme_pb2.RecognizeRequest(audio=inputs.audio_message(file))
    pcm = to_int16(np.concatenate([samples_of(path) for path in files[:9]]))
    with server("phoneme") as (client, address, pid):
        began = time.perf_counter()
        list(client.phones_each([file] * 100))
        capacity = 100 / (time.perf_counter() - began)
        for load in (0.5, 1, 2, 5):
            counts, seconds, *slowest = asyncio.run(offered(address, request, pcm, load * capacity))
            shares = (
                100 * counts[code] / counts.total()
                for code in ("RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED")
            )
            ms = (round(1000 * time) for time in slowest)
            row(f"{load:g}", counts["OK"] / seconds, *shares, *ms, peak_megabytes(pid))


def replicas(files) -> None:
    heading("Replicas of each service", "CPU ms a Listen", "Least and most of a service's work, %")
    for count in (1, 2, 4):
        with contextlib.ExitStack() as stack:
            pids, peers = {}, []
            for name in ("phoneme", "shape", "segment"):
                copies = 1 if name == "shape" else count
                some = [stack.enter_context(server(name, *peers)) for _ in range(copies)]
                peers.append(f"--{name}=ipv4:{','.join(address for _, address, _ in some)}")
                pids[name] = [pid for _, _, pid in some]
            home = stack.enter_context(tempfile.TemporaryDirectory())
            some = [stack.enter_context(server("lexicon", *peers, home=home)) for _ in range(count)]
            pids["lexicon"] = [pid for _, _, pid in some]
            client = stack.enter_context(ostend.Client(f"ipv4:{','.join(s[1] for s in some)}"))
            client.lexicon().learn(ostend.read_events(LESSON / "events.csv"))
            list(client.lexicon().listen_each(files[:40]))
            every = np.array([pids[name] for name in ("phoneme", "segment", "lexicon")])
            before = np.vectorize(cpu_seconds)(every)
            list(client.lexicon().listen_each(files))
            used = np.vectorize(cpu_seconds)(every) - before
            shares = 100 * used / used.sum(axis=1, keepdims=True)
            row(count, 1000 * used.sum() / len(files), f"{shares.min():.0f} to {shares.max():.0f}")


def soak(files, minutes: float = 20) -> None:
    """Every kind of work, with new input each time, beside one stream that stays open."""
    heading("Minute", "Rounds", "Server's memory, MB", "Threads", "Open files")
    events, rng = ostend.read_events(LESSON / "events.csv"), np.random.default_rng(0)
    speech = np.concatenate([samples_of(path) for path in files[:40]])
    with server() as (client, _, pid), contextlib.ExitStack() as stack:
        lexicon, began, due = client.lexicon(), time.monotonic(), 0.0
        lexicon.learn(events)

        def microphone():
            for n in range(round(minutes * 600)):
                time.sleep(max(0, began + n / 10 - time.monotonic()))
                yield Pcm(speech[n * RATE // 10 % (len(speech) - RATE) :][: RATE // 10], RATE)

        pool = stack.enter_context(ThreadPoolExecutor(1))
        stream = pool.submit(list, lexicon.listen_live(microphone()))
        for n in itertools.count():
            event, other = events[n % len(events)], client.lexicon(f"passing {n // 20}")
            sound = Pcm(speech[rng.integers(len(speech) - 3 * RATE) :][: 2 * RATE], RATE)
            (
                lexicon.listen(sound),
                lexicon.look(event.images[0]),
                client.phones(files[n % len(files)]),
            )
            list(client.stream_phones([sound]))
            other.observe_event(sound, event.images[0])
            if n % 20 == 19:
                other.wait(), other.delete()
            time.sleep(0.5)
            if (minute := (time.monotonic() - began) / 60) >= due + minutes / 5:
                due += minutes / 5
                status = (
                    megabytes(pid),
                    *(len(os.listdir(f"/proc/{pid}/{d}")) for d in ("task", "fd")),
                )
                row(round(minute), n, *status)
            if due >= minutes:
                return stream.result()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", default=["overload", "replicas", "soak"])
    given = arguments.parse_args()
    files = sorted(given.data.glob("phones/**/*.opus"))
    for part in given.parts:
        {"overload": overload, "replicas": replicas, "soak": soak}[part](files)


if __name__ == "__main__":
    main()
