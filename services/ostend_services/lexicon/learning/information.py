"""Mutual information between "sounds like this" and "looks like that", over the events."""

from dataclasses import dataclass

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.lexicon.learning.lesson import VISUAL_RADII, Lesson
from ostend_services.lexicon.speech import Flags, Floats, Ints

SMOOTHING = 0.25
"""Added to each of the four counts."""
MAX_RADIUS = 0.6
"""No acoustic radius is wider: beyond it, matches are not the same word."""
_LANES = 32
"""The visual radii, padded to whole vectors."""


@dataclass(frozen=True)
class Peak:
    evidence: Floats
    """(candidate): the greatest mutual information times the number of events, in nats."""
    hits: Ints
    """(candidate): how many of the acoustically nearest events lie within its acoustic radius."""
    ring: Ints
    """(candidate): its visual radius."""


@dataclass(frozen=True)
class Ranking:
    """For each candidate, the events within the widest acoustic radius, nearest first."""

    events: Ints
    counts: Ints

    @staticmethod
    def of(distances: Floats, widest: float = MAX_RADIUS) -> "Ranking":
        counts = np.minimum((distances <= widest).sum(axis=1), 2 * distances.shape[1] // 3)
        order = distances.argsort(axis=1, kind="stable")[:, : counts.max(initial=0)]
        return Ranking(np.ascontiguousarray(order), counts)


@dataclass(frozen=True)
class Surface:
    acoustic_radii: Floats
    visual_radii: Floats
    bits: Floats
    """(acoustic radius, visual radius)."""


def maximise(
    ranking: Ranking,
    origins: Ints,
    scenes: Ints,
    rings: Ints,
    explained: Flags,
    only_best: bool = False,
) -> Peak:
    """Search both radii, round each candidate's sound and its origin's scene.

    The event that a candidate came from is left out, as it is bound to match. A match in an
    `explained` event, whose thing another word has named, earns nothing. If `only_best`, a
    candidate that cannot be the best may be given 0, which is much quicker.
    """
    given = ranking.events, ranking.counts, origins, scenes, np.bincount(scenes), rings, explained
    return Peak(*_maximise(*given, _n_log_n(len(scenes)), only_best))


def surface(lesson: Lesson, origin: int, distances: Floats, widest: float = 1) -> Surface:
    """What `maximise` searches, on a grid, round a sound that is `distances` from the events."""
    others, scene = np.arange(len(distances)) != origin, lesson.scenes[origin]
    sounds, sights = distances[others], lesson.distances[scene, lesson.scenes[others]]
    near = sounds[sounds < widest] if (sounds < widest).any() else np.zeros(1)
    acoustic = np.linspace(near.min(), np.quantile(near, 0.67), 2 * VISUAL_RADII)
    visual = np.linspace(sights.min(), np.quantile(sights, 0.67), VISUAL_RADII)
    heard, seen = (sounds <= acoustic[:, None]).astype(int), sights <= visual[:, None]
    cells = np.broadcast(heard @ seen.T, heard.sum(axis=1)[:, None], seen.sum(axis=1))
    count, table = len(sounds), _n_log_n(len(sounds))
    nats = [evidence(b, h, s, count, table) * (b * count > h * s) for b, h, s in cells]
    return Surface(acoustic, visual, np.reshape(nats, cells.shape) / count / np.log(2))


def _n_log_n(events: int) -> Floats:
    counts = np.arange(events + 1) + SMOOTHING * np.array([[1], [2], [4]])
    return np.asarray(counts * np.log(counts))


def best_radius(distances: Floats, seen: Flags) -> float:
    """The acoustic radius that tells the most about what is `seen`."""
    order, table = distances.argsort(kind="stable")[: 1 + len(seen) // 2], _n_log_n(len(seen))
    both, count, shown = seen[order].cumsum().tolist(), len(seen), int(seen.sum())
    nats = [
        evidence(b, n, shown, count, table) * (b * count > n * shown) for n, b in enumerate(both, 1)
    ]
    return float(distances[order[np.argmax(nats)]])


def mutual_information(heard: Flags, seen: Flags) -> float:
    """I(A;V) in bits."""
    joint = np.bincount(2 * heard + seen, minlength=4).reshape(2, 2) / len(heard)
    apart, some = np.outer(joint.sum(axis=1), joint.sum(axis=0)), joint > 0
    return float((joint[some] * np.log2(joint[some] / apart[some])).sum())


@compiled
def evidence(both: int, heard: int, seen: int, events: int, n_log_n: Floats) -> float:
    """n I(A;V) from smoothed counts. `n_log_n` has rows for a cell, a margin and the total."""
    cell, margin = n_log_n[0], n_log_n[1]
    cells = cell[both] + cell[heard - both] + cell[seen - both] + cell[events - heard - seen + both]
    margins = margin[heard] + margin[events - heard] + margin[seen] + margin[events - seen]
    return float(cells - margins + n_log_n[2, events])


@compiled
def _maximise(
    ranked: Ints,
    counts: Ints,
    origins: Ints,
    scenes: Ints,
    shown: Ints,
    rings: Ints,
    explained: Flags,
    n_log_n: Floats,
    only_best: bool,
) -> tuple[Floats, Ints, Ints]:
    best, floor = np.zeros(len(origins)), 0.0
    hits, radii = np.zeros(len(origins), np.int64), np.zeros(len(origins), np.int64)
    seen, both, spent = np.zeros(_LANES, "f4"), np.zeros(_LANES, "f4"), np.zeros(_LANES, "f4")
    hopes, events = np.zeros(_LANES, "f4"), len(scenes) - 1
    for c in range(len(origins)):
        ring_of = rings[scenes[origins[c]]]
        seen[:], both[:], spent[:], matched = 0, 0, 0, 0
        for scene in range(len(shown)):
            seen[ring_of[scene]] += shown[scene] - (scene == scenes[origins[c]])
        for ring in range(1, _LANES):
            seen[ring] += seen[ring - 1]
        for rank in range(counts[c]):
            event = ranked[c, rank]
            if event == origins[c]:
                continue
            matched, first = matched + 1, np.int32(ring_of[scenes[event]])
            if explained[event]:
                for lane in range(first, _LANES):  # `+=` on a slice takes seconds to compile.
                    spent[lane] += 1
                continue
            bar, hopeful = np.float32(max(best[c], floor)), False
            for lane in range(_LANES):
                inside = (np.int32(lane) >= first) & (lane < VISUAL_RADII)
                both[lane] += np.float32(inside)
                heard = np.float32(matched) - spent[lane]
                hopes[lane] = _pearson(both[lane], heard, seen[lane], np.float32(events))
                hopeful |= inside & (hopes[lane] > bar)
            for ring in range(first, VISUAL_RADII if hopeful else 0):
                cells = int(both[ring]), matched - int(spent[ring]), int(seen[ring])
                if hopes[ring] > bar and cells[0] * events > cells[1] * cells[2]:
                    value = evidence(cells[0], cells[1], cells[2], events, n_log_n)
                    if value > max(best[c], floor):
                        best[c], hits[c], radii[c] = value, rank + 1, ring
        floor = max(floor, best[c]) if only_best else floor
    return best, hits, radii


@compiled
def _pearson(
    both: np.float32, heard: np.float32, seen: np.float32, events: np.float32
) -> np.float32:
    """Chi-square of the smoothed counts. `evidence` is never more, and needs tables."""
    cell = np.float32(SMOOTHING)
    heard, seen, total = heard + cell + cell, seen + cell + cell, events + np.float32(4 * SMOOTHING)
    excess = (both + cell) * total - heard * seen
    return excess * excess * total / (heard * (total - heard) * seen * (total - seen))
