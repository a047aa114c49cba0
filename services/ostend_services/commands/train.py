"""`ostend train`."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from ostend.cli import output
from ostend_services.commands import in_one_line, needing_torch


class Net(enum.StrEnum):
    DEFAULT = "default"
    SMALL = "small"
    PAPER = "paper"


def train(
    corpora: Annotated[
        list[Path],
        typer.Argument(
            metavar="CORPUS...",
            help="English speech: a LibriSpeech, TIMIT, Kaldi or SphinxTrain folder, or a CSV with "
            "columns audio and text, and optionally talker.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write the model.")],
    steps: Annotated[
        int, typer.Option(min=1, help="Batches of 102 s of speech to train on.")
    ] = 7500,
    net: Annotated[Net, typer.Option(help="Which net.")] = Net.DEFAULT,
    noise: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Background sounds to mix in.")
    ] = None,
    untranscribed: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Clips of up to a minute for wav2vec2 to label."),
    ] = None,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="Fit the embedding on espeak-ng's languages too.")
    ] = False,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TALKER", help="Measure on this talker, and do not train. Repeatable."
        ),
    ] = None,
    work: Annotated[
        Path, typer.Option(metavar="FOLDER", help="For alignments and checkpoints.")
    ] = Path("run"),
) -> None:
    """Train a phoneme model. Run it again to resume."""
    with needing_torch():
        from ostend_services.phoneme.training import recipe
    plan = recipe.Plan(
        corpora, out, work, net, steps, noise, untranscribed, frozenset(hold_out or []), synthetic
    )
    with in_one_line(), output.progress() as update:
        recipe.train(plan, update, lambda line: print(output.plain(line), flush=True))
