"""`ostend studio`."""

import contextlib
import secrets
from typing import Annotated

import typer

from ostend.cli import options
from ostend.cli.options import Encoder, LexiconName, Server
from ostend.reaching import host_and_port


def studio(
    lexicon: LexiconName = "default",
    encoder: Encoder = "",
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:7360",
    key: Annotated[
        str,
        typer.Option(
            "--key",
            envvar="OSTEND_STUDIO_KEY",
            metavar="KEY",
            help="For its link. Default: random.",
        ),
    ] = "",
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    server: Server = None,
) -> None:
    """Teach and try words in a browser, with a webcam and microphone."""
    host, port = host_and_port(listen)
    if key and len(key) < 16:
        raise typer.BadParameter("a key needs 16 characters or more")
    import asyncio

    from ostend_studio import app

    settings = app.Settings(server, lexicon, encoder, key or secrets.token_urlsafe(16))
    with contextlib.suppress(KeyboardInterrupt), options.listening_on(listen):
        asyncio.run(app.serve(settings, host, port, browser))
