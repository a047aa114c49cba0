"""`ostend encoder`."""

from pathlib import Path
from typing import Annotated

import typer

from ostend.cli import output
from ostend.local import default_home
from ostend_services.commands import in_one_line, needing_torch


def encoder(
    source: Annotated[
        str,
        typer.Argument(help="A folder that holds the model, or its name on the Hugging Face hub."),
    ] = "facebook/dinov2-small",
    home: Annotated[
        Path | None,
        typer.Option(
            envvar="OSTEND_HOME", metavar="FOLDER", help="The server's. Default: ~/.ostend."
        ),
    ] = None,
) -> None:
    """Install DINOv2, the picture encoder for cluttered scenes."""
    with needing_torch():
        from ostend_services.shape import conversion, dinov2
    file = dinov2.file_in((home or default_home()).expanduser())
    with in_one_line():
        conversion.convert(source, file)
    print(output.plain(f"Wrote {file}. Use it with --encoder dinov2."))
