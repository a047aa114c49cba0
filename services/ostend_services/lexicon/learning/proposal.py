"""The recurrence filter: stretches of speech that come again when a like thing is shown."""

from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.speech import FRAME_SECONDS, Acoustics, Floats, Ints, Span

PARTNERS = 12
MAX_CANDIDATES = 600
_PER_UTTERANCE = 4
_SHORTEST, _LONGEST = 9, 75
"""In frames."""


@dataclass(frozen=True)
class Candidate:
    utterance: int
    span: Span


def propose(lesson: Lesson, acoustics: Acoustics, rng: np.random.Generator) -> list[Candidate]:
    """Stretches that an utterance shares with those about like things more than with others."""
    pairs, weights = _pairs(lesson, rng)
    pair, seconds, scores = acoustics.recurrences(lesson.utterances, pairs)
    frames = np.rint(seconds / FRAME_SECONDS).astype(int).reshape(-1, 2, 2)
    support = [np.zeros((2, speech.frames)) for speech in lesson.utterances]
    for n, spans, score in zip(pair.tolist(), frames.tolist(), scores.tolist(), strict=True):
        for utterance, (start, end) in zip(pairs[n], spans, strict=True):
            support[utterance][int(weights[n] < 0), start:end] += min(score, 6.0)
    peaks = [
        (height, utterance, start, end)
        for utterance, (near, far) in enumerate(support)
        if len(near)
        for height, start, end in _peaks(near, far)
    ]
    peaks.sort(reverse=True)
    return [
        Candidate(n, Span(lesson.utterances[n], start * FRAME_SECONDS, end * FRAME_SECONDS))
        for _, n, start, end in _fair_share(peaks, lesson)
    ]


def _pairs(lesson: Lesson, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each utterance's visually nearest partners, with weight 1, and as many far ones, with -1."""
    count = len(lesson.scenes)
    partners = min(PARTNERS, (count - 1) // 2, max(3, count // 5))
    weights: dict[tuple[int, int], int] = {}
    for n, scene in enumerate(lesson.scenes):
        order = np.lexsort((rng.random(count), lesson.distances[scene, lesson.scenes]))
        order = order[order != n]
        near = rng.permutation(order[: max(partners, min(2 * partners, count // 15))])[:partners]
        far = rng.choice(order[len(order) // 3 :], partners * 2 // 3, replace=False)
        for weight, others in ((-1, far), (1, near)):
            weights |= {(min(n, m), max(n, m)): weight for m in others.tolist()}
    return np.array(list(weights), int).reshape(-1, 2), np.array(list(weights.values()))


def _peaks(near: Floats, far: Floats) -> list[tuple[float, int, int]]:
    """The height, start and end of each hill in the support from near partners, highest first."""
    contrast, found = near - far, []
    for _ in range(2 * _PER_UTTERANCE):
        top = int(contrast.argmax())
        if contrast[top] <= 0:
            break
        low = np.flatnonzero(contrast < 0.6 * contrast[top])
        start = max(int(low[low < top].max(initial=-1)) + 1, top - _LONGEST // 2)
        end = min(int(low[low > top].min(initial=len(near))), start + _LONGEST)
        if end - start >= _SHORTEST:
            found.append((float(contrast[top]), start, end))
        contrast[max(0, start - 2) : end + 2] = 0
    return found[:_PER_UTTERANCE]


def _fair_share(
    peaks: list[tuple[float, int, int, int]], lesson: Lesson
) -> list[tuple[float, int, int, int]]:
    """Each scene's best, then each one's second best, so that no clear word crowds out the rest."""
    turns, taken = [], np.zeros(len(lesson.distances), int)
    events = np.bincount(lesson.scenes)
    for _, utterance, _, _ in peaks:
        scene = lesson.scenes[utterance]
        turns.append(taken[scene] / np.sqrt(events[scene]))
        taken[scene] += 1
    return [peaks[n] for n in np.argsort(turns, kind="stable")[:MAX_CANDIDATES]]
