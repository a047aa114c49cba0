"""The search for maximum mutual information, against a slow, plain reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostend_services.lexicon.learning import information
from ostend_services.lexicon.learning.chance import Chance
from ostend_services.lexicon.learning.information import mutual_information
from ostend_services.lexicon.learning.lesson import VISUAL_RADII, Lesson


def plain_evidence(heard, seen):
    if (heard & seen).sum() * len(heard) <= heard.sum() * seen.sum():
        return 0
    counts = np.array([[((heard == a) & (seen == v)).sum() for v in (0, 1)] for a in (0, 1)])
    counts = counts + information.SMOOTHING
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return (counts * np.log(counts / expected)).sum()


@given(st.integers(0, 2**32 - 1).map(np.random.default_rng))
def test_the_peak_is_the_best_of_every_pair_of_radii(rng):
    lesson = Lesson([], rng.integers(6, size=24), rng.random((6, 6)) * (1 - np.eye(6)))
    ranking, origins = information.Ranking.of(rng.random((2, 24))), rng.integers(24, size=2)
    explained = rng.random(24) < 0.2
    peak = information.maximise(ranking, origins, lesson.scenes, lesson.rings, explained)
    for n, origin in enumerate(origins):
        others, values = np.arange(24) != origin, [0]
        for ring in range(VISUAL_RADII):
            seen = lesson.rings[lesson.scenes[origin], lesson.scenes] <= ring
            for hits in range(1, ranking.counts[n] + 1):
                heard = np.isin(np.arange(24), ranking.events[n, :hits]) & ~(explained & seen)
                last = ranking.events[n, hits - 1]
                if last != origin and heard[last] and seen[last]:
                    values.append(plain_evidence(heard[others], seen[others]))
        assert peak.evidence[n] == pytest.approx(max(values))


def test_mutual_information_in_bits():
    half = np.array([True, True, False, False])
    assert mutual_information(half, half) == pytest.approx(1)
    assert mutual_information(half, np.roll(half, 1)) == pytest.approx(0)


def test_several_words_vouch_for_each_other():
    chance = Chance(mode=10, scale=1)
    assert [chance.real(values) for values in ([15], [13], [13, 13], [20, 13, 10.5])] == [
        1,
        0,
        2,
        2,
    ]


@given(st.integers(0, 2**32 - 1).map(np.random.default_rng))
def test_looking_only_for_the_best_finds_the_same_best(rng):
    lesson = Lesson([], rng.integers(9, size=90), rng.random((9, 9)) * (1 - np.eye(9)))
    ranking, origins = information.Ranking.of(rng.random((20, 90))), rng.integers(90, size=20)
    given = ranking, origins, lesson.scenes, lesson.rings, np.zeros(90, bool)
    every, best = (information.maximise(*given, only).evidence for only in (False, True))
    assert best.max() == every.max()


@given(st.integers(0, 2**32 - 1).map(np.random.default_rng))
def test_the_best_radius_tells_the_most(rng):
    seen = rng.random(40) < 0.3
    distances = rng.random(40) - 0.5 * seen
    most = max(plain_evidence(distances <= radius, seen) for radius in np.sort(distances)[:21])
    radius = information.best_radius(distances, seen)
    assert plain_evidence(distances <= radius, seen) == pytest.approx(most)
