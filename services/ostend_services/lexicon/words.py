"""A word as it is stored, and how it keeps its name when the lexicon learns again."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from ostend_services.errors import NotFound
from ostend_services.lexicon import names

_CHOSEN_BY_THE_USER = ("name", "labelled", "counterexamples", "threshold", "rejected")


@dataclass(frozen=True)
class Example:
    recording: int
    start: float
    """In seconds from the start of the stored recording, like `end`."""
    end: float

    def overlaps(self, other: "Example") -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        shorter = min(self.end - self.start, other.end - other.start)
        return self.recording == other.recording and shared > shorter / 2


@dataclass(frozen=True)
class Word:
    name: str
    labelled: bool
    """Whether the user has named, changed or rejected it."""
    taught: bool
    phones: str
    """Separated by spaces."""
    score: float
    radius: float
    template: bytes
    examples: Sequence[Example]
    """The clearest first."""
    prototypes: Sequence[int] = ()
    """Pictures, the most typical first."""
    counterexamples: Sequence[int] = ()
    """Recordings in which it must not be heard."""
    ceiling: float | None = None
    """The most that they and the background leave of its radius. None until that is measured."""
    threshold: float = 0.5
    rejected: bool = False
    """Such a word is kept out of sight, only so that it is known if it is found again."""

    @property
    def narrowed_radius(self) -> float:
        return self.radius if self.ceiling is None else min(self.radius, self.ceiling)


def named(words: Sequence[Word], name: str) -> Word:
    for word in words:
        if word.name == name:
            return word
    raise NotFound("NO_WORD", f"the lexicon has no word {name!r}")


def typical(sayings: Sequence[Sequence[str]]) -> Sequence[str]:
    """The string of phones that is most like the others."""
    return max(sayings, key=lambda a: sum(SequenceMatcher(None, a, b).ratio() for b in sayings))


def succeed(old: Sequence[Word], learned: Sequence[Word]) -> list[Word]:
    """The lexicon's words after learning.

    A word that is found again keeps its name, and all that the user chose for it. Of the others,
    only those that the user has taught or labelled stay.
    """
    heirs: dict[int, Word] = {}
    for word in sorted((w for w in old if not w.taught), key=lambda w: not w.labelled):
        shared = {n: _kinship(word, new) for n, new in enumerate(learned) if n not in heirs}
        if any(shared.values()):
            heirs[max(shared, key=shared.__getitem__)] = word
    kept = [word for word in old if word.labelled and word not in heirs.values()]
    taken = {word.name for word in (*kept, *heirs.values())}
    words = []
    for n, word in enumerate(learned):
        if n in heirs:
            words.append(heir(heirs[n], word))
        else:
            words.append(dataclasses.replace(word, name=names.spelling(word.phones.split(), taken)))
        taken.add(words[-1].name)
    return words + kept


def heir(old: Word, new: Word) -> Word:
    return dataclasses.replace(new, **{field: getattr(old, field) for field in _CHOSEN_BY_THE_USER})


def _kinship(old: Word, new: Word) -> int:
    """A word keeps only its clearest examples, so after much new speech it may share none."""
    same_thing = not set(old.prototypes).isdisjoint(new.prototypes)
    shared = sum(a.overlaps(b) for a in old.examples for b in new.examples)
    return shared + (old.phones == new.phones) if same_thing else 0
