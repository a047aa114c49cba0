"""Lists the transcribed recordings of a corpus, read as its publisher ships it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import InputError
from ostend.spreadsheet import read_rows
from ostend_services.errors import BadInput, about
from ostend_services.media import audio


@dataclass(frozen=True)
class Recording:
    audio: Path
    text: str
    talker: str


def samples_of(path: Path, max_seconds: float = audio.MAX_SECONDS) -> audio.Samples:
    with about(str(path)):
        try:
            return audio.join(audio.decode_file(path.read_bytes(), max_seconds))
        except OSError as error:
            raise BadInput("NO_FILE", str(error.strerror).lower()) from error


def read_corpus(path: Path) -> list[Recording]:
    if not path.exists():
        raise BadInput("NO_CORPUS", f"{path}: no such file or folder")
    readers = (_table,) if path.is_file() else (_librispeech, _timit, _kaldi, _sphinx)
    try:
        for reader in readers:
            if found := list(reader(path)):
                return sorted(found, key=lambda recording: recording.audio)
    except (OSError, UnicodeError, LookupError) as error:
        cause = f"a listing lacks {error}" if isinstance(error, KeyError) else error
        raise BadInput("NO_CORPUS", f"{path}: its transcripts cannot be read: {cause}") from error
    raise BadInput(
        "NO_CORPUS",
        f"{path}: found no transcribed speech; expected a LibriSpeech, TIMIT, Kaldi or "
        "SphinxTrain folder, or a CSV with columns audio and text",
    )


def _table(path: Path) -> Iterator[Recording]:
    try:
        for row in read_rows(path, ("audio", "text"), ("talker",)):
            sound = row.file("audio")
            yield Recording(sound, row.text("text"), row.cells.get("talker") or str(sound))
    except InputError as error:
        raise BadInput(error.reason, error.message) from error


def _librispeech(root: Path) -> Iterator[Recording]:
    for listing in root.rglob("*.trans.txt"):
        for key, text in _keyed_lines(listing).items():
            yield Recording(listing.with_name(f"{key}.flac"), text, key.split("-")[0])


def _timit(root: Path) -> Iterator[Recording]:
    """The training half, less the two sentences that every talker reads."""
    for labels in root.rglob("*.[Pp][Hh][Nn]"):
        text, sound = (".TXT", ".WAV") if labels.suffix.isupper() else (".txt", ".wav")
        if labels.parents[2].name.lower() != "test" and not labels.stem.lower().startswith("sa"):
            sentence = labels.with_suffix(text).read_text("utf-8-sig").split(maxsplit=2)[2]
            yield Recording(labels.with_suffix(sound), sentence, labels.parent.name)


def _kaldi(root: Path) -> Iterator[Recording]:
    for listing in root.glob("*/wav.scp"):
        texts, talkers = (_keyed_lines(listing.with_name(name)) for name in ("text", "utt2spk"))
        for key, sound in _keyed_lines(listing).items():
            yield Recording(root / sound, texts[key], f"{root.name}-{talkers[key]}")


def _sphinx(root: Path) -> Iterator[Recording]:
    sounds = {path.stem: path for path in root.glob("wav/**/*.wav")}
    for listing in root.glob("etc/*.transcription"):
        for text, key in re.findall(r"(.*)\((\S+)\)", listing.read_text("utf-8-sig")):
            if key in sounds:
                yield Recording(sounds[key], re.sub("</?s>", "", text), sounds[key].parent.name)


def _keyed_lines(path: Path) -> dict[str, str]:
    return dict(re.findall(r"(\S+)[ \t]+(.*)", path.read_text("utf-8-sig")))
