"""Event-level recurrence and maximum mutual information, from a lesson to its words."""

import dataclasses
from collections.abc import Generator, Sequence

import numpy as np

from ostend_services.lexicon.learning import chance
from ostend_services.lexicon.learning.information import MAX_RADIUS, Peak, Ranking, maximise
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found, Matches, polish
from ostend_services.lexicon.learning.proposal import propose
from ostend_services.lexicon.speech import Acoustics, Flags, Ints, Span, Speech

MIN_EVENTS = 12
_NEIGHBOURS = 3
_SECOND_NAME = 1e-4
"""A thing's further name must beat chance by far: its first name's company would often pass."""
_COLOUR_LEAD, _COLOUR_DOUBT = 2.5, 2.0
"""Things of a kind often share a colour. So a word is for a colour only if that has this many times
the evidence that shape has, and it must beat chance by this many more nats."""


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
    pool = _Pool(templates, origins, Ranking.of(distances))
    of_colour = np.zeros(len(origins), bool)
    if colours is not None:
        nothing = np.zeros(len(lesson.scenes), bool)
        by_shape, by_colour = (pool.peak(way, nothing).evidence for way in (lesson, colours))
        of_colour = by_colour > _COLOUR_LEAD * by_shape
    words = _choose(lesson, pool, ~of_colour, acoustics, doubt)
    if colours is not None:
        found = _choose(colours, pool, of_colour, acoustics, doubt + _COLOUR_DOUBT)
        words += [
            dataclasses.replace(word, colour=True)
            for word in found
            if not any(_same_sound(word, other) for other in words)
        ]
    return sorted(words, key=lambda word: -word.bits)


@dataclasses.dataclass(frozen=True)
class _Pool:
    """The candidates, and the events that sound most like each."""

    templates: Sequence[Speech]
    origins: Ints
    ranking: Ranking

    def peak(self, lesson: Lesson, explained: Flags) -> Peak:
        return maximise(self.ranking, self.origins, lesson.scenes, lesson.rings, explained)


def _choose(
    lesson: Lesson, pool: _Pool, untried: Flags, acoustics: Acoustics, doubt: float
) -> list[Found]:
    """Take candidates best first, and let each word explain its events away."""
    explained = np.zeros(len(lesson.scenes), bool)
    if (pool.peak(lesson, explained).evidence * untried).max() <= chance.SELECTION:
        return []
    luck = chance.measure(lesson, pool.ranking, pool.origins, doubt)
    named = np.zeros(len(lesson.distances), bool)
    firsts: list[tuple[float, Found]] = []
    further: list[Found] = []
    while untried.any():
        peak = pool.peak(lesson, explained)
        best = int((peak.evidence * untried).argmax())
        evidence, untried[best] = float(peak.evidence[best] * untried[best]), False
        if evidence <= max(0, luck.bar(chance.FALSE_SHARE * (len(firsts) + 5))):
            break
        polished = polish(lesson, acoustics, pool.templates[best], pool.origins[best], explained)
        if polished is None:
            continue
        word, said = polished
        if named[word.scenes].mean() < 0.5:
            firsts.append((evidence, word))
        elif evidence > luck.bar(_SECOND_NAME) and explained[said].mean() < 0.5:
            further.append(word)
        else:
            continue
        explained |= said
        named[word.scenes] = True
    real = luck.real([evidence for evidence, _ in firsts])
    return [word for _, word in firsts[:real]] + further


def _same_sound(a: Found, b: Found) -> bool:
    shared = sum(
        x.speech is y.speech and x.start < (y.start + y.end) / 2 < x.end
        for x in a.examples
        for y in b.examples
    )
    return 4 * shared > min(len(a.examples), len(b.examples))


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
