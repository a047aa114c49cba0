"""The tables of events, examples, tokens and distinctive features."""

import functools
import glob
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ostend.errors import InputError
from ostend.fusion import Token
from ostend.lessons import Event, Example
from ostend.skipping import OnBad, Skips
from ostend.spreadsheet import Row, located, read_rows

Item = TypeVar("Item")

_IMAGE_NAME = re.compile(r"[^.].*\.(jpe?g|jfif|png|webp|hei[cf]|avif|gif|bmp|tiff?|p[bgp]m)", re.I)
_SOUND_NAME = re.compile(r"[^.].*\.(wav|flac|mp3|m4a|aac|og[ga]|opus|webm|aiff?|caf|amr|wma)", re.I)


def read_events(table: str | os.PathLike[str], *, on_bad: OnBad = None) -> list[Event]:
    """Columns audio and images, and optionally start and end. Paths are relative to the table.

    `images` is a file, a folder or a pattern. In place of a table, give a folder that has a folder
    for each thing, with its pictures and recordings.
    """
    if os.path.isdir(table):
        return _events_in(Path(table).absolute())
    images_of = functools.cache(images_at)

    def event(row: Row) -> Event:
        start, end = row.seconds("start"), row.seconds("end")
        if end is not None and not (start or 0) < end < 1e6:
            raise row.error("BAD_SPAN", f"it cannot run from {start or 0:g} to {end:g} s")
        return Event(row.file("audio"), _images(row, images_of), start, end)

    return _each(event, read_rows(Path(table), ("audio", "images"), ("start", "end")), on_bad)


def read_examples(table: str | os.PathLike[str], *, on_bad: OnBad = None) -> list[Example]:
    """Columns audio and word, and optionally images. Paths are relative to the table."""
    images_of = functools.cache(images_at)

    def example(row: Row) -> Example:
        said = row.text("word"), row.file("audio")
        return (*said, _images(row, images_of)) if row.cells.get("images") else said

    return _each(example, read_rows(Path(table), ("audio", "word"), ("images",)), on_bad)


def _each(read: Callable[[Row], Item], rows: list[Row], on_bad: OnBad) -> list[Item]:
    """Only a row whose file is missing may be skipped. Any other fault is the table's own."""
    items = []
    with Skips(on_bad) as skips:
        for row in rows:
            try:
                items.append(read(row))
            except InputError as error:
                if error.reason != "NO_FILE":
                    raise
                with skips.trying(f"{row.table}, line {row.line}"):
                    raise
        skips.check_left(len(items))
    return items


def _images(row: Row, find: Callable[[Path, str], tuple[Path, ...]]) -> tuple[Path, ...]:
    if images := find(row.folder, row.text("images")):
        return images
    raise row.error("NO_FILE", f"there are no images at {located(row.folder, row.text('images'))}")


def read_tokens(
    table: str | os.PathLike[str], labelled: bool = True, *, on_bad: OnBad = None
) -> list[Token]:
    """Columns video and label, and optionally start, end, audio and fold.

    Unless `labelled`, there need be no label, and a missing file is left for its own row to report.
    """

    def token(row: Row) -> Token:
        label, fold = (row.text("label"), row.cells.get("fold", "")) if labelled else ("", "")
        start, end = row.seconds("start"), row.seconds("end")
        if (start is None) != (end is None):
            raise row.error("BAD_SPAN", "give both start and end, or neither")
        video, audio = (
            (row.file(name) if labelled else located(row.folder, row.text(name)))
            if row.cells.get(name) or (name == "video" and not row.cells.get("audio"))
            else None
            for name in ("video", "audio")
        )
        return Token(video, start, end, label, audio, fold)

    required = ("video", "label") if labelled else ("video",)
    optional = ("start", "end", "audio", "fold")[: 3 + labelled]
    return _each(token, read_rows(Path(table), required, optional), on_bad)


def read_features(table: str | os.PathLike[str]) -> dict[str, dict[str, str]]:
    """A column label, and one for each distinctive feature."""
    features: dict[str, dict[str, str]] = {}
    for row in read_rows(Path(table), ("label",), ()):
        values = {name: row.text(name) for name in row.cells if name not in ("label", "")}
        if features.setdefault(row.text("label"), values) != values:
            raise row.error("BAD_TABLE", "an earlier row gives this label other values")
    return features


def _events_in(folder: Path) -> list[Event]:
    events = []
    for thing in sorted(
        {path.parent for path in folder.rglob("[!.]*") if _SOUND_NAME.fullmatch(path.name)}
    ):
        if any(part.startswith((".", "__MACOSX")) for part in thing.relative_to(folder).parts):
            continue
        if not (images := images_at(thing, ".")):
            raise InputError("NO_FILE", f"{thing}: it has recordings, but no pictures beside them")
        events += [
            Event(path, images)
            for path in sorted(thing.iterdir())
            if _SOUND_NAME.fullmatch(path.name)
        ]
    if not events:
        raise InputError("NO_FILE", f"{folder}: it has no folders with recordings and pictures")
    return events


def images_at(folder: Path, cell: str) -> tuple[Path, ...]:
    path = located(folder, cell)
    if os.path.isfile(path):
        return (path,)
    pattern = f"{glob.escape(str(path))}/*" if os.path.isdir(path) else cell.replace("\\", "/")
    found = glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True)
    paths = (Path(os.path.normpath(folder / name)) for name in found)
    return tuple(sorted(path for path in paths if _IMAGE_NAME.fullmatch(path.name)))
