"""Distances between whole segments: the default, the paper's, and the one that it rejects."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from ostend_services.compiled import compiled
from ostend_services.errors import BadInput
from ostend_services.segment import search
from ostend_services.segment.frames import Detail, Floats, Frames, Ints, Segment

SILENCE, DETAIL_A_FRAME = 0, 2
LEAST_PROBABILITY = 1e-10


class Warped:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._frames = [segment.window() for segment in segments]

    def from_one(self, a: int, others: Ints) -> Floats:
        """One way only, like the other measures: the distance is the mean of both ways."""
        found = np.empty(len(others), np.float32)
        for block in search.blocks([self._frames[a].spoken()], [self._frames[b] for b in others]):
            matches, distances = search.search(block, 1, 3)
            found[matches[:, 1]] = distances
        return np.where(others == a, np.float32(0), found)


class Hmm:
    """Roy's d_A = -(log(P(a|B) / P(a|A)) + log(P(b|A) / P(b|B))) / 2."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._phones, self._posteriors, self._stay = zip(*map(_detail, segments), strict=True)
        self._own = [self._log_likelihood(n, n) for n in range(len(segments))]

    def from_one(self, a: int, others: Ints) -> Floats:
        return np.array([self._own[a] - self._log_likelihood(a, b) for b in others], np.float32)

    def _log_likelihood(self, speech: int, model: int) -> float:
        return forward(self._posteriors[speech], self._phones[model], self._stay[model])


class Edit:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self._phones = [[p for p in _detail(s)[0].tolist() if p != SILENCE] for s in segments]

    def from_one(self, a: int, others: Ints) -> Floats:
        choices = [self._phones[b] for b in others]
        found = process.cdist([self._phones[a]], choices, scorer=Levenshtein.normalized_distance)
        return np.asarray(found[0], np.float32)


@compiled
def forward(posteriors: Floats, phones: Ints, stay: Floats) -> float:
    """The log likelihood of the frames under a strictly left-to-right HMM with a state a phone."""
    if len(posteriors) < len(phones):
        return -np.inf
    alpha: NDArray[np.float64] = np.zeros(len(phones))
    total = 0.0
    for t in range(len(posteriors)):
        first = max(0, len(phones) - len(posteriors) + t)  # Earlier states could not finish.
        for n in range(len(phones) - 1, first - 1, -1):
            entering = alpha[n - 1] * (1 - stay[phones[n - 1]]) if n else (1.0 if t == 0 else 0.0)
            emitting = max(posteriors[t, phones[n]], LEAST_PROBABILITY)
            alpha[n] = (alpha[n] * stay[phones[n]] + entering) * emitting
        alpha[:first] = 0
        scale = alpha.sum()
        alpha /= scale
        total += np.log(scale)
    return total


def detail_of(frames: Frames) -> Detail:
    if frames.detail is None:
        raise BadInput("NO_DETAIL", "this distance needs audio, or features with their detail")
    return frames.detail


def _detail(segment: Segment) -> tuple[Ints, Floats, Floats]:
    """The phones whose middles lie in it, its posteriors, and each phone's chance of staying."""
    detail = detail_of(segment.frames)
    start, end = DETAIL_A_FRAME * segment.start, DETAIL_A_FRAME * segment.end
    middles = detail.path[:, 1:].mean(axis=1)
    inside = np.flatnonzero((start <= middles) & (middles < end))[: end - start]
    if not len(inside):
        inside = np.searchsorted(detail.path[:-1, 2], [(start + end) / 2])
    return detail.path[inside, 0], detail.posteriors[start:end], detail.stay
