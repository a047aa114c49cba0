"""The command for the shape service."""

import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ostend
from ostend.cli import output
from ostend.cli.options import Background, Box, Encoder, Json, Server, connect

if TYPE_CHECKING:
    from ostend.inputs import Image


def shapes(
    things: Annotated[
        list[str],
        typer.Argument(metavar="THING...", help="Each a picture, a video, or a folder of views."),
    ],
    nearest: Annotated[
        int, typer.Option(min=1, metavar="K", help="How many to list for each.")
    ] = 3,
    colour: Annotated[
        bool, typer.Option("--colour", help="Go by colour in place of shape.")
    ] = False,
    encoder: Encoder = "",
    box: Box = None,
    background: Background = None,
    draw: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Draw each picture's outline, mask and shape."),
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """List each thing's nearest in shape among the others."""
    with connect(server) as client, output.progress() as update:
        from ostend.tables import images_at

        paths = [images_at(Path(), thing) if os.path.isdir(thing) else [thing] for thing in things]
        sets = [[ostend.Photo(path, box, None, background) for path in some] for some in paths]
        counter = itertools.count(1)
        results = client.nearest_shapes(
            map(list["Image"], sets),
            nearest,
            encoder=encoder,
            colour=colour,
            done=lambda: update("looking", next(counter) / len(things)),
        )
        if draw:
            _draw(client, [photo for some in sets for photo in some], encoder, draw)
    output.report(
        things,
        results,
        as_json,
        lambda near: {"nearest": [{"file": things[n.index], "distance": n.distance} for n in near]},
        ["nearest", "distance"],
        lambda near: [[things[n.index], f"{n.distance:.4f}"] for n in near],
    )


def _draw(
    client: "ostend.Client", photos: list["ostend.Photo"], encoder: str, folder: Path
) -> None:
    """A drawing is named by its picture's path, from where the pictures' paths part."""
    from ostend.plot import draw_sight

    paths = [os.path.abspath(str(photo.image)) for photo in photos]
    root = os.path.commonpath(map(os.path.dirname, paths)) if paths else ""
    for path, sight in zip(paths, client.see(photos, encoder=encoder), strict=True):
        if not isinstance(sight, ostend.InputError):
            drawing = folder / f"{os.path.relpath(path, root)}.shape.png"
            with output.writing():
                drawing.parent.mkdir(parents=True, exist_ok=True)
                draw_sight(sight, drawing)
