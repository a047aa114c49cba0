"""Commands for the lexicon service."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ostend
from ostend.cli import output
from ostend.cli.options import Images, Json, LexiconName, Recordings, Server, connect

if TYPE_CHECKING:
    from ostend.results import Word


def learn(
    events: Annotated[
        str | None,
        typer.Argument(
            metavar="[EVENTS.csv]",
            help="Columns audio and images (a file, folder or pattern), and optionally start and "
            "end. Without it, learn again from what the lexicon holds.",
        ),
    ] = None,
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Learn words from speech paired with pictures."""
    with output.all_or_nothing(events or "", as_json), connect(server) as client:
        lesson = None if events is None else ostend.read_events(events)
        with output.progress() as update:
            learned = client.lexicon(lexicon).learn(lesson, update)
    print_words(learned.words, as_json)
    if learned.advice:
        print(f"No words were learned. {learned.advice}", file=sys.stderr)


def teach(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="EXAMPLES.csv | FILE...",
            help="A table with columns audio and word or, with --word, recordings of that word.",
        ),
    ],
    word: Annotated[
        str | None,
        typer.Option("--word", "-w", metavar="NAME", help="The word that the files hold."),
    ] = None,
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Teach words from a few recordings of each."""
    if word is None and len(files) > 1:
        raise typer.BadParameter("give one table, or --word NAME with its recordings")
    with output.all_or_nothing(files[0], as_json), connect(server) as client:
        if word is None:
            examples = ostend.read_examples(files[0])
        else:
            examples = [(word, Path(file).absolute()) for file in files]
        with output.progress() as update:
            update(f"listening to {len(examples)} examples", 0)
            taught = client.lexicon(lexicon).teach(examples)
    print_words(taught.words, as_json)
    silent = ostend.InputError("NO_SPEECH", "it holds no speech, and was left out")
    for n in taught.silent_examples:
        output.failure(str(examples[n][1]), silent, as_json)
    if taught.silent_examples:
        raise typer.Exit(1)


def listen(
    files: Recordings,
    lexicon: LexiconName = "default",
    best: Annotated[
        bool,
        typer.Option("--best", help="Give the nearest word even if none reaches its threshold."),
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find the lexicon's words in recordings."""
    with connect(server) as client:
        output.report(
            files,
            client.lexicon(lexicon).listen_each(files, best=best),
            as_json,
            lambda heard: {"words": heard},
            ["word", "start", "end", "score"],
            lambda heard: [[w.word, w.start, w.end, w.score] for w in heard],
        )


def look(
    images: Images, lexicon: LexiconName = "default", server: Server = None, as_json: Json = False
) -> None:
    """Name the thing in each picture."""
    with connect(server) as client:
        output.report(
            images,
            client.lexicon(lexicon).look_each(images),
            as_json,
            lambda seen: {"words": seen},
            ["word", "score"],
            lambda seen: [[w.word, w.score] for w in seen],
        )


def words(lexicon: LexiconName = "default", server: Server = None, as_json: Json = False) -> None:
    """List a lexicon's words."""
    with connect(server) as client:
        found = client.lexicon(lexicon).words()
    print_words(found, as_json)
    if not found:
        print("The lexicon has no words yet.", file=sys.stderr)


def label(
    word: Annotated[str, typer.Argument(help="Its present name.")],
    label: Annotated[str, typer.Argument(help="Its new name.")],
    lexicon: LexiconName = "default",
    server: Server = None,
) -> None:
    """Give a word a name of your own."""
    with connect(server) as client:
        client.lexicon(lexicon).label(word, label)


def lexicons(server: Server = None, as_json: Json = False) -> None:
    """List the lexicons."""
    with connect(server) as client:
        found = client.lexicons()
    output.print_results(
        found, as_json, ["lexicon", "events", "words"], lambda s: [s.name, s.events, s.words]
    )
    if not found:
        print("There are no lexicons yet.", file=sys.stderr)


def delete(
    lexicon: Annotated[str, typer.Argument(help="The lexicon's name.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    server: Server = None,
) -> None:
    """Delete a lexicon with its words, recordings and pictures."""
    if not yes:
        typer.confirm(f"Delete the lexicon {lexicon!r} and all that it holds?", abort=True)
    with connect(server) as client:
        client.lexicon(lexicon).delete()


def print_words(words: Sequence["Word"], as_json: bool) -> None:
    def row(w: "Word") -> list[object]:
        shown = f"{'/'.join(Path(w.images[0]).parts[-3:])} +{len(w.images) - 1}" if w.images else ""
        return [w.word, w.score, f"{Path(w.audio).name} {w.start:.2f}-{w.end:.2f}", shown]

    output.print_results(words, as_json, ["word", "score", "best example", "pictures"], row)


COMMANDS = (learn, teach, listen, look, words, label, lexicons, delete)
