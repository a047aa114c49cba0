"""Options that many commands share, and the client that they ask for."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ostend.errors import OstendError
from ostend.loading import uncollected
from ostend.local import LocalServer

if TYPE_CHECKING:
    from ostend.client import Client
    from ostend.inputs import Pcm

Server = Annotated[
    str | None,
    typer.Option(
        "--server",
        envvar="OSTEND_SERVER",
        metavar="HOST:PORT",
        help="A running `ostend serve`. By default the command starts private services.",
    ),
]
LexiconName = Annotated[
    str,
    typer.Option("--lexicon", "-l", envvar="OSTEND_LEXICON", metavar="NAME", help="Which lexicon."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
SkipBad = Annotated[
    bool,
    typer.Option(
        "--skip-bad", help="Report each file that cannot be used, and go on with the rest."
    ),
]
WordName = Annotated[str, typer.Argument(help="The word's name.")]
Mic = Annotated[bool, typer.Option("--mic", help="Listen to the microphone until Ctrl-C.")]
Recordings = Annotated[list[str], typer.Argument(metavar="FILE...", help="Audio or video files.")]
Images = Annotated[
    list[str], typer.Argument(metavar="IMAGE...", help="Pictures of one thing each.")
]
Encoder = Annotated[
    str,
    typer.Option(
        "--encoder",
        metavar="NAME",
        help="For pictures: outline, paper, or dinov2 for cluttered scenes.",
    ),
]
Background = Annotated[
    Path | None,
    typer.Option("--background", metavar="IMAGE", help="A photo of the scene with nothing in it."),
]
Box = Annotated[
    tuple[float, float, float, float] | None,
    typer.Option("--box", metavar="X Y WIDTH HEIGHT", help="Where the thing is, in pixels."),
]


def connect(server: str | None, home: Path | None = None) -> "Client":
    target = server or LocalServer(home)  # It starts up while this process imports gRPC.
    with uncollected():
        from ostend.client import Client

    return Client(target)


def until_interrupted() -> Iterator["Pcm"]:
    """The microphone. Ctrl-C ends the stream, so that its last sounds are still heard."""
    from ostend import microphone

    stop = threading.Event()

    def finish(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()  # Last, or a second Ctrl-C could wait here for the lock that the first holds.

    signal.signal(signal.SIGINT, finish)
    if sys.stderr.isatty():
        print("Listening; Ctrl-C ends.", file=sys.stderr)
    return microphone.record(stop)


@contextlib.contextmanager
def listening_on(address: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot listen on {address}; give another with --listen ({error.strerror})"
        raise OstendError("CANNOT_LISTEN", message) from None
