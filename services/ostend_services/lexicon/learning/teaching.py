"""A word from examples that each hold it alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.speech import FRAME_SECONDS, Acoustics, Span, Speech

MAX_EXAMPLES = 1000
_CANDIDATES = 12
_LONE_AGREEMENT = 0.8
"""How well one talker's sayings of a word usually agree, for a word with a single example."""


@dataclass(frozen=True)
class Taught:
    examples: Sequence[Span]
    """The most typical first."""
    template: Speech
    radius: float
    agreement: float


def trimmed(speech: Speech) -> Span | None:
    """From its first phone to its last. None if that leaves too little to match."""
    start, end = (speech.phones[0][1], speech.phones[-1][2]) if speech.phones else (0, 0)
    end = min(end, speech.frames * FRAME_SECONDS)
    return Span(speech, start, end) if end - start > 4.5 * FRAME_SECONDS else None


def teach(words: Sequence[Sequence[Span]], acoustics: Acoustics) -> list[Taught]:
    groups = [_typical_first(list(spans), acoustics) for spans in words]
    taught = []
    for spans, average in zip(groups, acoustics.average(groups), strict=True):
        agreement = float(average.agreement.mean()) if len(spans) > 1 else _LONE_AGREEMENT
        radius = _radius(agreement, len(spans), average.speech.frames * FRAME_SECONDS)
        taught.append(Taught(spans, average.speech, radius, agreement))
    return taught


def _typical_first(spans: list[Span], acoustics: Acoustics) -> list[Span]:
    """The first sets the word's timing, so it must not be clipped, or have a cough beside it."""
    if len(spans) < 2:
        return spans
    some = spans[:_CANDIDATES]
    distances, _ = acoustics.nearest(some, [span.speech for span in spans])
    lengths = np.log([span.end - span.start for span in spans])
    oddness = distances.mean(axis=1) + 0.1 * np.abs(lengths - np.median(lengths))[: len(some)]
    first = int(oddness.argmin())
    return [spans[first], *spans[:first], *spans[first + 1 :]]


def _radius(agreement: float, examples: int, seconds: float) -> float:
    """It grows with how far one more saying would be from the average, if it agreed as they do.

    It grows with the word's length too, as a long word is seldom matched by chance.
    """
    agreement = min(max(agreement, 0.3), 0.9)
    expected = 1 - agreement / np.sqrt((1 + (examples - 1) * agreement) / examples)
    return float(np.clip(0.16 + 0.5 * expected + 0.05 * np.log(seconds / 0.5), 0.12, 0.42))
