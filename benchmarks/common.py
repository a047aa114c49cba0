"""What the benchmarks share: their arguments, a real server, and tables in Markdown."""

import argparse
import contextlib
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import ostend
from ostend_services.media import audio

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # For their synthetic sound and faces.


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=lambda text: Path(text).resolve(), help="evaluation data")
    return arguments


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def samples_of(path: Path) -> audio.Samples:
    return audio.join(audio.decode_file(path.read_bytes()))


@contextlib.contextmanager
def server(*services: str, one_core: bool = False, files=(), home=None):
    """`ostend serve` in `home`, or an empty one with any encoders' `files`. Gives a client, the
    address and the process's id."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    with tempfile.TemporaryDirectory() as empty:
        home = home or empty
        Path(home, "encoders").mkdir(exist_ok=True)
        for file in files:
            shutil.copy(file, Path(home, "encoders"))
        command = [*pinned, sys.executable, "-m", "ostend", "serve", *services, "--home", home]
        command += ["--listen", "127.0.0.1:0", "--metrics", "off"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
            try:
                address = json.loads(process.stderr.readline())["address"]
                # The log must go somewhere, or the server would stop when the pipe is full.
                subprocess.Popen(["cat"], stdin=process.stderr, stdout=subprocess.DEVNULL)
                with ostend.Client(address) as client:
                    yield client, address, process.pid
            finally:
                process.terminate()


def megabytes(pid: int, field: str = "VmRSS") -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return round(int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1.024e-3)


def helpers_of(pid: int) -> list[int]:
    listed = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [int(child) for some in listed for child in some]


def peak_megabytes(pid: int) -> int:
    """With what its helper processes now hold beside it. Their libraries are shared."""
    return megabytes(pid, "VmHWM") + sum(megabytes(child, "RssAnon") for child in helpers_of(pid))


def cpu_seconds(pid: int) -> float:
    """With that of its helper processes."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, helpers_of(pid)))


def percent(flags) -> float:
    flags = list(flags)
    return 100 * sum(flags) / max(1, len(flags))


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    texts = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)
