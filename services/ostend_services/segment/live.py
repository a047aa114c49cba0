"""Search in a stream: the same warping as for a recording, a few frames at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ostend_services.segment import dtw
from ostend_services.segment.bank import LANES, Bank
from ostend_services.segment.frames import LONGEST_PAUSE, PAUSE_EDGE, Floats

_FEWEST, _MOST = 3, 10
"""Frames in one sweep."""
_WAIT, _LONGEST_WAIT = 6, 100
_REMEMBERED = 8192
_CEILING = np.ones((_MOST + LONGEST_PAUSE) * LANES, np.float32)


@dataclass(frozen=True)
class Match:
    id: str
    start: int
    """In frames of the stream, like `end`."""
    end: int
    distance: float

    def overlaps(self, other: "Match") -> bool:
        return self.start < other.end and other.start < self.end


class Spotter:
    def __init__(self) -> None:
        self._bank, self._memory = Bank([]), dtw.fresh_memory(0, LANES)
        self._now = self._quiet = self._swept = 0
        self._times = np.zeros(_REMEMBERED, int)
        """Where in the stream the frames that were last swept lie."""
        self._spoken = False
        self._held: list[tuple[int, Floats]] = []
        """The frames of a pause that may yet prove short enough to be passed over."""
        self._ready: list[tuple[int, Floats]] = []
        self._pending: list[Match] = []
        self._given: dict[str, Match] = {}

    def look_for(self, new: Bank) -> None:
        """A query that it had already goes on from where it was."""
        old, memory = self._bank, dtw.fresh_memory(len(new.rows), LANES)
        before = {query.id: n for n, query in enumerate(old.queries)}
        for n, query in enumerate(new.queries if before else ()):
            m = before.get(query.id)
            if m is not None and np.array_equal(query.embeddings, old.queries[m].embeddings):
                (rows, lane), (old_rows, old_lane) = new.place(n), old.place(m)
                for part, old_part in zip(memory, self._memory, strict=True):
                    part[rows, ..., lane::LANES] = old_part[old_rows, ..., old_lane::LANES]
        self._bank, self._memory = new, memory
        ids = {query.id for query in new.queries}
        self._pending = [match for match in self._pending if match.id in ids]
        self._given = {name: match for name, match in self._given.items() if name in ids}

    def push(self, embeddings: Floats, speech: Floats) -> Iterator[list[Match]]:
        """Yield each group of overlapping matches as it settles."""
        for n, (embedding, spoken) in enumerate(zip(embeddings, speech > 0.5, strict=True), 1):
            self._take(embedding, spoken)
            enough = len(self._ready) >= (_FEWEST if n == len(speech) else _MOST)
            if enough or self._held or self._quiet == PAUSE_EDGE:
                self._sweep()
                yield from self._settled(finished=False)

    @property
    def settled(self) -> int:
        """Every match that ends before this frame has been given."""
        unswept = self._now - len(self._held) - len(self._ready)
        return min([unswept, *(match.end for match in self._pending)])

    def finish(self) -> Iterator[list[Match]]:
        self._ready += self._held
        self._sweep()
        return self._settled(finished=True)

    def _take(self, embedding: Floats, spoken: bool) -> None:
        """Pass over the same frames as `Frames.unpaused` does."""
        frame, self._quiet = (self._now, embedding), 0 if spoken else self._quiet + 1
        self._now, self._spoken = self._now + 1, self._spoken or spoken
        if self._spoken and PAUSE_EDGE < self._quiet <= LONGEST_PAUSE:
            self._held.append(frame)
        else:
            self._ready += [*(self._held[-PAUSE_EDGE:] if spoken else self._held), frame]
            self._held = []

    def _sweep(self) -> None:
        ready, self._ready = self._ready, []
        if not ready or not self._bank.queries:
            return
        first, frames = self._swept, np.array([frame for _, frame in ready])
        self._swept += len(ready)
        self._times[np.arange(first, self._swept) % _REMEMBERED] = [time for time, _ in ready]
        cosines = (frames @ self._bank.rows).reshape(len(self._bank.rows), -1)
        distances, starts = dtw.sweep(cosines, self._bank.lengths, _CEILING, first, *self._memory)
        for q in set((distances <= self._bank.limits[:, None]).nonzero()[0].tolist()):
            j = distances[q].argmin()
            start, last = self._times[np.array([starts[q, j], first + j]) % _REMEMBERED].tolist()
            found = Match(self._bank.queries[q].id, start, last + 1, max(0, float(distances[q, j])))
            if found.id in self._given and found.overlaps(self._given[found.id]):
                continue
            same = [
                match for match in self._pending if match.id == found.id and match.overlaps(found)
            ]
            if all(found.distance < match.distance for match in same):
                self._pending = [match for match in self._pending if match not in same] + [found]

    def _settled(self, finished: bool) -> Iterator[list[Match]]:
        self._pending.sort(key=lambda match: match.end)
        while self._pending:
            first = self._pending[0]
            group = [
                m for m in self._pending if 2 * (first.end - m.start) > first.end - first.start
            ]
            overdue = finished or self._now - first.end >= _LONGEST_WAIT
            if not overdue and (self._now - group[-1].end < _WAIT or self._outgrowing(group[-1])):
                return
            self._pending = [match for match in self._pending if match not in group]
            self._given |= {match.id: match for match in group}
            yield group

    def _outgrowing(self, match: Match) -> bool:
        """Whether a longer query has matched all the speech from this one's start until now."""
        if self._quiet >= _WAIT:
            return False
        totals, origins = self._memory[0][:, 1, -LANES:], self._memory[1][:, -LANES:]
        starts = origins[totals <= self._bank.promising]
        return bool((self._times[starts % _REMEMBERED] <= match.start + 2).any())
