"""Commands that write a lexicon out, read one in, and measure one."""

import os
from pathlib import Path
from typing import Annotated

import typer

import ostend
from ostend import outputs
from ostend.cli import output
from ostend.cli.options import Json, LexiconName, Server, WordName, connect

Target = Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


def export(
    file: Target, lexicon: LexiconName = "default", force: Force = False, server: Server = None
) -> None:
    """Write a lexicon, with its recordings and pictures, to one file."""
    _check_free(file, force)
    with connect(server) as client:
        client.lexicon(lexicon).save(file)


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `ostend export`.")],
    lexicon: LexiconName = "default",
    server: Server = None,
) -> None:
    """Create a lexicon from an exported file."""
    with connect(server) as client, output.progress() as update:
        client.lexicon(lexicon).load(file, update)


def report(
    file: Target, lexicon: LexiconName = "default", force: Force = False, server: Server = None
) -> None:
    """Write one HTML page with each word's sounds, pictures and mutual information."""
    _check_free(file, force)
    with connect(server) as client:
        outputs.write(file, [client.lexicon(lexicon).report().encode()])


def sound(
    word: WordName,
    file: Target,
    lexicon: LexiconName = "default",
    force: Force = False,
    server: Server = None,
) -> None:
    """Write a word's clearest example as a WAV file."""
    _check_free(file, force)
    with connect(server) as client:
        outputs.write(file, client.lexicon(lexicon).word(word, 1).sounds)


def eval_(
    truth: Annotated[
        Path, typer.Argument(metavar="TRUTH.csv", help="Columns audio, word, start and end.")
    ],
    names: Annotated[
        Path | None,
        typer.Option(
            metavar="NAMES.csv", help="Columns class and word. Default: names.csv beside the truth."
        ),
    ] = None,
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Score the learned words by the paper's measures M1, M2 and M3."""
    with connect(server) as client:
        from ostend import evaluation

        known = (
            evaluation.read_truth(truth),
            evaluation.read_names(names or truth.parent / "names.csv"),
        )
        words = [word for word in client.lexicon(lexicon).words() if not word.taught]
    if not words:
        raise ostend.OstendError("NO_WORDS", "the lexicon has no learned words to score")
    verdicts = [evaluation.judge(word, *known) for word in words]
    measures = ("m1", "m2", "m3")
    shares = {
        m: round(100 * sum(getattr(v, m) for v in verdicts) / len(words), 1) for m in measures
    }
    if as_json:
        return output.print_json({**shares, "words": verdicts})
    output.print_table(
        ["word", "said", "thing", "M1", "M2", "M3"],
        (
            [v.word, v.said, v.thing or "-", *("yes" if getattr(v, m) else "no" for m in measures)]
            for v in verdicts
        ),
    )
    print("\n" + ", ".join(f"{m.upper()} {share:g}%" for m, share in shares.items()))


def _check_free(file: Path, force: bool) -> None:
    if os.path.isfile(file) and not force:
        raise ostend.OstendError("FILE_EXISTS", f"{file} exists; --force replaces it")


COMMANDS = (export, import_, report, sound, eval_)
