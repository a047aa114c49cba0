"""Files, processes and checks that many tests use."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import av
import grpc
import numpy as np
import pytest
from PIL import Image, ImageDraw

from ostend import Client, Pcm, wire
from ostend_services.commands.demo import LESSON
from ostend_services.media import audio
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings

RATE = audio.RATE
COMPILING = "Compiling for this processor; later runs start faster.\n"
DOG_SENTENCE = LESSON / "new/yesterday-a-dog-sat-under-my-chair.opus"
FISH_SENTENCE = LESSON / "new/grandma-painted-a-fish-and-a-flower.opus"
NO_NAME_SENTENCE = LESSON / "new/nobody-is-naming-anything-here.opus"


def samples_of(path):
    return audio.join(audio.decode_file(path.read_bytes()))


def sound_file(samples, container="wav", codec="pcm_s16le", rate=RATE, **options):
    """16 kHz samples, as (time) or (time, channel), saved at another rate and in any format."""
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
    frame.sample_rate, frame.pts = RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options) as out:
        stream = out.add_stream(codec, rate, layout=layout)
        out.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def image_file(image, kind="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


BLANK_IMAGE = image_file(np.full((100, 100, 3), 230, np.uint8))


@contextlib.contextmanager
def refused(code, reason):
    with pytest.raises(grpc.RpcError) as caught:
        yield caught
    assert (caught.value.code().name, wire.reason_of(caught.value)) == (code, reason)


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def command(*arguments):
    return [sys.executable, "-m", "ostend", *map(str, arguments)]


def ostend(*arguments, cwd=None, **env):
    done = subprocess.run(
        command(*arguments),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in env.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=200,
    )
    return Run(done.returncode, done.stdout, done.stderr.replace(COMPILING, ""))


@contextlib.contextmanager
def serving(*arguments, log=None):
    """`ostend serve` on a free port. Gives the process and its "serving" log entry.

    The rest of the log goes to the file `log`, or else waits in a pipe that holds a few hundred.
    """
    arguments = command("serve", *arguments, "--listen", "127.0.0.1:0", "--log-level", "info")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            entry = json.loads(process.stderr.readline())
            assert entry["event"] == "serving"
            if log:
                with open(log, "wb") as file:
                    subprocess.Popen(["cat"], stdin=process.stderr, stdout=file)
            yield process, entry
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=60)


@contextlib.contextmanager
def served(home, **settings):
    server = Server(Settings(home, listen="127.0.0.1:0", **settings))
    try:
        with Client(server.address) as client:
            yield client
    finally:
        server.drain(0)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def in_chunks(samples, size=640):
    return (Pcm(samples[n : n + size], RATE) for n in range(0, len(samples), size))


def stretched(samples, pace, size=480):
    """The same pitch at another pace, by overlapping pieces where their waves agree."""
    out, hop, last = np.zeros(round(len(samples) / pace) + size), size // 2, 0
    for place in range(0, round((len(samples) - 3 * size) / pace), hop):
        near = round(place * pace)
        fit = np.correlate(
            samples[near : near + size + hop], samples[last + hop : last + hop + size]
        )
        last = near + int(fit.argmax())
        out[place : place + size] += samples[last : last + size] * np.hanning(size)
    return out


def drawing(shape, points, colour="navy", ground="white"):
    image = Image.new("RGB", (240, 240), ground)
    getattr(ImageDraw.Draw(image), shape)(points, colour)
    return np.asarray(image)


def polygon(scale=1, turn=0, shift=0, **colours):
    z = (
        np.array([-8 - 6j, 8 - 6j, 8 - 2j, -2 - 2j, -2 + 7j, -8 + 7j])
        * 8
        * scale
        * np.exp(1j * turn)
    )
    return drawing("polygon", [(p.real, p.imag) for p in z + 120 + 120j + shift], **colours)


def spoiled_bytes(data, rng):
    data = bytearray(data)
    if not data or rng.random() < 0.3:
        return bytes(data[: rng.randint(0, len(data))]) + rng.randbytes(rng.randrange(3))
    for _ in range(rng.choice([1, 1, 20])):
        at = rng.randrange(min(len(data), rng.choice([64, 1 << 30])))
        data[at : at + 4] = rng.choice([b"\xff" * 4, bytes(4), b"\0\0\x80\x7f"])[: len(data) - at]
    return bytes(data)
