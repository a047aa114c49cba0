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


def maximise(ranking: Ranking, origins: Ints, scenes: Ints, rings: Ints, explained: Flags) -> Peak:
    """Search both radii, round each candidate's sound and its origin's scene.

    The event that a candidate came from is left out, as it is bound to match. A match in an
    `explained` event, whose thing another word has named, earns nothing.
    """
    table = _n_log_n(len(scenes))
    return Peak(
        *_maximise(ranking.events, ranking.counts, origins, scenes, rings, explained, table)
    )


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


def most_information(distances: Floats, seen: Flags) -> float:
    """The mean evidence, in nats, of the ten best acoustic radii."""
    both, table = seen[distances.argsort()].cumsum().tolist(), _n_log_n(len(seen))
    nats = (
        evidence(b, n, both[-1], len(seen), table) for n, b in enumerate(both[: len(seen) // 2], 1)
    )
    return float(np.mean(sorted(nats)[-10:]))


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
    rings: Ints,
    explained: Flags,
    n_log_n: Floats,
) -> tuple[Floats, Ints, Ints]:
    best = np.zeros(len(origins))
    hits, radii = np.zeros(len(origins), np.int64), np.zeros(len(origins), np.int64)
    seen, both = np.zeros(VISUAL_RADII + 1, np.int64), np.zeros(VISUAL_RADII + 1, np.int64)
    spent, events = np.zeros(VISUAL_RADII, np.int64), len(scenes) - 1
    shown = np.bincount(scenes)
    for c in range(len(origins)):
        ring_of = rings[scenes[origins[c]]]
        seen[:], both[:], spent[:], matched = 0, 0, 0, 0
        for scene in range(len(shown)):
            seen[ring_of[scene]] += shown[scene] - (scene == scenes[origins[c]])
        for ring in range(1, VISUAL_RADII):
            seen[ring] += seen[ring - 1]
        for rank in range(counts[c]):
            event = ranked[c, rank]
            if event == origins[c]:
                continue
            matched += 1
            for ring in range(ring_of[scenes[event]], VISUAL_RADII):
                if explained[event]:
                    spent[ring] += 1
                    continue
                both[ring] += 1
                heard = matched - spent[ring]
                if both[ring] * events > heard * seen[ring]:
                    value = evidence(both[ring], heard, seen[ring], events, n_log_n)
                    if value > best[c]:
                        best[c], hits[c], radii[c] = value, rank + 1, ring
    return best, hits, radii
