"""A search as jobs for the cores, in recordings that are held whole or that pass by in windows."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ostend_services.runtime import calls, messages
from ostend_services.segment import search
from ostend_services.segment.frames import Floats, Frames, Ints

MAX_MATCHES = 5_000_000
WINDOW_FRAMES, _LEAST_MARGIN = 30_000, 500

Matches = tuple[Ints, Floats]
"""Rows of query, recording, start frame and end frame, and the distance of each."""


class Finder:
    def __init__(self, queries: Sequence[Floats], max_matches: int, max_distance: float) -> None:
        self._queries, self._limits = queries, (max_matches, max_distance)

    def in_whole(self, recordings: Sequence[Frames]) -> Matches:
        blocks = search.blocks(self._queries, recordings)
        matches, distances = joined(
            calls.compute(lambda b: search.search(b, *self._limits), blocks)
        )
        matches[:, 2:] = search.with_pauses(matches, recordings)
        return matches, distances

    def in_passing(self, pieces: Iterable[Frames], recording: int) -> Matches:
        """Each match is taken from the window in which it has a wide margin on both sides."""
        margin = max(_LEAST_MARGIN, 8 * max(map(len, self._queries)))

        def own(first: int, since: float, until: float, window: Frames) -> Matches:
            matches, distances = self.in_whole([window])
            matches += np.array([0, recording, first, first], np.int32)
            kept = (since <= matches[:, 2]) & (matches[:, 2] < until)
            return matches[kept], distances[kept]

        matches, distances = joined(own(*window) for window in _windows(pieces, margin))
        order = np.lexsort((distances, matches[:, 0]))
        ranks = np.arange(len(order)) - np.searchsorted(matches[order, 0], matches[order, 0])
        nearest = order[ranks < self._limits[0]]
        return matches[nearest], distances[nearest]


def joined(parts: Iterable[Matches]) -> Matches:
    found, count = [(np.zeros((0, 4), np.int32), np.zeros(0, np.float32))], 0
    for part in parts:
        found.append(part)
        messages.check_count(count := count + len(part[0]), MAX_MATCHES, "matches")
    matches, distances = map(np.concatenate, zip(*found, strict=True))
    return matches, distances


def _windows(pieces: Iterable[Frames], margin: int) -> Iterator[tuple[int, int, float, Frames]]:
    """Each with its first frame, and the frames between which its own matches start."""
    held: list[Frames] = []
    first = since = end = 0
    for piece in pieces:
        held.append(piece)
        if (end := end + len(piece)) - first >= WINDOW_FRAMES + 2 * margin:
            window = Frames.joined(held)
            yield first, since, end - margin, window
            held = [window.window(len(window) - 2 * margin, len(window))]
            first, since = end - 2 * margin, end - margin
    yield first, since, np.inf, Frames.joined(held)
