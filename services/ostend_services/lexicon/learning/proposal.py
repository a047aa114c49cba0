"""The recurrence filter: stretches of speech that come again when a like thing is shown."""

from dataclasses import dataclass

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.speech import FRAME_SECONDS, Acoustics, Floats, Ints, Span

PARTNERS = 12
MAX_CANDIDATES, MAX_COLOUR_CANDIDATES = 600, 60
_PER_UTTERANCE = 4
_SHORTEST, _LONGEST = 9, 75
"""In frames."""
_MOST_SUPPORT = 6.0


@dataclass(frozen=True)
class Candidate:
    utterance: int
    span: Span


def propose(shapes: Lesson, colours: Lesson | None, acoustics: Acoustics) -> list[Candidate]:
    """Stretches that an utterance shares with those about like things more than with others."""
    pairs, weights = _pairs(shapes)
    pair, seconds, scores = acoustics.recurrences(shapes.utterances, pairs)
    frames = np.rint(seconds / FRAME_SECONDS).astype(np.int64).reshape(-1, 2, 2)
    firsts = np.cumsum([0, *(speech.frames + 1 for speech in shapes.utterances)])
    edges = frames + firsts[pairs[pair]][:, :, None]

    def best(lesson: Lesson, weights: Floats, most: int) -> list[list[int]]:
        support = (weights[pair] * np.minimum(scores, _MOST_SUPPORT))[:, None, None]
        steps = np.broadcast_to(support * [1, -1], edges.shape)
        contrast = np.bincount(edges.ravel(), steps.ravel(), firsts[-1]).cumsum()
        heights, peaks = _peaks(contrast, firsts)
        return _fair_share(peaks[np.argsort(-heights, kind="stable")], lesson)[:most].tolist()  # type: ignore[no-any-return]

    found = best(shapes, weights, MAX_CANDIDATES)
    if colours is not None:  # The same pairs serve, as some are bound to be alike in colour.
        apart = colours.distances[tuple(colours.scenes[pairs].T)]
        alike = apart <= np.quantile(apart, 0.2)
        found += best(colours, np.where(alike, 1, -0.25), MAX_COLOUR_CANDIDATES)
    return [
        Candidate(n, Span(shapes.utterances[n], start * FRAME_SECONDS, end * FRAME_SECONDS))
        for n, start, end in dict.fromkeys(map(tuple, found))
    ]


def _pairs(lesson: Lesson) -> tuple[Ints, Floats]:
    """Each utterance's visually nearest partners, with weight 1, and some far ones, with -1.

    They are drawn by lots that depend only on the two sounds, so a new event changes few pairs.
    """
    count = len(lesson.scenes)
    partners = min(PARTNERS, (count - 1) // 2, max(3, count // 5))
    pool = max(partners, min(2 * partners, count // 15))
    keys = np.frombuffer(b"".join(s.digest[:16] for s in lesson.utterances), "<u8").reshape(-1, 2)
    weights: dict[tuple[int, int], int] = {}
    for n, scene in enumerate(lesson.scenes):
        ties, lots = (((keys[n, ::-1] | 1) * keys) / 2.0**64).T
        order = (lesson.distances[scene, lesson.scenes] + 1e-7 * ties).argsort()
        order = order[order != n]
        near, far = order[:pool], order[len(order) // 3 :]
        for weight, others, wanted in ((-1, far, partners * 2 // 3), (1, near, partners)):
            drawn = others[lots[others].argpartition(wanted - 1)[:wanted]]
            weights |= {(min(n, m), max(n, m)): weight for m in drawn.tolist()}
    return np.array(list(weights), int).reshape(-1, 2), np.array(list(weights.values()), float)


@compiled
def _peaks(contrast: Floats, firsts: Ints) -> tuple[Floats, Ints]:
    """The highest hills of each utterance: their heights, and rows of utterance, start and end."""
    room = _PER_UTTERANCE * len(firsts)
    heights, peaks, count = np.empty(room), np.empty((room, 3), np.int64), 0
    for n in range(len(firsts) - 1):
        line, before = contrast[firsts[n] : firsts[n + 1] - 1], count
        for _ in range(2 * _PER_UTTERANCE if len(line) else 0):
            start = end = top = int(line.argmax())
            if line[top] <= 1e-6 or count - before == _PER_UTTERANCE:
                break
            while start > max(0, top - _LONGEST // 2) and line[start - 1] >= 0.6 * line[top]:
                start -= 1
            while end < min(len(line), start + _LONGEST) and line[end] >= 0.6 * line[top]:
                end += 1
            if end - start >= _SHORTEST:
                heights[count], peaks[count, 0] = line[top], n
                peaks[count, 1], peaks[count, 2] = start, end
                count += 1
            line[max(0, start - 2) : end + 2] = 0
    return heights[:count], peaks[:count]


def _fair_share(peaks: Ints, lesson: Lesson) -> Ints:
    """Each scene's best, then each one's second best, so that no clear word crowds out the rest."""
    turns, taken = [], np.zeros(len(lesson.distances), int)
    shares = np.sqrt(np.bincount(lesson.scenes))
    for scene in lesson.scenes[peaks[:, 0]].tolist():
        turns.append(taken[scene] / shares[scene])
        taken[scene] += 1
    return peaks[np.argsort(turns, kind="stable")]
