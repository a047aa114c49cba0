"""Commands for the fusion service."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ostend
from ostend.cli import output
from ostend.cli.options import Json, Server, SkipBad, connect

if TYPE_CHECKING:
    from ostend.fusion import Fusion, Table
    from ostend.results import Accuracy, Decision, FusionModel

app = typer.Typer(
    no_args_is_help=True, help="Classify speech from its sound and the lips together."
)

_SYSTEMS = (
    "default, or the paper's audio-only, video-only, early, late, df-1, df-2, df-3, weighted-late, "
    "weighted-df-2 or weighted-df-3."
)
Tokens = Annotated[
    str,
    typer.Argument(
        metavar="TOKENS.csv", help="Columns video and label, and optionally start, end and audio."
    ),
]
FeatureTable = Annotated[
    str,
    typer.Option(
        "--table",
        metavar="NAME|FILE",
        help="Distinctive features: english, paper, or a CSV with a column for label and for each.",
    ),
]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="The model's name.")]


@app.command()
def train(
    tokens: Tokens,
    model: Annotated[str, typer.Option("--model", "-m", metavar="NAME", help="What to call it.")],
    system: Annotated[str, typer.Option(metavar="NAME", help=_SYSTEMS)] = "default",
    table: FeatureTable = "",
    replace: Annotated[bool, typer.Option("--replace", help="Replace one of that name.")] = False,
    skip_bad: SkipBad = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Train a model on labelled stretches of video."""
    with output.skipping_if(skip_bad, tokens, as_json) as on_bad:
        with connect(server) as client, output.progress() as update:
            trained = client.fusion.train(
                ostend.read_tokens(tokens, on_bad=on_bad),
                model,
                system=system,
                table=_table(table),
                replace=replace,
                progress=update,
                on_bad=on_bad,
            )
        _print_models([trained], as_json)


