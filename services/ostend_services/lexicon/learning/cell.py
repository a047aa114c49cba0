"""The paper's learner, and its control that has no pictures."""

from collections.abc import Generator, Sequence
from typing import Protocol

import numpy as np

from ostend_services.lexicon.learning.information import Ranking, maximise, surface
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found, fit
from ostend_services.lexicon.speech import Acoustics, Flags, Floats, Ints, Span, Speech

FIFO = 5
ITEMS = 15
"""The paper sets its threshold by hand, and assesses this many."""
MAX_HYPOTHESES = 1500
_ALIKE = 0.15
"""Two events are about like things if their visual distance is in this nearest share of all."""
_SAME_NATS_A_SECOND = 40
_EXAMPLES = 32


class Phonetics(Protocol):
    """The paper's acoustic distance."""

    def phrases(self, recordings: Sequence[Speech], pairs: Ints) -> tuple[Ints, Floats, Floats]:
        """As `Acoustics.recurrences`, over all runs of phones."""

    def distances(self, spans: Sequence[Span]) -> Floats:
        """(span, span), in nats."""


def learn(
    lesson: Lesson, phonetics: Phonetics, acoustics: Acoustics, with_pictures: bool
) -> Generator[tuple[str, float], None, list[Found]]:
    yield "filtering for recurrence", 0
    events, spans = recurrence_filter(lesson, phonetics, with_pictures)
    if len(spans) < 3:
        return []
    yield "comparing the hypotheses", 0.4
    apart = phonetics.distances(spans)
    hypotheses = Lesson([span.speech for span in spans], lesson.scenes[events], lesson.distances)
    yield "choosing words", 0.9
    choose = maximum_mutual_information if with_pictures else _most_repeated
    bits, members = choose(hypotheses, apart, spans)
    words: list[Found] = []
    left = bits > 0
    while left.any() and len(words) < ITEMS:
        best = int((bits * left).argmax())
        left &= ~members[best]
        order = [
            best,
            *(n for n in apart[best].argsort().tolist() if members[best, n] and n != best),
        ]
        examples = [spans[n] for n in order[:_EXAMPLES]]
        scenes = np.array(
            list(dict.fromkeys(hypotheses.scenes[order if with_pictures else [best]]))
        )
        template, radius, _ = fit(
            examples, lesson.utterances, np.isin(lesson.scenes, scenes), acoustics
        )
        plot = surface(hypotheses, best, apart[best], np.inf) if with_pictures else None
        words.append(Found(examples, template, radius, float(bits[best]), scenes, plot))
    return words


def recurrence_filter(
    lesson: Lesson, phonetics: Phonetics, with_pictures: bool
) -> tuple[Ints, list[Span]]:
    """The sounds that come twice within five events about like things, and the event of each."""
    pairs = np.array(
        [(m, n) for n in range(len(lesson.scenes)) for m in range(max(0, n + 1 - FIFO), n)], int
    ).reshape(-1, 2)
    if with_pictures:
        apart = lesson.distances[tuple(lesson.scenes[pairs].T)]
        alike = max(np.quantile(lesson.distances, _ALIKE), lesson.distances.diagonal().max())
        pairs = pairs[apart <= alike]
    pair, seconds, scores = phonetics.phrases(lesson.utterances, pairs)
    kept: dict[int, list[Span]] = {}
    count = 0
    for n in np.argsort(-scores, kind="stable"):
        for event, (start, end) in zip(pairs[pair[n]], seconds[n].reshape(2, 2), strict=True):
            others = kept.setdefault(int(event), [])
            fresh = all(abs(start - s.start) + abs(end - s.end) > 0.05 for s in others)
            if fresh and end - start > 0.09 and count < MAX_HYPOTHESES:
                others.append(Span(lesson.utterances[event], float(start), float(end)))
                count += 1
    listed = [(event, span) for event in sorted(kept) for span in kept[event]]
    return np.array([event for event, _ in listed], int), [span for _, span in listed]


def maximum_mutual_information(
    hypotheses: Lesson, apart: Floats, spans: Sequence[Span]
) -> tuple[Floats, Flags]:
    """Each hypothesis's greatest I(A;V) in bits, and those that lie within both its radii."""
    count, scenes = len(spans), hypotheses.scenes
    ranking, every = Ranking.of(apart, float(np.finfo(np.float32).max)), np.arange(count)
    peak = maximise(ranking, every, scenes, hypotheses.rings, np.zeros(count, bool))
    heard = apart.argsort(axis=1, kind="stable").argsort(axis=1) < peak.hits[:, None]
    members = heard & (hypotheses.rings[np.ix_(scenes, scenes)] <= peak.ring[:, None])
    return peak.evidence / (count - 1) / np.log(2), members | np.eye(count, dtype=bool)


def _most_repeated(_: Lesson, apart: Floats, spans: Sequence[Span]) -> tuple[Floats, Flags]:
    """The share of the other hypotheses that sound like each, and which those are."""
    seconds = np.array([span.end - span.start for span in spans])
    members = apart <= _SAME_NATS_A_SECOND * np.minimum.outer(seconds, seconds)
    return (members.sum(axis=1) - 1) / len(spans), members
