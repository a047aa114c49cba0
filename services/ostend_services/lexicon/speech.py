"""Speech as the lexicon handles it, and what it asks the segment service to do with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

FRAME_SECONDS = 0.02
MARGIN_SECONDS = 0.02
"""A template takes in this much on each side of its word."""

Flags = NDArray[np.bool_]
Floats = NDArray[np.floating]
Ints = NDArray[np.integer]


@dataclass(frozen=True, eq=False)
class Speech:
    """An encoded recording, or an average of several. Only the segment service reads `features`."""

    features: bytes
    digest: bytes
    model_id: str
    frames: int
    phones: tuple[tuple[str, float, float], ...] = ()
    """Symbol, start and end, in seconds, with silence left out."""

    def whole(self) -> "Span":
        return Span(self, 0, self.frames * FRAME_SECONDS)


@dataclass(frozen=True)
class Span:
    speech: Speech
    start: float
    """In seconds, like `end`."""
    end: float

    def phones(self) -> list[str]:
        return [p for p, a, b in self.speech.phones if self.start <= (a + b) / 2 < self.end]


@dataclass(frozen=True)
class Average:
    speech: Speech
    spoken: Floats
    """(frame): the share of the members that are speech there."""
    seconds: Floats
    """(member, frame + 1): where each frame begins in each member."""
    agreement: Floats
    """(member, frame): the mean cosine with the other members."""
    consensus: Floats
    """(frame): the cosine that most pairs of members reach."""


class Acoustics(Protocol):
    def nearest(
        self, queries: Sequence[Span], recordings: Sequence[Speech]
    ) -> tuple[Floats, Floats]:
        """Each query's best match in each recording: distances, and (query, recording, 2) times."""

    def several(
        self, queries: Sequence[Span], recording: Speech, count: int
    ) -> list[list[tuple[float, Span]]]:
        """Up to `count` matches of each query, nearest first, with their distances."""

    def background(self, model_id: str) -> Speech:
        """Many talkers' speech, to tell how near chance comes."""

    def recurrences(self, recordings: Sequence[Speech], pairs: Ints) -> tuple[Ints, Floats, Floats]:
        """Shared stretches: each one's pair, its (stretch, 4) times, and its score."""

    def average(
        self,
        groups: Sequence[Sequence[Span]],
        context: float = 0,
        rivals: Sequence[Sequence[Span]] = (),
        exacting: bool = False,
    ) -> list[Average]:
        """Each group's members warped onto its first, with `context` seconds on both sides, and
        turned away from its `rivals`: farther if `exacting`."""
