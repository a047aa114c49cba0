"""Event-level recurrence and maximum mutual information, from a lesson to its words."""

import dataclasses
from collections.abc import Generator

import numpy as np

from ostend_services.lexicon.learning.choosing import Pool, choose
from ostend_services.lexicon.learning.information import MAX_RADIUS, Ranking
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found, Matches
from ostend_services.lexicon.learning.proposal import propose
from ostend_services.lexicon.speech import Acoustics, Span

MIN_EVENTS = 12
_NEIGHBOURS = 3
_COLOUR_LEAD, _COLOUR_DOUBT = 1.5, 2.0
"""A colour word has this many times the evidence that shape gives it, and beats chance by this
many more nats."""


def learn(
    lesson: Lesson, colours: Lesson | None, acoustics: Acoustics, doubt: float = 0
) -> Generator[tuple[str, float], None, list[Found]]:
    """Yield each stage and the share of the work done, then return the words, best first.

    `colours` is the same lesson with distances of colour. `doubt` raises the bar.
    """
    if len(lesson.scenes) < MIN_EVENTS or len(lesson.distances) < 2:
        return []
    yield "finding sounds that recur", 0
    candidates = propose(lesson, colours, acoustics)
    if not candidates:
        return []
    origins = np.array([candidate.utterance for candidate in candidates])
    yield "searching every utterance for them", 0.2
    searched = acoustics.nearest([candidate.span for candidate in candidates], lesson.utterances)
    yield "averaging like sounds and searching again", 0.45
    groups = [
        [candidate.span, *_neighbours(lesson, Matches(*found), candidate.utterance)]
        for candidate, *found in zip(candidates, *searched, strict=True)
    ]
    templates = [average.speech for average in acoustics.average(groups)]
    distances, _ = acoustics.nearest([t.whole() for t in templates], lesson.utterances)
    yield "choosing words", 0.75
    pool = Pool(templates, origins, Ranking.of(distances))
    words, of_shape = [], np.ones(len(origins), bool)
    if colours is not None:
        by_shape, by_colour = (pool.peak(way).evidence for way in (lesson, colours))
        led = by_colour > _COLOUR_LEAD * by_shape
        found = choose(colours, pool, led, acoustics, doubt + _COLOUR_DOUBT, [])
        words = [dataclasses.replace(w, colour=True) for w in found if _of_many_shapes(w, lesson)]
        of_shape = ~led if words else of_shape
    words += choose(lesson, pool, of_shape, acoustics, doubt, list(words))
    return sorted(words, key=lambda word: -word.bits)


def _of_many_shapes(word: Found, lesson: Lesson) -> bool:
    """Things of a kind often share a colour. Their name goes to their look-alikes too."""
    others = lesson.distances[word.scenes].argsort(axis=1, kind="stable")[:, 1:4]
    others = others[:, : len(word.scenes) - 1]
    return len(word.scenes) >= 3 and bool(np.isin(others, word.scenes).mean() < 0.45)


def _neighbours(lesson: Lesson, matches: Matches, origin: int) -> list[Span]:
    """Chosen by sound alone, so that shuffling the pictures afterwards is still a fair test."""
    nearest = matches.distances.argsort(kind="stable")[: _NEIGHBOURS + 1]
    near = (nearest != origin) & (matches.distances[nearest] < 0.8 * MAX_RADIUS)
    return matches.spans(lesson.utterances, nearest[near])


def advice(lesson: Lesson) -> str:
    """What a lesson that gave no words lacks."""
    spoken = sum(bool(speech.phones) for speech in lesson.utterances)
    if 2 * spoken < len(lesson.utterances):
        return (
            f"Only {spoken} of {len(lesson.utterances)} events hold speech. Is the microphone on?"
        )
    if len(lesson.distances) < 3:
        return "Show three or more things: a name stands out by being said for only one of them."
    return (
        f"No sound went with a thing more than chance would have it in these {spoken} utterances. "
        "Add more: about five things, each named in six or more different sentences, is enough."
    )
