"""Gathers the commands, and turns an error into one line and an exit status."""

import contextlib
import io
import os
import sys
from typing import Annotated, Any

import typer

from ostend import OstendError, __version__
from ostend.cli import events, fusion, keeping, lexicon, output, phones, segments, shapes, spotting
from ostend.loading import uncollected


def _version(wanted: bool) -> None:
    if wanted:
        print(f"ostend {__version__}")
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn a person's own words from speech paired with pictures, then recognise them."""
    context.obj.close()


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Its core would log what we say better.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The services spread work over the cores.
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a name's script.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_root,
    )
    own: list[Any] = [
        *lexicon.COMMANDS,
        *spotting.COMMANDS,
        *events.COMMANDS,
        *keeping.COMMANDS,
        phones.phones,
        segments.search,
        segments.compare,
        shapes.shapes,
    ]
    commands = {command.__name__.rstrip("_"): command for command in own}
    if (name := "".join(sys.argv[1:2])) in commands:  # Building them all takes a tenth of a second.
        app.command(name)(commands[name])
    else:
        from importlib.metadata import entry_points

        commands |= {point.name: point.load() for point in entry_points(group="ostend.commands")}
        for name, command in commands.items():
            app.command(name)(command)
        app.add_typer(fusion.app, name="fusion")
    try:
        with contextlib.ExitStack() as starting:  # It ends when the command begins.
            starting.enter_context(uncollected())
            app(prog_name="ostend", obj=starting)
    except OstendError as error:
        output.complain(error.message)
        sys.exit(1)
