"""Options that many commands share, and the client that they ask for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ostend.local import LocalServer

if TYPE_CHECKING:
    from ostend.client import Client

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
Recordings = Annotated[list[str], typer.Argument(metavar="FILE...", help="Audio or video files.")]
Images = Annotated[
    list[str], typer.Argument(metavar="IMAGE...", help="Pictures of one thing each.")
]


def connect(server: str | None, home: Path | None = None) -> "Client":
    target = server or LocalServer(home)  # It starts up while this process imports gRPC.
    from ostend.client import Client

    return Client(target)
