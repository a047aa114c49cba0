"""A word as it is stored, and how it keeps its name when the lexicon learns again."""

import dataclasses
import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Indel

from ostend_services.errors import NotFound
from ostend_services.lexicon import hearing, names
from ostend_services.lexicon.speech import FRAME_SECONDS, Span, Speech

MAX_PROTOTYPES = 1000
_BRISK_SLACK = 1.4
"""Speech that is slower than this many times the brisk template is left to the usual one."""
_INHERITED = ("uid", "name", "labelled", "counterexamples", "threshold", "rejected", "confirmed")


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
    prototypes: list[int] = dataclasses.field(default_factory=list)
    """Pictures, the most typical first."""
    counterexamples: list[int] = dataclasses.field(default_factory=list)
    """Recordings in which it must not be heard."""
    ceiling: float | None = None
    """The most that they and the background leave of its radius. None until that is measured."""
    threshold: float = 0.5
    rejected: bool = False
    """Such a word is kept out of sight, only so that it is known if it is found again."""
    confirmed: bool = False
    colour: bool = False
    """Whether it names its prototypes' colour, and not their shape."""
    surface: bytes = b""
    uid: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
    brisk: bytes | None = None
    """A taught word's template for fast speech. It is made along with the ceiling."""
    brisk_radius: float | None = None

    @property
    def narrowed_radius(self) -> float:
        return self.radius if self.ceiling is None else min(self.radius, self.ceiling)

    def forms(self) -> list["Form"]:
        forms = [Form(hearing.template(self.template), 1, math.inf)]
        if self.brisk and self.brisk_radius:
            speech = hearing.template(self.brisk)
            longest = _BRISK_SLACK * speech.frames * FRAME_SECONDS
            forms.append(Form(speech, self.radius / self.brisk_radius, longest))
        return forms


@dataclass(frozen=True)
class Form:
    """One of a word's templates."""

    speech: Speech
    scale: float
    """Puts a distance from it in terms of the word's radius."""
    longest: float
    """In seconds. A longer match does not count."""


def named(words: Sequence[Word], name: str) -> Word:
    for word in words:
        if word.name == name:
            return word
    raise NotFound("NO_WORD", f"the lexicon has no word {name!r}")


def hidden_name() -> str:
    """For a rejected word. No caller can give a name with a line break."""
    return f"\n{uuid.uuid4().hex}"


def made_of(
    label: str,
    spans: Sequence[Span],
    template: Speech,
    radius: float,
    score: float,
    rows: Mapping[Speech, int],
) -> Word:
    """A taught word if it has a label, and else a learned one that is yet to be named."""
    examples = [Example(rows[span.speech], span.start, span.end) for span in spans]
    phones = " ".join(typical([span.phones() for span in spans[:24]]))
    return Word(label, bool(label), bool(label), phones, score, radius, template.features, examples)


def spread(items: Sequence[int], most: int) -> list[int]:
    count = min(most, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def typical(sayings: Sequence[Sequence[str]]) -> Sequence[str]:
    """The string of phones that is most like the others."""
    return max(sayings, key=lambda a: sum(Indel.normalized_similarity(a, b) for b in sayings))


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
    """It needs no new ceiling if it sounds as it did."""
    fields = (
        (*_INHERITED, "ceiling", "brisk", "brisk_radius")
        if (new.template, new.radius) == (old.template, old.radius)
        else _INHERITED
    )
    return dataclasses.replace(new, **{field: getattr(old, field) for field in fields})


def _kinship(old: Word, new: Word) -> int:
    """A word keeps only its clearest examples, so after much new speech it may share none."""
    if set(old.prototypes).isdisjoint(new.prototypes):
        return 0
    shared = sum(a.overlaps(b) for a in old.examples for b in new.examples)
    return shared + (old.phones == new.phones)
