"""From candidates to words: best first, each explaining its events away, until chance ends it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.learning import chance
from ostend_services.lexicon.learning.information import Peak, Ranking, maximise
from ostend_services.lexicon.learning.lesson import VISUAL_RADII, Lesson
from ostend_services.lexicon.learning.polishing import Found, best_part, polish
from ostend_services.lexicon.learning.splitting import split
from ostend_services.lexicon.speech import Acoustics, Flags, Ints, Speech

_SECOND_NAME, _OF_THE_FIRST = 0.01, 0.25
"""A thing's further name must pass as a lone word would, and have this share of the evidence that
its first name has. Else, in a long lesson, every word of a much repeated sentence would be one."""
_NEAR_MISS = 0.25
"""If chance gives its evidence less often than this, a further name may pass by a part of its
candidate. One that holds a neighbour misses the sayings without it, and two names have few each."""
_BRIEF = 3
"""In events."""
_IN_VAIN = 10
"""Polishing is slow, so it may come to nothing only this often, and once more for each word."""


@dataclass(frozen=True)
class Pool:
    """The candidates, and the events that sound most like each."""

    templates: Sequence[Speech]
    origins: Ints
    ranking: Ranking

    def only(self, some: Flags) -> "Pool":
        """The same, but that the other candidates match nothing."""
        ranking = Ranking(self.ranking.events, self.ranking.counts * some)
        return Pool(self.templates, self.origins, ranking)

    def peak(
        self, lesson: Lesson, explained: Flags | None = None, named: Flags | None = None
    ) -> Peak:
        """Scenes that are `named` already lie outside every radius round one that is not."""
        explained = np.zeros(len(lesson.scenes), bool) if explained is None else explained
        rings = lesson.rings
        if named is not None:
            rings = np.where(~named[:, None] & named, np.int8(VISUAL_RADII), rings)
        return maximise(self.ranking, self.origins, lesson.scenes, rings, explained)

    def mostly_in(self, events: Flags, peak: Peak) -> Flags:
        """The candidates of which most matches are in these events."""
        matched = np.arange(self.ranking.events.shape[1]) < peak.hits[:, None]
        return np.asarray(2 * (events[self.ranking.events] & matched).sum(axis=1) > peak.hits)


def choose(
    lesson: Lesson,
    pool: Pool,
    allowed: Flags,
    acoustics: Acoustics,
    doubt: float,
    taken: Sequence[Found],
) -> list[Found]:
    """The words among the `allowed` candidates, but for any that sound like those `taken`."""
    explained, untried = np.zeros(len(lesson.scenes), bool), allowed.copy()
    peak, homes = pool.only(untried).peak(lesson), lesson.scenes[pool.origins]
    luck = chance.measure(lesson, pool.ranking, pool.origins, doubt, float(peak.evidence.max()))
    further_bar, near_bar = np.zeros((2, len(lesson.distances)))  # For each scene that has a name.
    firsts: list[tuple[float, Found]] = []
    further: list[Found] = []
    tried = 0
    while tried < _IN_VAIN + 2 * (len(firsts) + len(further)):
        untried &= peak.evidence > near_bar[homes]
        if not untried.any():
            break
        best = int((peak.evidence * untried).argmax())
        evidence, untried[best] = float(peak.evidence[best]), False
        credit = evidence + luck.relief(float((further_bar[homes[allowed]] == 0).mean()))
        if credit <= luck.bar(chance.FALSE_SHARE * (len(firsts) + 5)):
            break
        candidate = (pool.templates[best], pool.origins[best], explained)
        if evidence <= further_bar[homes[best]]:
            *_, evidence = best_part(lesson, acoustics, *candidate)
            if evidence <= further_bar[homes[best]]:
                continue
        polished, tried = polish(lesson, acoustics, *candidate), tried + 1
        if polished is None:
            continue
        if parted := split(polished[0], lesson, acoustics):
            polished = polish(parted[0], acoustics, *parted[1:], explained) or polished
        word, said = polished
        bars, new = further_bar[word.scenes], not any(_same_sound(word, old) for old in taken)
        if new and (bars > 0).mean() < 0.5:
            firsts.append((credit, word))
        elif new and evidence > bars.max() and explained[said].mean() < 0.5:
            further.append(word)
        else:
            untried &= ~pool.mostly_in(said, peak)
            continue
        explained |= said
        claimed, share = _claimed(word, lesson), _OF_THE_FIRST * evidence
        further_bar = np.maximum(further_bar, claimed * max(luck.bar(_SECOND_NAME), share))
        near_bar = np.maximum(near_bar, claimed * max(luck.bar(_NEAR_MISS), share))
        peak = pool.only(untried).peak(lesson, explained, further_bar > 0)
    real = luck.real([credit for credit, _ in firsts])
    return [word for _, word in firsts[:real]] + further if real else []


def _claimed(word: Found, lesson: Lesson) -> Flags:
    """Its scenes, and any that lie among them but were shown too briefly to be named."""
    own = np.isin(np.arange(len(lesson.distances)), word.scenes)
    if len(word.scenes) < 2:
        return own
    gaps = np.where(np.eye(len(own), dtype=bool)[own], np.inf, lesson.distances[own]).min(axis=0)
    brief = np.bincount(lesson.scenes, minlength=len(own)) <= _BRIEF
    return np.asarray(own | (brief & (gaps <= np.median(gaps[own]))))


def _same_sound(a: Found, b: Found) -> bool:
    shared = sum(
        x.speech is y.speech and x.start < (y.start + y.end) / 2 < x.end
        for x in a.examples
        for y in b.examples
    )
    return 4 * shared > min(len(a.examples), len(b.examples))
