"""Every RPC and command, on small, usual and ten-times inputs, through gRPC, the SDK and the CLI.

The SDK's messages are noted, and sent again one call after another: to the servicers themselves in
this process, which is "Work", and to a server in another, through gRPC. Times are medians, in ms.
"""

import argparse
import contextlib
import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from common import cpu_seconds, heading, peak_megabytes, row, server
from jobs import EVENTS, Job, jobs
from ostend import wire
from ostend.connection import Connection
from ostend_services.runtime import calls
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings

SIZES = {"small": 1, "usual": 10, "large": 100}
OSTEND = [sys.executable, "-m", "ostend"]
SERVERS = {"serve": ["--metrics=off"], "studio": ["--no-browser"], "wyoming": ["-ltoys"]}
"""These are timed until they listen."""


def timed(*works, before=lambda: None, tries: int = 300) -> np.ndarray:
    """(work, try), in ms. They are taken in turn, so that a slow spell falls on all alike.

    A slow job gets three tries, unless it has used up half a minute.
    """
    times, began = [], time.perf_counter()
    while len(times) < tries * len(works):
        if time.perf_counter() - began > (1.5 if len(times) >= 3 * len(works) else 30):
            break
        for work in works:
            before()
            start = time.perf_counter()
            work()
            times.append(1000 * (time.perf_counter() - start))
    return np.reshape(times, (-1, len(works))).T


@contextlib.contextmanager
def noting():
    """Gives a list that fills with the messages of each call that the SDK makes."""
    made, plain = [], {name: getattr(Connection, name) for name in ("call", "stream", "converse")}

    def noted(name: str):
        def call(self, method, given):
            made.append(requests := list(given) if name == "converse" else [given])
            return plain[name](self, method, requests if name == "converse" else given)

        return call

    for name in plain:
        setattr(Connection, name, noted(name))
    try:
        yield made
    finally:
        for name, method in plain.items():
            setattr(Connection, name, method)


class Bench:
    def __init__(self, home: str, address: str, pid: int) -> None:
        self.home, self.address, self.pid, self.channel = home, address, pid, wire.connect(address)
        self.own = Server(Settings(Path(home), listen="127.0.0.1:0", private=True))
        self.methods = {
            method._method.input_type: method
            for service in self.own._services.values()
            for method in service.methods.values()
        }
        self.missed = {method._method.full_name for method in self.methods.values()}
        for group in ([], ["fusion"]):
            text = subprocess.check_output([*OSTEND, *group, "--help"], text=True)
            names = re.findall(r"^  (\w+)", text.partition("Commands:")[2], re.M)
            self.missed |= {" ".join([*group, name]) for name in names} - {"fusion"}

    def replays(self, made: list[list]):
        """The calls, made to the servicers and through gRPC."""
        ways = [], []
        for requests in made:
            method = self.methods[requests[0].DESCRIPTOR]
            rpc, (service, _, name) = method._method, method._method.full_name.rpartition(".")
            self.missed.discard(rpc.full_name)
            sides = (
                "stream" if s else "unary" for s in (rpc.client_streaming, rpc.server_streaming)
            )
            remote = getattr(self.channel, "_".join(sides))(
                f"/{service}/{name}",
                type(requests[0]).SerializeToString,
                rpc.output_type._concrete_class.FromString,
            )
            ways[0].append((lambda given, body=method._body: body(given, None), rpc, requests))
            ways[1].append((remote, rpc, requests))

        def replay(way) -> None:
            calls.current.set(call := calls.Call(None))
            call.background, call.inbox = False, SimpleNamespace(backlog=lambda: True)
            for send, rpc, requests in way:
                reply = send(iter(requests) if rpc.client_streaming else requests[0])
                list(reply if rpc.server_streaming else ())

        return [lambda way=way: replay(way) for way in ways]

    def command(self, job: Job, **env: str) -> tuple[int, float]:
        """Its time, and the cores that it and the server kept busy."""
        words, used = list(map(str, job.command)), []
        self.missed -= {words[0], " ".join(words[:2])}

        def spent() -> float:
            return cpu_seconds(self.pid) + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        def run() -> None:
            cpu, began = spent(), time.perf_counter()
            subprocess.run([*OSTEND, *words], env=os.environ | env, capture_output=True, check=True)
            used.append((spent() - cpu) / (time.perf_counter() - began))

        return round(np.median(timed(run, before=job.before))), float(np.median(used))

    def measure(self, job: Job, size: str) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")  # Its peak memory starts afresh.
        cells = dict.fromkeys(
            ("calls", "work", "added", "outside", "sdk", "cli", "cores", "alone", "its"), ""
        )
        job.before()
        with noting() as made:
            job.sdk() if job.sdk else made.extend([job.requests] * bool(job.requests))
        if made:
            works = [*self.replays(made), *filter(None, [job.sdk])]
            timed(works[0], before=job.before, tries=1)  # The server has had its first run.
            work, grpc, *sdk = timed(*works, before=job.before)
            cells |= {"calls": len(made), "work": np.median(work), "added": np.median(grpc - work)}
            cells["outside"] = round(100 * cells["added"] / np.median(grpc))
            cells["sdk"] = np.median(sdk) if sdk else ""
        if job.command:
            cells["cli"], cells["cores"] = self.command(job, OSTEND_SERVER=self.address)
        if job.command and (size == "small" or job.name.endswith("many")):
            cells["alone"], cells["its"] = self.command(job, OSTEND_HOME=self.home)
        row(job.name, size, *cells.values(), peak_megabytes(self.pid))

    def starting(self, name: str) -> int:
        with socket.create_server(("127.0.0.1", 0)) as free:
            place = free.getsockname()
        line, began = (
            [*OSTEND, name, *SERVERS[name], f"--listen={place[0]}:{place[1]}"],
            time.time(),
        )
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            line, env=os.environ | {"OSTEND_HOME": self.home}, **quiet
        ) as process:
            while process.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(place):
                    self.missed.discard(name)
                    break
                time.sleep(0.005)
            took = round(1000 * (time.time() - began))
            process.terminate()
        return took


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("only", nargs="*", help="the jobs to time, such as look; default: all")
    arguments.add_argument("--sizes", nargs="*", default=SIZES)
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as home, server(home=home) as (client, address, pid):
        bench = Bench(home, address, pid)
        client.lexicon("toys").learn(EVENTS)
        columns = (
            "Calls",
            "Work",
            "gRPC adds",
            "Its share %",
            "SDK",
            "CLI",
            "Cores",
            "CLI, no server",
            "Its cores",
            "Peak MB",
        )
        heading("ms", "Size", *columns)
        for size in given.sizes:
            (folder := Path(home, size)).mkdir()
            for job in jobs(client, SIZES[size], folder):
                if job.name in given.only or not given.only:
                    bench.measure(job, size)
        if not given.only:
            heading("Command", "ms")
            for name in ("--help", "demo"):
                row(name, bench.command(Job(name, command=[name]))[0])
            for name in SERVERS:
                row(f"{name}, until it listens", bench.starting(name))
        bench.own.drain(0)
    if bench.missed and not given.only:
        sys.exit(f"not timed: {', '.join(sorted(bench.missed))}")


if __name__ == "__main__":
    main()
