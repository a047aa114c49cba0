"""Every RPC and command, on small, usual and ten-times inputs, through gRPC, the SDK and the CLI.

"Work" is the servicer's method called in this process. "gRPC" sends the same message, ready made,
to a server in another. The inputs are the demo's synthetic lesson, so it needs no data.
"""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from google.protobuf import message_factory

import ostend
from common import heading, peak_megabytes, row, samples_of, server
from ostend import wire
from ostend.connection import Connection
from ostend_services.commands.demo import LESSON
from ostend_services.media.audio import RATE, to_int16, wav_file
from ostend_services.runtime import calls
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings

SIZES = {"small": 1, "usual": 10, "large": 100}
EVENTS = ostend.read_events(LESSON / "events.csv")
PICTURES = sorted(LESSON.glob("toys/*/*/*.jpg"))
SPEECH = to_int16(np.concatenate([samples_of(event.audio) for event in EVENTS]))
NAMES = map(str, itertools.count())


def least(work, tries: int = 30, budget: float = 0.4) -> float:
    """The best of several runs, in ms."""
    times = []
    while len(times) < 2 or (len(times) < tries and sum(times) < budget):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * min(times)


def jobs(size: int, folder: Path):
    """A name, the SDK's call, and the command. A size of 1 is a second, a picture or a word."""
    sound, word = folder / f"{size}.wav", folder / "word.wav"
    sound.write_bytes(wav_file(np.resize(SPEECH, size * RATE).tobytes()))
    word.write_bytes(wav_file(SPEECH[RATE // 2 : RATE].tobytes()))
    pcm = [ostend.Pcm(piece, RATE) for piece in np.resize(SPEECH, (size * 10, RATE // 10))]
    pictures = list(itertools.islice(itertools.cycle(PICTURES), size))
    short = [event.audio for event in EVENTS][: 2 + size // 5]
    tokens = [
        ostend.Token(label="ab"[n % 2], audio_features=[n % 2, n], video_features=[n % 3])
        for n in range(16 + 4 * size)
    ]
    shares = np.full((size, 4), 0.25)
    yield "phones", lambda c: c.phones(sound), ["phones", sound]
    yield "stream_phones", lambda c: list(c.stream_phones(pcm)), None
    yield "search", lambda c: list(c.search(word, [sound])), ["search", word, sound]
    yield "compare", lambda c: c.compare(short), ["compare", *short]
    two = [*pictures, PICTURES[-1]]
    yield "shapes", lambda c: c.nearest_shapes(two), ["shapes", *two]
    yield "listen", lambda c: c.lexicon().listen(sound), ["listen", sound]
    yield "listen_live", lambda c: list(c.lexicon().listen_live(pcm)), None
    yield "look", lambda c: list(c.lexicon().look_each(pictures)), ["look", *pictures]
    yield "which", lambda c: c.lexicon().which(sound, pictures), ["which", sound, *pictures]
    examples = [(str(n), EVENTS[n % len(EVENTS)].audio) for n in range(size)]
    yield "teach", lambda c: c.lexicon(next(NAMES)).teach(examples), None
    yield "calibrate", lambda c: c.lexicon("guarded").calibrate([sound], clear=True), None
    yield "fusion.consonants", lambda c: c.fusion.consonants(sound), ["fusion", "classify", sound]
    yield "fusion.train", lambda c: c.fusion.train(tokens, next(NAMES), system="late"), None
    yield "fusion.fuse", lambda c: c.fusion.fuse(list("pbtd"), shares, shares), None
    if size == 1:
        new, saved = folder / "new", folder / "saved"
        yield (
            "learn",
            lambda c: c.lexicon(next(NAMES)).learn(EVENTS),
            ["learn", LESSON / "events.csv"],
        )
        yield "words", lambda c: c.lexicon().words(), ["words"]
        yield "status", lambda c: c.lexicon().learning(), ["status"]
        yield "lexicons", lambda c: c.lexicons(), ["lexicons"]
        yield "threshold", lambda c: c.lexicon("guarded").set_threshold("w", 0.5), None
        yield "erase", lambda c: c.lexicon().erase(source="x"), ["erase", "--source", "x"]
        yield "report", lambda c: c.lexicon().report(), ["report", "--force", new]
        yield "export", lambda c: c.lexicon().save(saved), ["export", "--force", new]
        yield "import", lambda c: c.lexicon(next(NAMES)).load(saved), None
        yield "fusion.models", lambda c: c.fusion.models(), ["fusion", "models"]


@contextlib.contextmanager
def recorded(sent: list):
    """Notes the SDK's single calls."""
    original = Connection.call

    def call(self, method, request):
        sent.append((method, request))
        return original(self, method, request)

    Connection.call = call
    try:
        yield
    finally:
        Connection.call = original


def direct(own: Server, request):
    """The servicer's own method for a request, if it only reads."""
    for service in request.DESCRIPTOR.file.services_by_name.values():
        for method in service.methods:
            kind = message_factory.GetMessageClass(method.input_type)
            if kind is type(request) and wire.only_reads(method):
                return getattr(
                    own._servicer(service.name.removesuffix("Service").lower()), method.name
                )


def command(arguments, **env) -> float:
    line = [sys.executable, "-m", "ostend", *map(str, arguments)]
    run = lambda: subprocess.run(line, env=os.environ | env, stdout=subprocess.DEVNULL, check=True)  # noqa: E731
    return least(run, 3)


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    calls.current.set(calls.Call(None))
    with tempfile.TemporaryDirectory() as home, server(home=home) as (client, address, pid):
        own = Server(Settings(Path(home), listen="127.0.0.1:0", private=True))
        client.lexicon().learn(EVENTS)
        client.lexicon("guarded").teach([("w", EVENTS[0].audio)])
        heading("ms", "Size", "Work", "gRPC", "SDK", "CLI", "CLI, no server", "Server's peak MB")
        for label, size in SIZES.items():
            for name, work, arguments in jobs(size, Path(home)):
                with recorded(sent := []):
                    work(client)
                cells = ["", "", least(lambda: work(client)), "", ""]  # noqa: B023
                if len(sent) == 1 and (method := direct(own, request := sent[0][1])):
                    cells[:2] = (
                        least(lambda: method(request, None)),
                        least(lambda: sent[0][0](request)),
                    )
                if arguments:
                    cells[3] = round(command(arguments, OSTEND_SERVER=address))
                if arguments and size == 1:
                    cells[4] = round(command(arguments, OSTEND_HOME=home))
                row(name, label, *cells, peak_megabytes(pid))
        row("--help", "", "", "", "", "", round(command(["--help"])), "")
        own.drain(0)


if __name__ == "__main__":
    main()
