"""The command for the phoneme service."""

import bisect
import dataclasses
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ostend import InputError
from ostend.cli import output
from ostend.cli.options import Json, Mic, Server, connect, until_interrupted

if TYPE_CHECKING:
    from ostend.client import Client
    from ostend.results import Phone, Recognition


def phones(
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Audio or video files.")
    ] = None,
    mic: Mic = False,
    ipa: Annotated[bool, typer.Option("--ipa", help="Write IPA in place of ARPAbet.")] = False,
    textgrid: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a Praat TextGrid for each file.")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Draw each file's posteriors under its spectrogram."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace TextGrids that exist.")] = False,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="`paper`, or another that the server has.")
    ] = "",
    server: Server = None,
    as_json: Json = False,
) -> None:
    """Recognise phones, with their times."""
    if mic == bool(files) or (mic and (textgrid or plot)):
        raise typer.BadParameter("give either files or --mic; --textgrid and --plot need files")
    names = Counter(Path(file).stem for file in files or [])
    with connect(server) as client:
        if not files:
            return _live(client, model, ipa, as_json)
        from ostend import bulk, notation

        @output.writing()
        def written(file: str, found: Any) -> "Recognition | InputError":
            if isinstance(found, InputError):
                return found
            if (textgrid or plot) and names[Path(file).stem] > 1:
                message = "another of the files would give output of the same name"
                return InputError("NAME_TAKEN", message)
            heard: Recognition = found.recognition if plot else found
            try:
                if plot:
                    from ostend.plot import draw

                    draw(found, _place(plot, file, ".phones.png"), ipa)
                if textgrid:
                    # People correct TextGrids by hand, so one is never replaced unasked.
                    with _place(textgrid, file, ".TextGrid").open(
                        "w" if force else "x", encoding="utf-8"
                    ) as out:
                        out.write(notation.textgrid(heard, ipa))
            except FileExistsError as error:
                return InputError("EXISTS", f"{error.filename} exists; --force replaces a TextGrid")
            return dataclasses.replace(heard, phones=_spelled(heard.phones, ipa))

        results = (
            bulk.each(lambda file: client.analyse(file, model=model), files)
            if plot
            else client.phones_each(files, model=model)
        )
        headers = ["start", "end", "phones"]
        output.report(files, map(written, files, results), as_json, vars, headers, _utterance_rows)


def _place(folder: Path, file: str, suffix: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / (Path(file).stem + suffix)


def _spelled(phones: list["Phone"], ipa: bool) -> list["Phone"]:
    from ostend.notation import IPA

    def spell(item: Any, **changes: Any) -> Any:
        return dataclasses.replace(item, phone=IPA[item.phone], **changes)

    return (
        [spell(p, alternatives=tuple(map(spell, p.alternatives))) for p in phones]
        if ipa
        else phones
    )


def _text(phones: Iterable["Phone"]) -> str:
    return " ".join("." if p.phone == "SIL" else p.phone for p in phones)


def _utterance_rows(heard: "Recognition") -> list[list[object]]:
    starts = [phone.start for phone in heard.phones]
    return [
        [
            u.start,
            u.end,
            _text(
                heard.phones[slice(*(bisect.bisect_left(starts, t or 0) for t in (u.start, u.end)))]
            ),
        ]
        for u in heard.utterances
    ]


def _live(client: "Client", model: str, ipa: bool, as_json: bool) -> None:
    """A line for each utterance."""
    for update in client.stream_phones(until_interrupted(), model=model):
        phones = _spelled(update.phones, ipa)
        if as_json:
            output.print_json({"phones": phones, "utterances": update.utterances})
        else:
            text = "".join(f"{p.phone} " for p in phones if p.phone != "SIL")
            ended = any(u.end is not None for u in update.utterances)
            print(text, end="\n" if ended else "", flush=True)
