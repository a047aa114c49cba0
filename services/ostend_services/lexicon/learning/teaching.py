"""A word from examples that each hold it alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.speech import (
    FRAME_SECONDS,
    MARGIN_SECONDS,
    Acoustics,
    Average,
    Floats,
    Ints,
    Span,
    Speech,
)

MAX_EXAMPLES = 1000
_CANDIDATES = 12
_CHANCES, _PERHAPS_TRUE = 24, 3
"""Matches in the background. The very nearest are left out, as they may be the word itself."""
_SLOPE, _OFFSET, _LEAST_RADIUS = 0.67, 0.1, 0.1
"""At that radius, unrelated speech gives a word about one false alarm in 15 hours."""
_ODD = 0.7
"""An example that agrees with the rest less than this share of the best does is unlike them."""


@dataclass(frozen=True)
class Taught:
    examples: Sequence[Span]
    """The most typical first."""
    template: Speech
    radius: float
    agreement: float
    unlike: Sequence[Span]


def trimmed(speech: Speech) -> Span | None:
    """From its first phone to its last. None if that leaves too little to match."""
    start, end = (speech.phones[0][1], speech.phones[-1][2]) if speech.phones else (0, 0)
    end = min(end, speech.frames * FRAME_SECONDS)
    return Span(speech, start, end) if end - start > 4.5 * FRAME_SECONDS else None


def teach(words: Sequence[Sequence[Span]], acoustics: Acoustics) -> list[Taught]:
    return fit([_typical_first(list(spans), acoustics) for spans in words], acoustics)


def fit(groups: Sequence[Sequence[Span]], acoustics: Acoustics) -> list[Taught]:
    """Each template is turned away from its nearest matches in other speech. How near that speech
    still comes sets its radius, so a short or common sound gets a small one."""
    background = acoustics.background(groups[0][0].speech.model_id)
    plain = acoustics.average(groups)

    def by_chance(averages: Sequence[Average]) -> list[list[tuple[float, Span]]]:
        found = acoustics.several([a.speech.whole() for a in averages], background, _CHANCES)
        return [some[_PERHAPS_TRUE:] or some for some in found]

    rivals = [[s for _, s in some if s.end - s.start > 0.07] for some in by_chance(plain)]
    sharpened, taught = acoustics.average(groups, MARGIN_SECONDS, rivals), []
    for spans, first, final, chance in zip(
        groups, plain, sharpened, by_chance(sharpened), strict=True
    ):
        level = float(np.mean([distance for distance, _ in chance]))
        agreement = first.agreement.mean(axis=1)
        odd = (agreement < _ODD * agreement.max()) & (len(spans) > 1)
        radius = max(_LEAST_RADIUS, _SLOPE * (level - _OFFSET))
        unlike = [span for span, flag in zip(spans, odd, strict=True) if flag]
        taught.append(Taught(spans, final.speech, radius, float(agreement.mean()), unlike))
    return taught


def alike(
    new: Sequence[Speech], others: Sequence[Speech], radii: Floats, acoustics: Acoustics
) -> Ints:
    """Pairs of a new template and another that would each be heard in the other.

    `radii` are those of the new ones, and then the others'.
    """
    out = acoustics.nearest([template.whole() for template in new], others)[0]
    back = acoustics.nearest([template.whole() for template in others], new)[0].T
    return np.argwhere((out <= radii[: len(new), None]) & (back <= radii[len(new) :]))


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
