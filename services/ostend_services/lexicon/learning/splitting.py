"""Tells apart two rhyming names, which a search for the most information would take as one."""

import numpy as np

from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found
from ostend_services.lexicon.speech import FRAME_SECONDS, Acoustics, Flags, Floats, Span, Speech

_FEWEST, _AROUND_SECONDS = 4, 0.08
_FARTHER, _SORTED = 1.35, 0.9


def split(word: Found, lesson: Lesson, acoustics: Acoustics) -> tuple[Lesson, Speech, int] | None:
    """If the word's things fall into two kinds, and its sayings sort by sound into the same two:
    a lesson in which those kinds are far apart, and a template and an event of the larger."""
    place = {speech: n for n, speech in enumerate(lesson.utterances)}
    events = np.array([place[example.speech] for example in word.examples])
    scenes = lesson.scenes[events]
    looks = lesson.distances[np.ix_(scenes, scenes)]
    a, b = np.unravel_index(looks.argmax(), looks.shape)
    first = looks[a] <= looks[b]
    first = first if 2 * first.sum() >= len(first) else ~first
    if (~first).sum() < 2:
        return None
    wider = [
        Span(
            e.speech,
            max(0, e.start - _AROUND_SECONDS),
            min(e.speech.frames * FRAME_SECONDS, e.end + _AROUND_SECONDS),
        )
        for e in word.examples
    ]
    sounds = acoustics.nearest(wider, [example.speech for example in word.examples])[0]
    if not (((~first).sum() >= _FEWEST and _two_camps(sounds, first)) or _strays(sounds, first)):
        return None
    to_first, to_rest = (lesson.distances[:, scenes[side]].min(axis=1) for side in (first, ~first))
    rest = np.isin(np.arange(len(to_rest)), word.scenes) & (to_rest < to_first)
    distances = lesson.distances + (rest[:, None] != rest) * lesson.distances.max()
    (average,) = acoustics.average(
        [[span for span, kept in zip(wider, first, strict=True) if kept]]
    )
    return Lesson(lesson.utterances, lesson.scenes, distances), average.speech, events[first][0]


def _two_camps(sounds: Floats, first: Flags) -> bool:
    alike = (first[:, None] == first) & ~np.eye(len(first), dtype=bool)
    unlike = first[:, None] != first
    own, other = ((sounds * some).sum(axis=1) / some.sum(axis=1) for some in (alike, unlike))
    return bool((own < other).mean() >= _SORTED and other.mean() >= _FARTHER * own.mean())


def _strays(sounds: Floats, first: Flags) -> bool:
    """Whether the lesser kind's sayings are only the farthest matches of the other's name."""
    reach = sounds[first].sum(axis=0) / (first.sum() - first)
    own, other = reach[first], reach[~first]
    return bool((own[:, None] < other).mean() >= _SORTED and other.mean() >= _FARTHER * own.mean())
