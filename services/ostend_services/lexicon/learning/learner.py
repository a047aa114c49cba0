"""Event-level recurrence and maximum mutual information, from a lesson to its words."""

from collections.abc import Generator

import numpy as np

from ostend_services.lexicon.learning import chance
from ostend_services.lexicon.learning.information import MAX_RADIUS, Ranking, maximise
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found, Matches, polish
from ostend_services.lexicon.learning.proposal import propose
from ostend_services.lexicon.speech import Acoustics, Span

MIN_EVENTS = 12
_NEIGHBOURS = 3
_SECOND_NAME = 1e-4
"""A thing's further name must beat chance by far: its first name's company would often pass."""


def learn(lesson: Lesson, acoustics: Acoustics) -> Generator[tuple[str, float], None, list[Found]]:
    """Yield each stage and the share of the work done, then return the words, best first."""
    if len(lesson.scenes) < MIN_EVENTS or len(lesson.distances) < 2:
        return []
    rng = np.random.default_rng(0)
    yield "finding sounds that recur", 0
    candidates = propose(lesson, acoustics, rng)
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
    averages = [average.speech.whole() for average in acoustics.average(groups)]
    distances, _ = acoustics.nearest(averages, lesson.utterances)
    yield "measuring chance", 0.75
    ranking = Ranking.of(distances)
    luck = chance.measure(lesson, ranking, origins, rng)
    yield "choosing words", 0.85

    explained, untried = np.zeros(len(lesson.scenes), bool), np.ones(len(origins), bool)
    named = np.zeros(len(lesson.distances), bool)
    firsts: list[tuple[float, Found]] = []
    further: list[Found] = []
    while untried.any():
        peak = maximise(ranking, origins, lesson.scenes, lesson.rings, explained)
        best = int((peak.evidence * untried).argmax())
        evidence, untried[best] = float(peak.evidence[best] * untried[best]), False
        if evidence <= max(0, luck.bar(chance.FALSE_SHARE * (len(firsts) + 5))):
            break
        polished = polish(lesson, acoustics, averages[best].speech, origins[best], explained)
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
    words = [word for _, word in firsts[:real]] + further
    return sorted(words, key=lambda word: -word.bits)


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
