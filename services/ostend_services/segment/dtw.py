"""Dynamic time warping of a whole query onto any part of a recording.

Each query frame moves 0 to 3 frames on in the recording, and pays the mean cosine distance to the
frames that it covers, plus a penalty unless it moves 1. A row of the table then depends only on
the row above, so the loop along the recording is vectorised. A stream brings too few frames at a
time for that, so there several queries are interleaved, each in a lane of its own.
"""

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.segment.frames import Floats, Ints

MAX_STEP = 3
PENALTIES = tuple(map(np.float32, (0.12, 0, 0.1, 0.18)))
"""By step. With less, a match slides over whatever does not fit."""
SLOW, REFUND = np.float32(1.5), np.float32(0.26)
"""A match over SLOW times its query's length is a drawl, and gets this back for each time more.
Its sounds are less like the query's, and chance seldom holds a likeness for so long."""
FAR = np.float32(1e6)
_STAY, _, _DOUBLE, _TRIPLE = PENALTIES
_HALF, _THIRD = np.float32(1 / 2), np.float32(1 / 3)


@compiled
def _next_row(
    costs: Floats, above: Floats, tags_above: Ints, row: Floats, tags: Ints, lanes: int
) -> None:
    """Fill `row`, giving each cell the tag of the one it came from. Columns 0 to 2 are padding.

    Everything is loaded before anything is chosen. With a branch, the loop is thirty times slower;
    and an index that might be negative is a branch.
    """
    column = np.uint64(lanes)
    for n in range(len(costs) - MAX_STEP * lanes):
        back3 = np.uint64(n)
        back2, back1, here = back3 + column, back3 + column + column, back3 + np.uint64(3) * column
        one, two = costs[here], costs[here] + costs[back1]
        tag0, tag1 = tags_above[here], tags_above[back1]
        tag2, tag3 = tags_above[back2], tags_above[back3]
        stay, single = above[here] + one + _STAY, above[back1] + one
        double = above[back2] + two * _HALF + _DOUBLE
        triple = above[back3] + (two + costs[back2]) * _THIRD + _TRIPLE
        best = min(min(stay, single), min(double, triple))
        row[here] = best
        tags[here] = (
            tag1 if single == best else tag0 if stay == best else tag2 if double == best else tag3
        )


def fresh_memory(rows: int, lanes: int = 1) -> tuple[Floats, Ints]:
    """For each query frame: its last three costs and totals, and where those totals began."""
    size = MAX_STEP * lanes
    return np.full((rows, 2, size), FAR, np.float32), np.zeros((rows, size), np.int32)


@compiled
def sweep(
    cosines: Floats, lengths: Ints, ceiling: Floats, first: int, memory: Floats, origins: Ints
) -> tuple[Floats, Ints]:
    """For each query and each frame, the distance and start of the best match that ends there.

    The queries' `lengths` are (band, lane), falling along each band. A band has as many rows of
    `cosines` as its longest needs, and a row is (frame, lane), flattened. A frame costs its
    `ceiling` less its cosine: 1 for a real frame, and FAR for one that no match may cover. Frames
    are numbered from `first`. It goes on from `memory` and `origins`, and brings them up to date.
    """
    lanes, cells = lengths.shape[1], cosines.shape[1]
    width, kept, i = cells // lanes, MAX_STEP * lanes, 0
    new, last = np.uint64(kept), np.uint64(cells)
    distances = np.full((lengths.size, width), FAR, np.float32)
    starts = np.zeros((lengths.size, width), np.int32)
    costs, tags = np.empty(cells + kept, np.float32), np.empty(cells + kept, np.int32)
    above, row, tags_above = costs.copy(), costs.copy(), tags.copy()
    for band in range(len(lengths)):
        lane = lanes - 1
        while not lengths[band, lane]:
            lane -= 1
        for depth in range(1, lengths[band, 0] + 1):
            above, row, tags_above, tags = row, above, tags, tags_above
            for j in range(kept):
                costs[j], row[j], tags[j] = memory[i, 0, j], memory[i, 1, j], origins[i, j]
            for j in range(cells):
                costs[new + np.uint64(j)] = ceiling[j] - cosines[i, j]
            if depth == 1:
                for j in range(cells):
                    at = new + np.uint64(j)
                    row[at], tags[at] = costs[at], first + (j // lanes if lanes > 1 else j)
            else:
                _next_row(costs, above, tags_above, row, tags, lanes)
            for j in range(kept):
                at = last + np.uint64(j)
                memory[i, 0, j], memory[i, 1, j], origins[i, j] = costs[at], row[at], tags[at]
            while lane >= 0 and lengths[band, lane] == depth:
                q, scale = band * lanes + lane, np.float32(1 / depth)
                for j in range(width):
                    at = np.uint64(kept + lane + j * lanes)
                    starts[q, j] = tags[at]
                    pace = min(np.float32(first + j + 1 - tags[at]) * scale, np.float32(MAX_STEP))
                    distances[q, j] = row[at] * scale - REFUND * max(pace - SLOW, np.float32(0))
                lane -= 1
            i += 1
    return distances, starts


@compiled
def best_path(cosines: Floats) -> Ints:
    """The frame at which each query frame ends, on the best match."""
    height, width = cosines.shape
    costs = np.full(width + MAX_STEP, FAR, np.float32)
    above, row = costs.copy(), costs.copy()
    columns = np.arange(-MAX_STEP, width).astype(np.int32)
    came_from = np.zeros((height, width + MAX_STEP), np.int32)
    for j in range(width):
        above[j + MAX_STEP] = 1 - cosines[0, j]
    for i in range(1, height):
        for j in range(width):
            costs[j + MAX_STEP] = 1 - cosines[i, j]
        _next_row(costs, above, columns, row, came_from[i], 1)
        above, row = row, above
    path = np.empty(height, np.int32)
    path[-1] = above.argmin() - MAX_STEP
    for i in range(height - 1, 0, -1):
        path[i - 1] = came_from[i, path[i] + MAX_STEP]
    return path
