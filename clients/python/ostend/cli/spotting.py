"""Commands that teach words, listen for them, and curb false alarms."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

import ostend
from ostend.cli import options, output
from ostend.cli.lexicon import print_words
from ostend.cli.options import (
    Encoder,
    Json,
    LexiconName,
    Mic,
    Server,
    WordName,
    connect,
    until_interrupted,
)
from ostend.reaching import host_and_port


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
    image: Annotated[
        list[Path] | None,
        typer.Option("--image", metavar="IMAGE", help="With --word: its thing. Repeatable."),
    ] = None,
    encoder: Encoder = "",
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Teach words from a few recordings of each."""
    if word is None and (len(files) > 1 or image):
        raise typer.BadParameter("give one table, or --word NAME with its recordings")
    with output.skipping(as_json) as on_bad, output.all_or_nothing(files[0], as_json):
        with connect(server) as client, output.progress() as update:
            if word is None:
                examples = ostend.read_examples(files[0], on_bad=on_bad)
            else:
                examples = [(word, Path(file).absolute()) for file in files]
                examples[0] = (word, examples[0][1], [path.absolute() for path in image or ()])
            update(f"listening to {len(examples)} examples", 0)
            taught = client.lexicon(lexicon).teach(examples, encoder=encoder, on_bad=on_bad)
        print_words(taught.words, as_json)
        for warning in taught.warnings:
            output.complain(warning)
        silent = ostend.InputError("NO_SPEECH", "it holds no speech, and was left out")
        for n in taught.silent_examples:
            on_bad(str(examples[n][1]), silent)


def listen(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Audio or video files.")
    ] = None,
    mic: Mic = False,
    word: Annotated[
        list[str] | None,
        typer.Option("--word", "-w", metavar="NAME", help="Only this word. Repeatable."),
    ] = None,
    lexicon: LexiconName = "default",
    best: Annotated[
        bool,
        typer.Option("--best", help="Give the nearest word even if none reaches its threshold."),
    ] = False,
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Find the lexicon's words in recordings, or live."""
    if mic == bool(files) or (mic and best):
        raise typer.BadParameter("give either files or --mic; --best needs files")
    with connect(server) as client:
        if not files:
            for heard in client.lexicon(lexicon).listen_live(until_interrupted(), words=word or ()):
                if as_json:
                    output.print_json(heard)
                else:
                    print(
                        f"{heard.start:8.2f} s  {output.plain(heard.word)}  {heard.score:.2f}",
                        flush=True,
                    )
            return
        output.report(
            files,
            client.lexicon(lexicon).listen_each(files, best=best, words=word or ()),
            as_json,
            lambda heard: {"words": heard},
            ["word", "start", "end", "score"],
            lambda heard: [[w.word, w.start, w.end, w.score] for w in heard],
        )


def calibrate(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Sound in which nothing should be heard."),
    ] = None,
    word: Annotated[
        str,
        typer.Option(
            "--not", metavar="WORD", help="The files were taken for this word, and are not it."
        ),
    ] = "",
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete those that were given before.")
    ] = False,
    lexicon: LexiconName = "default",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Stop false alarms, from your own background or a word's counter-examples."""
    if not files and not clear:
        raise typer.BadParameter("give recordings, or --clear")
    with output.skipping(as_json) as on_bad:
        with connect(server) as client, output.progress() as update:
            update("listening", 0)
            done = client.lexicon(lexicon).calibrate(
                [f.absolute() for f in files or []], word=word, clear=clear, on_bad=on_bad
            )
        if as_json:
            return output.print_json(done)
        for warning in done.warnings:
            output.complain(warning)
        if done.narrowed:
            print(f"These now need a closer match: {output.plain(', '.join(done.narrowed))}")
        elif files:
            print("No word was narrowed.", file=sys.stderr)


def threshold(
    word: WordName,
    score: Annotated[float, typer.Argument(help="0.5 at first; higher for fewer false alarms.")],
    lexicon: LexiconName = "default",
    server: Server = None,
) -> None:
    """Set the score at which a word is heard."""
    with connect(server) as client:
        client.lexicon(lexicon).set_threshold(word, score)


def wyoming(
    lexicon: LexiconName = "default",
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:10400",
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Listen beyond loopback. Wyoming has no credentials.")
    ] = False,
    server: Server = None,
) -> None:
    """Offer a lexicon's words to Home Assistant as wake words."""
    host, port = host_and_port(listen)
    if host not in ("127.0.0.1", "localhost", "::1") and not insecure:
        message = f"{listen} is open to other machines; --insecure lets anyone there use the words"
        raise ostend.OstendError("UNGUARDED", message)
    import asyncio

    try:
        from ostend import bridge
    except ModuleNotFoundError:
        raise ostend.OstendError("NOT_INSTALLED", "this needs: pip install wyoming") from None
    with contextlib.suppress(KeyboardInterrupt), options.listening_on(listen):
        asyncio.run(bridge.serve(server, lexicon, host, port))


COMMANDS = (teach, listen, calibrate, threshold, wyoming)