@app.command()
def classify(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="TOKENS.csv | VIDEO...",
            help="A table with a column video, and optionally start, end and audio; or videos.",
        ),
    ],
    model: Annotated[
        str,
        typer.Option(
            "--model",
            "-m",
            metavar="NAME",
            help="Default: the built-in one, for English consonants.",
        ),
    ] = "",
    start: Annotated[
        float | None, typer.Option(metavar="S", help="Of the stretch in each video.")
    ] = None,
    end: Annotated[
        float | None, typer.Option(metavar="S", help="Of the stretch in each video.")
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Decide each row of a table, each video or, with the built-in model, each consonant."""
    tabled = any(file.lower().endswith((".csv", ".tsv", ".txt")) for file in files)
    if tabled and (len(files) > 1 or (start, end) != (None, None)):
        raise typer.BadParameter("give one table alone, or videos")
    with connect(server) as client:
        if not (tabled or model) and (start, end) == (None, None):
            return _consonants(client.fusion, files, as_json)
        with output.all_or_nothing(files[0], as_json):
            tokens = (
                ostend.read_tokens(files[0], labelled=False)
                if tabled
                else [ostend.Token(file, start, end) for file in files]
            )
        names = [str(token.video or token.audio) for token in tokens]
        decided = _noting(client.fusion.classify(tokens, model))
        output.report(names, decided, as_json, vars, _HEADERS, lambda decision: [_row(decision)])


@app.command("eval")
def evaluate(
    tokens: Tokens,
    system: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="As for train. Repeatable. Default: all."),
    ] = None,
    table: FeatureTable = "",
    snr: Annotated[
        list[float] | None,
        typer.Option(metavar="DB", help="Repeatable. Default: 5, 10, 15 and 20."),
    ] = None,
    noise: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What to mix in. Default: white noise.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=10**6, help="Default: the table's fold column, or 5.")
    ] = None,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="In place of folds.")
    ] = False,
    repeats: Annotated[
        int, typer.Option(min=1, max=20, help="Runs with other noise and weights.")
    ] = 3,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw accuracy against SNR.")
    ] = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Cross-validate the systems in noise."""
    with output.skipping(as_json) as on_bad, output.all_or_nothing(tokens, as_json):
        with connect(server) as client, output.progress() as update:
            given = ostend.read_tokens(tokens, on_bad=on_bad)
            found = client.fusion.evaluate(
                given,
                systems=system or [],
                table=_table(table),
                snr_db=snr or [],
                noise=noise,
                folds=max(2, len(given)) if leave_one_out else folds,
                repeats=repeats,
                progress=update,
                on_bad=on_bad,
            )
        _print_accuracies(found, as_json)
        if plot:
            from ostend.plot import draw_accuracies

            with output.writing():
                draw_accuracies(found, plot)


@app.command()
def models(server: Server = None, as_json: Json = False) -> None:
    """List the trained models."""
    with connect(server) as client:
        found = client.fusion.models()
    _print_models(found, as_json)
    if not found:
        print("There are no trained models yet.", file=sys.stderr)


@app.command()
def export(
    model: ModelName,
    file: Annotated[
        Path, typer.Argument(metavar="FILE.onnx", help="A file that does not exist yet.")
    ],
    server: Server = None,
) -> None:
    """Write a model as an ONNX file."""
    with connect(server) as client:
        data = client.fusion.export(model)
    with output.writing(), file.open("xb") as out:
        out.write(data)


@app.command()
def delete(
    model: ModelName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    server: Server = None,
) -> None:
    """Delete a model."""
    if not yes:
        typer.confirm(f"Delete the fusion model {model!r}?", abort=True)
    with connect(server) as client:
        client.fusion.delete(model)


_HEADERS = [
    "start",
    "end",
    "label",
    "probability",
    "sound",
    "lips",
    "SNR, dB",
    "weights",
    "features",
]


def _row(d: "Decision") -> list[object]:
    return [
        d.start,
        d.end,
        d.label,
        d.probability,
        d.audio_label or "(silent)",
        d.video_label or "(no face)",
        "" if d.snr_db is None else f"{d.snr_db:.0f}",
        f"{d.audio_weight:.2f} {d.video_weight:.2f}",
        " ".join(feature.value for feature in d.features.values()),
    ]


def _noting(results: Iterable[Any]) -> Iterator[Any]:
    unseen = 0
    for result in results:
        unseen += getattr(result, "video_label", "") is None
        yield result
    if unseen:
        output.complain(f"no face was in view for {unseen} of them, so the sound alone decided")


def _consonants(fusion: "Fusion", files: Sequence[str], as_json: bool) -> None:
    from ostend import bulk

    output.report(
        files,
        bulk.each(fusion.consonants, files),
        as_json,
        lambda found: {"consonants": found},
        _HEADERS,
        lambda found: list(map(_row, found)),
    )


def _table(given: str) -> "Table":
    from ostend.tables import read_features

    return given if given in ("", "paper", "english") else read_features(given)


def _print_models(found: Sequence["FusionModel"], as_json: bool) -> None:
    output.print_results(
        found,
        as_json,
        ["model", "system", "labels", "features", "tokens", "with no sound", "with no face"],
        lambda m: [
            m.name,
            m.system,
            " ".join(m.labels),
            " ".join(m.features),
            m.tokens,
            m.unheard_tokens,
            m.unseen_tokens,
        ],
    )


def _print_accuracies(found: Sequence["Accuracy"], as_json: bool) -> None:
    for accuracy in found if as_json else ():
        output.print_json(accuracy)
    if as_json:
        return
    rows: dict[str, list[str]] = {}
    for a in found:
        marks = ("*" if a.best else "~" if a.near_best else "") + "!" * a.catastrophic
        rows.setdefault(a.system, [a.system]).append(
            f"{100 * a.mean:.1f} ±{100 * a.deviation:.1f}{marks}"
        )
    levels = dict.fromkeys("clean" if a.snr_db is None else f"{a.snr_db:g} dB" for a in found)
    output.print_table(["% right", *levels], rows.values())
    print("\n* best of its group   ~ not significantly below that   ! worse than one stream alone")
