"""Commands for the lexicon service."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import ostend
from ostend.cli import output
from ostend.cli.options import (
    Background,
    Box,
    Encoder,
    Images,
    Json,
    LexiconName,
    Server,
    SkipBad,
    WordName,
    connect,
)
from ostend.skipping import OnBad

if TYPE_CHECKING:
    from ostend.results import SeenWord, Word


def learn(
    events: Annotated[
        str | None,
        typer.Argument(
            metavar="[EVENTS.csv | FOLDER | VIDEO]",
            help="A table with columns audio and images, and optionally start and end; a folder "
            "with a folder of pictures and recordings for each thing; or a narrated video. Without "
            "it, learn again from what the lexicon holds.",
        ),
    ] = None,
    lexicon: LexiconName = "default",
    method: Annotated[
        str, typer.Option(metavar="NAME", help="default, or the paper's: cell or audio-only.")
    ] = "default",
    encoder: Encoder = "",
    background: Background = None,
    skip_bad: SkipBad = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Learn words from speech paired with pictures."""
    with output.skipping_if(skip_bad, events or "", as_json) as on_bad:
        with connect(server) as client, output.progress() as update:
            lesson = None if events is None else _lesson(events, background, on_bad)
            learned = client.lexicon(lexicon).learn(
                lesson, update, encoder=encoder, method=method, on_bad=on_bad
            )
        print_words(learned.words, as_json)
        if learned.advice:
            print(f"No words were learned. {learned.advice}", file=sys.stderr)


def _lesson(
    path: str, background: Path | None, on_bad: OnBad
) -> Sequence["ostend.Event | ostend.Narration"]:
    from ostend.inputs import is_video

    if is_video(path):
        if background:
            raise typer.BadParameter("--background is for pictures, not a video")
        return [ostend.Narration(Path(path).absolute())]
    return [
        dataclasses.replace(e, images=[ostend.Photo(i, background=background) for i in e.images])
        for e in ostend.read_events(path, on_bad=on_bad)
    ]


def look(
    images: Images,
    lexicon: LexiconName = "default",
    box: Box = None,
    background: Background = None,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Name the thing in each picture."""
    with connect(server) as client:
        sounds = functools.cache(lambda: {w.word: w for w in client.lexicon(lexicon).words()})
        output.report(
            images,
            client.lexicon(lexicon).look_each(
                ostend.Photo(i, box, None, background) for i in images
            ),
            as_json,
            lambda seen: {"words": [_with_sound(word, sounds()) for word in seen]},
            ["word", "score"],
            lambda seen: [[w.word, w.score] for w in seen] or [["(unknown)"]],
        )


def _with_sound(seen: "SeenWord", words: dict[str, "Word"]) -> dict[str, object]:
    sound = {name: getattr(words.get(seen.word), name, None) for name in ("audio", "start", "end")}
    return {"word": seen.word, "score": seen.score, **sound}


def which(
    recording: Annotated[str, typer.Argument(metavar="FILE", help="What was said.")],
    images: Images,
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find which of several pictures an utterance means."""
    with output.all_or_nothing(recording, as_json), connect(server) as client:
        choice = client.lexicon(lexicon).which(recording, images)
    best = None if choice.best is None else images[choice.best]
    if as_json:
        fields = {"image": best, "scores": choice.scores, "words": choice.words}
        output.print_json({"file": recording, **fields})
    elif best:
        print(output.plain(best))
    else:
        heard = ", ".join(word.word for word in choice.words)
        output.complain(f"no picture fits: {heard}" if heard else "none of its words was heard")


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


def confirm(word: WordName, lexicon: LexiconName = "default", server: Server = None) -> None:
    """Vouch for a learned word, so that it is kept and others are believed sooner."""
    with connect(server) as client:
        client.lexicon(lexicon).confirm(word)


def forget(word: WordName, lexicon: LexiconName = "default", server: Server = None) -> None:
    """Delete a taught word with its recordings, or reject a learned one for good."""
    with connect(server) as client:
        client.lexicon(lexicon).forget(word)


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


COMMANDS = (learn, look, which, words, label, confirm, forget, lexicons, delete)
