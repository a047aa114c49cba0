"""The command for the shape service."""

import itertools
from typing import Annotated

import typer

from ostend.cli import output
from ostend.cli.options import Images, Json, Server, connect


def shapes(
    images: Images,
    nearest: Annotated[
        int, typer.Option(min=1, metavar="K", help="How many to list for each.")
    ] = 3,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List each picture's nearest in shape among the others."""
    with connect(server) as client, output.progress() as update:
        counter = itertools.count(1)
        results = client.nearest_shapes(
            images, nearest, done=lambda: update("looking", next(counter) / len(images))
        )
    output.report(
        images,
        results,
        as_json,
        lambda near: {"nearest": [{"file": images[n.index], "distance": n.distance} for n in near]},
        ["nearest", "distance"],
        lambda near: [[images[n.index], f"{n.distance:.4f}"] for n in near],
    )
