"""Commands for the segment service."""

import itertools
import math
from typing import Annotated

import typer

from ostend import InputError
from ostend.cli import output
from ostend.cli.options import Json, Recordings, Server, connect


def search(
    query: Annotated[str, typer.Argument(help="A recording of a word or phrase alone.")],
    files: Recordings,
    count: Annotated[
        int, typer.Option(min=1, max=10**6, metavar="K", help="Matches to list for each file.")
    ] = 3,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find what sounds like an example in recordings."""
    with connect(server) as client:
        with output.all_or_nothing(query, as_json):
            results = client.search(query, files, count)
        output.report(
            files,
            results,
            as_json,
            lambda found: {"matches": found},
            ["start", "end", "score"],
            lambda found: [[match.start, match.end, match.score] for match in found],
        )


def compare(
    files: Annotated[
        list[str], typer.Argument(metavar="A B...", help="Recordings of a word or phrase each.")
    ],
    distance: Annotated[
        str, typer.Option(metavar="NAME", help="warped; hmm, which is the paper's; or edit.")
    ] = "warped",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Measure how far apart short recordings sound."""
    if len(files) < 2:
        raise typer.BadParameter("give two or more recordings")
    with output.skipping(as_json) as on_bad, connect(server) as client:
        try:
            matrix = client.compare(files, distance)
        except InputError:
            from ostend import bulk

            # As a query, each is put to the same tests by itself.
            tried = zip(files, bulk.each(lambda f: client.search(f, []), files), strict=True)
            if not (bad := {f: error for f, error in tried if isinstance(error, InputError)}):
                raise
            for file, error in bad.items():
                on_bad(file, error)
            if len(files := [file for file in files if file not in bad]) < 2:
                return
            matrix = client.compare(files, distance)
        _print_pairs(files, matrix.astype(float).round(4).tolist(), as_json)


def _print_pairs(files: list[str], found: list[list[float]], as_json: bool) -> None:
    pairs = (
        {
            "file": files[a],
            "other": files[b],
            "distance": found[a][b] if math.isfinite(found[a][b]) else None,
        }
        for a, b in itertools.combinations(range(len(files)), 2)
    )
    output.print_results(
        pairs,
        as_json,
        ["file", "other", "distance"],
        lambda pair: ["infinite" if value is None else value for value in pair.values()],
    )
