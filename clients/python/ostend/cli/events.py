"""Commands for single events, and the learning that follows them."""

import datetime
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import ostend
from ostend.cli import output
from ostend.cli.lexicon import print_words
from ostend.cli.options import Encoder, Images, Json, LexiconName, Server, connect


def _time(about: str) -> Any:
    def parse(text: str) -> datetime.datetime:
        try:
            return datetime.datetime.fromisoformat(text).astimezone()
        except (ValueError, OverflowError):
            raise typer.BadParameter("give a time like 2027-01-31 or 2027-01-31T09:30") from None

    return typer.Option(parser=parse, metavar="TIME", help=f"{about} Local, unless it has a zone.")


def observe(
    recording: Annotated[Path, typer.Argument(metavar="FILE", help="What was said.")],
    images: Images,
    source: Annotated[
        str, typer.Option(metavar="NAME", help="Who or what observed it, to erase it by.")
    ] = "",
    time: Annotated[datetime.datetime | None, _time("When it happened.")] = None,
    encoder: Encoder = "",
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Add one event, and list the words once they take it in."""
    with output.all_or_nothing(str(recording), as_json), connect(server) as client:
        named, pictures = client.lexicon(lexicon), [Path(image).absolute() for image in images]
        named.observe_event(
            recording.absolute(), pictures, source=source, time=time, encoder=encoder
        )
        learning, words = named.wait(), named.words()
    if learning.state == "failed":
        raise ostend.OstendError("NOT_LEARNED", f"the event is stored, but {learning.message}")
    print_words(words, as_json)
    if learning.message:
        print(f"No words are learned yet. {learning.message}", file=sys.stderr)


def status(lexicon: LexiconName = "default", server: Server = None, as_json: Json = False) -> None:
    """Tell how far a lexicon's learning has come."""
    with connect(server) as client:
        learning = client.lexicon(lexicon).learning()
    output.print_results(
        [learning],
        as_json,
        ["events", "learning", "note"],
        lambda now: [now.events, now.state, now.stage or now.message],
    )


def erase(
    source: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The events' source, or their recording's full path."),
    ] = None,
    since: Annotated[datetime.datetime | None, _time("From this time on.")] = None,
    until: Annotated[datetime.datetime | None, _time("Before this time.")] = None,
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Delete events by source or time, with their recordings and pictures."""
    with connect(server) as client:
        erased = client.lexicon(lexicon).erase(source=source, since=since, until=until)
    output.print_results(
        [erased],
        as_json,
        ["events deleted", "words lost"],
        lambda e: [e.events, ", ".join(e.words)],
    )


COMMANDS = (observe, status, erase)
