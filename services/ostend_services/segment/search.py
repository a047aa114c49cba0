"""Many queries in many recordings, in blocks that stay in the processor's cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.segment import dtw
from ostend_services.segment.frames import Floats, Frames, Ints

Item = TypeVar("Item", Floats, Frames)

_QUERY_ROWS = 256
_COLUMNS = 512
_REEL_FRAMES = 64 * _COLUMNS
_CELLS = 1 << 19
"""A short recording takes more queries at a time, so that a block is worth handing to a core."""


@dataclass(frozen=True)
class Reel:
    """Recordings end to end, with a frame between each two that no match may cover."""

    first: int
    embeddings: Floats
    kept: Ints
    """The rows of `embeddings` that are searched. A long recording is never copied whole."""
    ceiling: Floats
    bounds: Ints


@dataclass(frozen=True)
class Block:
    first_query: int
    queries: Sequence[Floats]
    reel: Reel


def blocks(queries: Sequence[Floats], recordings: Sequence[Frames]) -> Iterator[Block]:
    for first, group in _groups(recordings, _REEL_FRAMES):
        bounds = np.cumsum([0, *(len(r.unpaused) + 1 for r in group)], dtype=np.int32)
        ceiling = np.ones(bounds[-1], np.float32)
        ceiling[bounds[1:] - 1] = dtw.FAR
        embeddings, kept = group[0].embeddings, group[0].unpaused
        if len(group) > 1:
            gap = np.zeros((1, embeddings.shape[1]), np.float32)
            embeddings = np.concatenate([x for r in group for x in (r.spoken(), gap)])
            kept = np.arange(len(embeddings) - 1, dtype=np.int32)
        reel = Reel(first, embeddings, kept, ceiling, bounds)
        for first_query, some in _groups(queries, max(_QUERY_ROWS, _CELLS // len(ceiling))):
            yield Block(first_query, some, reel)


def search(block: Block, max_matches: int, max_distance: float) -> tuple[Ints, Floats]:
    """Rows of query, recording, start frame and end frame, and the distance of each."""
    reel, rows = block.reel, np.concatenate(block.queries)
    lengths = np.array([[len(query)] for query in block.queries], np.int32)
    memory = dtw.fresh_memory(len(rows))
    distances = np.empty((len(block.queries), len(reel.ceiling)), np.float32)
    starts = np.empty(distances.shape, np.int32)
    room = np.empty(len(rows) * min(_COLUMNS, len(reel.kept)), np.float32)
    for begin in range(0, len(reel.kept), _COLUMNS):
        some = slice(begin, min(begin + _COLUMNS, len(reel.kept)))
        frames = reel.embeddings.take(reel.kept[some], axis=0)
        cosines = np.matmul(
            rows, frames.T, out=room[: len(rows) * len(frames)].reshape(len(rows), -1)
        )
        found = dtw.sweep(cosines, lengths, reel.ceiling[some], begin, *memory)
        distances[:, some], starts[:, some] = found
    matches, nearness = pick(distances, starts, reel.bounds, max_matches, max_distance)
    matches[:, :2] += (block.first_query, reel.first)
    return matches, nearness.clip(0)


def with_pauses(matches: Ints, recordings: Sequence[Frames]) -> Ints:
    """The start and end of matches in `unpaused` frames, as frames of the whole recordings."""
    kept = np.concatenate([np.zeros(0, np.int32), *(r.unpaused for r in recordings)])
    firsts = np.cumsum([0, *(len(r.unpaused) for r in recordings)])[matches[:, 1], None]
    return np.asarray(kept[firsts + matches[:, 2:] - (0, 1)] + (0, 1), np.int32)


@compiled
def pick(
    distances: Floats, starts: Ints, bounds: Ints, max_matches: int, max_distance: float
) -> tuple[Ints, Floats]:
    """The nearest matches of each query in each recording that do not overlap."""
    room = len(distances) * min(distances.shape[1], max_matches * (len(bounds) - 1))
    matches, nearness, count = np.empty((room, 4), np.int32), np.empty(room, np.float32), 0
    for q in range(len(distances)):
        for r in range(len(bounds) - 1):
            offset = bounds[r]
            ending = distances[q, offset : bounds[r + 1] - 1]
            taken, left = np.zeros(len(ending), np.bool_), max_matches
            for end in _nearest_first(ending, max_matches == 1, max_distance):
                start = starts[q, offset + end] - offset
                if left and not taken[start : end + 1].any():
                    taken[start : end + 1] = True
                    matches[count, 0], matches[count, 1] = q, r
                    matches[count, 2], matches[count, 3] = start, end + 1
                    nearness[count] = ending[end]
                    count, left = count + 1, left - 1
    return matches[:count].copy(), nearness[:count].copy()


@compiled
def _nearest_first(ending: Floats, only_best: bool, max_distance: float) -> np.ndarray:
    """The local minima that are near enough."""
    minima, count = np.empty(len(ending), np.int64), 0
    if only_best:
        if len(ending):
            minima[0] = ending.argmin()
            count = 1 if ending[minima[0]] <= max_distance else 0
        return minima[:count]
    for j in range(len(ending)):
        if ending[j] <= min(
            max_distance, ending[max(j - 1, 0)], ending[min(j + 1, len(ending) - 1)]
        ):
            minima[count] = j
            count += 1
    return minima[:count][np.argsort(ending[minima[:count]], kind="mergesort")]


def _groups(items: Sequence[Item], frames: int) -> Iterator[tuple[int, Sequence[Item]]]:
    """Runs of items with at most `frames` frames, or of one item, and where each run starts."""
    first = total = 0
    for index, item in enumerate(items):
        if total + len(item) + 1 > frames and index > first:
            yield first, items[first:index]
            first, total = index, 0
        total += len(item) + 1
    if items:
        yield first, items[first:]
