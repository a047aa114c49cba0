"""Event-level recurrence and maximum mutual information, from a lesson to its words."""

import dataclasses
from collections.abc import Generator, Sequence

import numpy as np

from ostend_services.lexicon.learning import chance
from ostend_services.lexicon.learning.information import MAX_RADIUS, Peak, Ranking, maximise
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.learning.polishing import Found, Matches, polish
from ostend_services.lexicon.learning.proposal import propose
from ostend_services.lexicon.learning.splitting import split
from ostend_services.lexicon.speech import Acoustics, Flags, Ints, Span, Speech

MIN_EVENTS = 12
_NEIGHBOURS = 3
_SECOND_NAME, _OF_THE_FIRST = 0.01, 0.25
"""A thing's further name must pass as a lone word would, and have this share of the evidence that
its first name has. Else, in a long lesson, every word of a much repeated sentence would be one."""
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
    pool = _Pool(templates, origins, Ranking.of(distances))
    words, of_shape = [], np.ones(len(origins), bool)
    if colours is not None:
        nothing = np.zeros(len(lesson.scenes), bool)
        by_shape, by_colour = (pool.peak(way, nothing).evidence for way in (lesson, colours))
        led = by_colour > _COLOUR_LEAD * by_shape
        found = _choose(colours, pool, led, acoustics, doubt + _COLOUR_DOUBT, [])
        words = [dataclasses.replace(w, colour=True) for w in found if _of_many_shapes(w, lesson)]
        of_shape = ~led if words else of_shape
    words += _choose(lesson, pool, of_shape, acoustics, doubt, list(words))
    return sorted(words, key=lambda word: -word.bits)


@dataclasses.dataclass(frozen=True)
class _Pool:
    """The candidates, and the events that sound most like each."""

    templates: Sequence[Speech]
    origins: Ints
    ranking: Ranking

    def peak(self, lesson: Lesson, explained: Flags) -> Peak:
        return maximise(self.ranking, self.origins, lesson.scenes, lesson.rings, explained)

    def mostly_in(self, events: Flags, peak: Peak) -> Flags:
        """The candidates of which most matches are in these events."""
        matched = np.arange(self.ranking.events.shape[1]) < peak.hits[:, None]
        return np.asarray(2 * (events[self.ranking.events] & matched).sum(axis=1) > peak.hits)


def _choose(
    lesson: Lesson,
    pool: _Pool,
    allowed: Flags,
    acoustics: Acoustics,
    doubt: float,
    taken: Sequence[Found],
) -> list[Found]:
    """Take candidates best first, and let each word explain its events away."""
    explained, untried = np.zeros(len(lesson.scenes), bool), allowed.copy()
    most = float((pool.peak(lesson, explained).evidence * untried).max())
    luck = chance.measure(lesson, pool.ranking, pool.origins, doubt, most)
    further_bar = np.zeros(len(lesson.distances))  # For each scene that has a name.
    firsts: list[tuple[float, Found]] = []
    further: list[Found] = []
    while untried.any():
        peak = pool.peak(lesson, explained)
        untried &= peak.evidence > further_bar[lesson.scenes[pool.origins]]
        best = int((peak.evidence * untried).argmax())
        evidence, untried[best] = float(peak.evidence[best] * untried[best]), False
        if evidence <= max(0, luck.bar(chance.FALSE_SHARE * (len(firsts) + 5))):
            break
        polished = polish(lesson, acoustics, pool.templates[best], pool.origins[best], explained)
        if polished is None:
            continue
        if parted := split(polished[0], lesson, acoustics):
            polished = polish(parted[0], acoustics, *parted[1:], explained) or polished
        word, said = polished
        if any(_same_sound(word, other) for other in taken):
            untried &= ~pool.mostly_in(said, peak)
            continue
        bars = further_bar[word.scenes]
        if (bars > 0).mean() < 0.5:
            firsts.append((evidence, word))
        elif evidence > bars.max() and explained[said].mean() < 0.5:
            further.append(word)
        else:
            continue
        explained |= said
        bar = max(luck.bar(_SECOND_NAME), _OF_THE_FIRST * evidence)
        further_bar[word.scenes] = np.maximum(bars, bar)
    real = luck.real([evidence for evidence, _ in firsts])
    return [word for _, word in firsts[:real]] + further


def _of_many_shapes(word: Found, lesson: Lesson) -> bool:
    """Things of a kind often share a colour. Their name goes to their look-alikes too."""
    others = lesson.distances[word.scenes].argsort(axis=1, kind="stable")[:, 1:4]
    others = others[:, : len(word.scenes) - 1]
    return len(word.scenes) >= 3 and bool(np.isin(others, word.scenes).mean() < 0.45)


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
