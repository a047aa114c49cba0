"""The paper's three measures of a lexicon, against word times that are known."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ostend.errors import InputError
from ostend.results import Word
from ostend.spreadsheet import located, read_rows

_BOUNDARY_SECONDS, _WORD_SECONDS = 0.0501, 0.1201

Said = Sequence[tuple[str, float, float]]
"""A recording's words, each with its start and end."""


@dataclass(frozen=True)
class Verdict:
    word: str
    said: str
    """The true word that its best example overlaps most."""
    thing: str | None
    """The class that most of its pictures are of."""
    names_it: bool
    m1: bool
    """Both its ends lie within 50 ms of word boundaries."""
    m2: bool
    """It is one word, within 120 ms at each end."""
    m3: bool
    """It is also a name of its thing."""


def read_truth(table: str | os.PathLike[str]) -> dict[Path, Said]:
    """Columns audio, word, start and end."""
    said = defaultdict(list)
    for row in read_rows(Path(table), ("audio", "word", "start", "end"), ()):
        start, end = row.seconds("start"), row.seconds("end")
        if start is None or end is None:
            raise row.error("BAD_SPAN", "it needs a start and an end")
        said[located(row.folder, row.text("audio"))].append((row.text("word"), start, end))
    return {path.resolve(): words for path, words in said.items()}


def read_names(table: str | os.PathLike[str]) -> dict[str, set[str]]:
    """Columns class and word. A class is the name of a folder that its pictures lie under."""
    names = defaultdict(set)
    for row in read_rows(Path(table), ("class", "word"), ()):
        names[row.text("class")].add(row.text("word").casefold())
    return dict(names)


def judge(word: Word, truth: Mapping[Path, Said], names: Mapping[str, set[str]]) -> Verdict:
    if not (said := truth.get(Path(word.audio).resolve())):
        message = f"the truth has no words for {word.audio!r}, the best example of {word.word!r}"
        raise InputError("BAD_TABLE", message)
    text, start, end = max(said, key=lambda s: min(word.end, s[2]) - max(word.start, s[1]))
    slip = max(min(abs(word.start - s[1]) for s in said), min(abs(word.end - s[2]) for s in said))
    whole = max(abs(word.start - start), abs(word.end - end)) < _WORD_SECONDS
    classes = ([part for part in Path(image).parts if part in names][-1:] for image in word.images)
    thing = next(iter(dict(Counter(c for some in classes for c in some).most_common(1))), None)
    right = thing is not None and text.casefold() in names[thing]
    return Verdict(word.word, text, thing, right, slip < _BOUNDARY_SECONDS, whole, whole and right)
