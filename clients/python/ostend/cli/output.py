"""Tables and progress for people, and JSON lines for programs."""

import contextlib
import itertools
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import typer

from ostend.errors import InputError, OstendError
from ostend.skipping import OnBad

Result = TypeVar("Result")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_GAP, _NARROWEST = "   ", 20
_BAD_FILES = ("NO_FILE", "NOT_AUDIO", "NOT_AN_IMAGE", "NOT_VIDEO", "NO_OBJECT", "CLUTTERED")


def plain(text: object) -> str:
    """Text that cannot steer a terminal, or break a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def complain(message: str) -> None:
    print(f"ostend: {plain(message)}", file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=_fields), flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Only the last column is folded, and only to fit a terminal."""
    from rich.cells import cell_len

    body = [[f"{c:.2f}" if isinstance(c, float) else plain(c) for c in row] for row in rows]
    if not body:
        return
    columns = itertools.zip_longest(headers, *body, fillvalue="")
    widths = [max(map(cell_len, column)) for column in columns]
    indent = sum(widths[:-1]) + len(_GAP) * (len(widths) - 1)
    screen = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    room = screen - indent if screen - indent >= _NARROWEST else sys.maxsize

    def line(cells: Sequence[str]) -> str:
        padded = [c + " " * (width - cell_len(c)) for c, width in zip(cells, widths, strict=False)]
        if len(cells) == len(widths) and len(cells[-1]) > room:
            padded[-1] = f"\n{' ' * indent}".join(textwrap.wrap(cells[-1], room))
        return _GAP.join(padded).rstrip()

    print(line(headers), "-" * min(screen, indent + widths[-1]), *map(line, body), sep="\n")


def print_results(
    results: Iterable[Result],
    as_json: bool,
    headers: Sequence[str],
    row: Callable[[Result], Sequence[object]],
) -> None:
    for result in results if as_json else ():
        print_json(result)
    if not as_json:
        print_table(headers, map(row, results))


@contextlib.contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OstendError("CANNOT_WRITE", f"{error.filename}: {error.strerror}") from None


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error, if that is a terminal. It is told the stage and the share done."""
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        "{task.description}",
    )
    console, shared = Console(stderr=True), sys.stdout.isatty()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(
            task, description=stage, completed=min(fraction, 0.999)
        )


def report(
    files: Sequence[str],
    results: Iterable[Result | InputError],
    as_json: bool,
    fields: Callable[[Result], dict[str, Any]],
    headers: Sequence[str],
    rows: Callable[[Result], Sequence[Sequence[object]]],
) -> None:
    """Print each file's result or error in turn. If any failed, exit with 1 at the end."""
    table: list[Sequence[object]] = []
    try:
        with skipping(as_json) as on_bad, progress() as update:
            for done, (file, result) in enumerate(zip(files, results, strict=True), 1):
                update(f"{done} of {len(files)}", done / len(files))
                if isinstance(result, InputError):
                    on_bad(file, result)
                elif as_json:
                    print_json({"file": file, **fields(result)})
                else:
                    lines = rows(result) or [["-"]]
                    table += [["" if n else file, *line] for n, line in enumerate(lines)]
    finally:
        if table:
            print_table(["file", *headers], table)


@contextlib.contextmanager
def all_or_nothing(file: str, as_json: bool) -> Iterator[None]:
    """For a command whose one input, if it fails, has an error line in the JSON too."""
    try:
        yield
    except InputError as error:
        if as_json:
            print_json({"file": file, "error": error.message, "reason": error.reason})
        raise


@contextlib.contextmanager
def skipping(as_json: bool) -> Iterator[Callable[[str, InputError], None]]:
    """Gives what reports an input that is left out. If any was, exit with 1 at the end."""
    bad = []

    def on_bad(file: str, error: InputError) -> None:
        bad.append(file)
        message = error.message.removeprefix(f"{file}: ")
        if as_json:
            print_json({"file": file, "error": message, "reason": error.reason})
        else:
            complain(f"{file}: {message}")

    yield on_bad
    if bad:
        raise typer.Exit(1)


@contextlib.contextmanager
def skipping_if(asked: bool, table: str, as_json: bool) -> Iterator[OnBad]:
    """For a command that stores a whole table or none of it, unless it is `asked` to skip."""
    itself = (f"{table}: ", f"{Path(table)}: ", f"{Path(table).absolute()}: ")
    with skipping(as_json) as on_bad, all_or_nothing(table, as_json):
        try:
            yield on_bad if asked else None
        except InputError as error:
            if asked or error.reason not in _BAD_FILES or error.message.startswith(itself):
                raise
            raise InputError(error.reason, f"{error} (--skip-bad goes on without it)") from None


def _fields(result: Any) -> dict[str, Any]:
    return {name: getattr(result, name) for name in result.__dataclass_fields__}
