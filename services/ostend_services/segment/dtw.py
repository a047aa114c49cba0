"""Dynamic time warping of a whole query onto any part of a recording.

Each query frame moves 0 to 3 frames on in the recording, and pays the mean cosine distance to the
frames that it covers, plus a penalty unless it moves 1. A row of the table then depends only on
the row above, so the loop along the recording is vectorised.
"""

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.segment.frames import Floats, Ints

MAX_STEP = 3
PENALTIES = tuple(map(np.float32, (0.12, 0, 0.1, 0.18)))
"""By step. With less, a match slides over whatever does not fit."""
SLOW, REFUND = np.float32(1.5), np.float32(0.11)
"""A match over SLOW times its query's length is a drawl, and gets this back for each time more."""
FAR = np.float32(1e6)
_STAY, _, _DOUBLE, _TRIPLE = PENALTIES
_HALF, _THIRD = np.float32(1 / 2), np.float32(1 / 3)


@compiled
def _next_row(costs: Floats, above: Floats, tags_above: Ints, row: Floats, tags: Ints) -> None:
    """Fill `row`, giving each cell the tag of the one it came from. Columns 0 to 2 are padding.

    Everything is loaded before anything is chosen. With a branch, the loop is thirty times slower.
    """
    for j in range(len(costs) - MAX_STEP):
        one, two = costs[j + 3], costs[j + 3] + costs[j + 2]
        tag0, tag1 = tags_above[j + 3], tags_above[j + 2]
        tag2, tag3 = tags_above[j + 1], tags_above[j]
        stay, single = above[j + 3] + one + _STAY, above[j + 2] + one
        double = above[j + 1] + two * _HALF + _DOUBLE
        triple = above[j] + (two + costs[j + 1]) * _THIRD + _TRIPLE
        best = min(min(stay, single), min(double, triple))
        row[j + 3] = best
        tags[j + 3] = (
            tag1 if single == best else tag0 if stay == best else tag2 if double == best else tag3
        )


def fresh_memory(rows: int) -> tuple[Floats, Ints]:
    """For each query frame: its last three costs and totals, and where those totals began."""
    return np.full((rows, 2, MAX_STEP), FAR, np.float32), np.zeros((rows, MAX_STEP), np.int32)


@compiled
def sweep(
    cosines: Floats, bounds: Ints, ceiling: Floats, first: int, memory: Floats, origins: Ints
) -> tuple[Floats, Ints]:
    """For each query and each frame, the distance and start of the best match that ends there.

    Query q owns rows bounds[q] to bounds[q + 1] of `cosines`. A frame costs its `ceiling` less its
    cosine: 1 for a real frame, and FAR for one that no match may cover. Frames are numbered from
    `first`. It goes on from `memory` and `origins`, and brings them up to date.
    """
    width = cosines.shape[1]
    distances = np.empty((len(bounds) - 1, width), np.float32)
    starts = np.empty((len(bounds) - 1, width), np.int32)
    costs = np.empty(width + MAX_STEP, np.float32)
    totals, tags = np.empty((2, len(costs)), np.float32), np.empty((2, len(costs)), np.int32)
    for q in range(len(bounds) - 1):
        now = 0
        for i in range(bounds[q], bounds[q + 1]):
            now = 1 - now
            for j in range(MAX_STEP):
                costs[j], totals[now, j], tags[now, j] = (
                    memory[i, 0, j],
                    memory[i, 1, j],
                    origins[i, j],
                )
            for j in range(width):
                costs[j + MAX_STEP] = ceiling[j] - cosines[i, j]
            if i == bounds[q]:
                for j in range(width):
                    totals[now, j + MAX_STEP], tags[now, j + MAX_STEP] = (
                        costs[j + MAX_STEP],
                        first + j,
                    )
            else:
                _next_row(costs, totals[1 - now], tags[1 - now], totals[now], tags[now])
            for j in range(MAX_STEP):
                memory[i, 0, j], memory[i, 1, j] = costs[width + j], totals[now, width + j]
                origins[i, j] = tags[now, width + j]
        scale = np.float32(1 / (bounds[q + 1] - bounds[q]))
        for j in range(width):
            starts[q, j] = tags[now, j + MAX_STEP]
            pace = min(np.float32(first + j + 1 - starts[q, j]) * scale, np.float32(MAX_STEP))
            drawl = max(pace - SLOW, np.float32(0))
            distances[q, j] = totals[now, j + MAX_STEP] * scale - REFUND * drawl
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
        _next_row(costs, above, columns, row, came_from[i])
        above, row = row, above
    path = np.empty(height, np.int32)
    path[-1] = above.argmin() - MAX_STEP
    for i in range(height - 1, 0, -1):
        path[i - 1] = came_from[i, path[i] + MAX_STEP]
    return path
