"""The rows of a CSV file, however a spreadsheet saved it."""

import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import InputError

MAX_BYTES = 64 << 20
_TITLE_ROWS = 20


@dataclass(frozen=True)
class Row:
    table: Path
    folder: Path
    """What its paths are relative to."""
    line: int
    cells: dict[str, str]
    delimiter: str

    def error(self, reason: str, message: str) -> InputError:
        return InputError(reason, f"{self.table}, line {self.line}: {message}")

    def text(self, column: str) -> str:
        if not self.cells[column]:
            raise self.error("BAD_TABLE", f"{column} is empty")
        if re.search(r"[\x00-\x1f]", self.cells[column]) and column in ("word", "label"):
            raise self.error("BAD_TABLE", f"{column} holds a line break, tab or control code")
        return self.cells[column]

    def file(self, column: str) -> Path:
        path = located(self.folder, self.text(column))
        if not os.path.isfile(path):
            raise self.error("NO_FILE", f"there is no file {path}")
        return path

    def seconds(self, column: str) -> float | None:
        if not (text := self.cells.get(column)):
            return None
        if self.delimiter == "," and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            raise self.error(
                "BAD_TABLE", f"{column} {text} can be read two ways; use a decimal point"
            )
        if not re.fullmatch(r"\+?(\d{1,6}[.,]?\d*|[.,]\d+)(e[-+]?0?\d)?", text, re.I):
            raise self.error("BAD_TABLE", f"{column} is {text!r}, not a number of seconds")
        return float(text.replace(",", "."))


def read_rows(table: Path, required: tuple[str, ...], optional: tuple[str, ...]) -> list[Row]:
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError("TOO_LARGE", f"{table}: it is over {MAX_BYTES >> 20} MiB")
        delimiter, header, lines = _find_header(table, text, required)
        body = [(number, cells) for number, cells in lines if any(cells)]
    except OSError as error:
        raise InputError("NO_FILE", f"{table}: {str(error.strerror).lower()}") from None
    except UnicodeDecodeError:
        raise InputError(
            "BAD_TABLE", f"{table}: it is not UTF-8 text; save it as CSV UTF-8"
        ) from None
    except csv.Error as error:
        raise InputError("BAD_TABLE", f"{table}: it is not a CSV file: {error}") from None
    _check_header(table, header, required, optional)
    folder, rows = table.absolute().parent.resolve(), []
    for number, cells in body:
        padded = cells + [""] * (len(header) - len(cells))
        row = Row(table, folder, number, dict(zip(header, padded, strict=False)), delimiter)
        if any(cells[len(header) :]):
            raise row.error(
                "BAD_TABLE", f"it has more cells than the header; quote any with {delimiter!r}"
            )
        if any("\0" in cell for cell in cells):
            raise row.error("BAD_TABLE", "it holds a null character")
        if [_column(cell) for cell in padded[: len(header)]] != header:  # Joined files repeat it.
            rows.append(row)
    if not rows:
        raise InputError("BAD_TABLE", f"{table}: it has no rows below its header")
    return rows


def _find_header(
    table: Path, text: str, required: tuple[str, ...]
) -> tuple[str, list[str], Iterator[tuple[int, list[str]]]]:
    """The delimiter is the one that makes an early row name the columns."""
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        for number, cells in lines:
            header = [_column(cell) for cell in cells]
            if set(required) <= set(header):
                return delimiter, header, lines
            if number > _TITLE_ROWS:
                break
    raise InputError(
        "BAD_TABLE", f"{table}: it needs a header with {' and '.join(required)} among its columns"
    )


def _column(cell: str) -> str:
    """A header may differ in case, and may give the unit: "Start (s)"."""
    return re.sub(r"[ _]*[(\[]?(?<![a-z])(s|sec|secs|seconds)[)\]]?$", "", cell.lower())


def _check_header(
    table: Path, header: list[str], required: tuple[str, ...], optional: tuple[str, ...]
) -> None:
    for name in (*required, *optional):
        if header.count(name) > 1:
            raise InputError("BAD_TABLE", f"{table}: it has two columns named {name}")
    for name in set(optional) - set(header):  # Passing over "start_ms" would use the whole file.
        if near := next((column for column in header if column.startswith(name)), None):
            meaning = "is in seconds" if name in ("start", "end") else f"holds the {name}"
            raise InputError("BAD_TABLE", f"{table}: if {near!r} {meaning}, name it {name}")


def located(folder: Path, cell: str) -> Path:
    if not os.path.lexists(folder / cell):
        cell = os.path.expanduser(cell.replace("\\", "/"))
    return Path(os.path.normpath(folder / cell))
