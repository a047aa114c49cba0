"""Makes learning incremental: a comparison that the last pass made is not made again.

The learner's choices depend only on the lesson, and one more event changes few of them. So it can
run from the start each time, and give the very words that it would give with no memory.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from ostend_services.lexicon.speech import Acoustics, Average, Floats, Ints, Span, Speech

Value = TypeVar("Value")


class _Memory(Generic[Value]):
    """Holds what this pass has used, and what the last one did."""

    def __init__(self) -> None:
        self._now: dict[Hashable, Value] = {}
        self._last: dict[Hashable, Value] = {}

    def turn(self) -> None:
        self._last, self._now = self._now, {}

    def each(
        self, keys: Sequence[Hashable], make: Callable[[list[Any]], Sequence[Value]]
    ) -> list[Value]:
        new = [k for k in dict.fromkeys(keys) if k not in self._now and k not in self._last]
        self._now |= zip(new, make(new) if new else (), strict=True)
        self._now |= {key: self._last[key] for key in keys if key not in self._now}
        return [self._now[key] for key in keys]


class Remembering:
    """Searches and recurrences must be in the utterances that `begin` was given. A search of only
    a few of them is not remembered.
    """

    def __init__(self, acoustics: Acoustics) -> None:
        self._acoustics = acoustics
        self.several, self.background = acoustics.several, acoustics.background
        self._utterances: tuple[Speech, ...] = ()
        self._searches: _Memory[list[Any]] = _Memory()
        """For each query: the utterances that it was last searched for in, and what was found."""
        self._stretches: _Memory[Floats] = _Memory()
        self._averages: _Memory[Average] = _Memory()

    def begin(self, utterances: Sequence[Speech]) -> None:
        self._utterances = tuple(utterances)
        for memory in (self._searches, self._stretches, self._averages):
            memory.turn()

    def nearest(
        self, queries: Sequence[Span], recordings: Sequence[Speech]
    ) -> tuple[Floats, Floats]:
        if len(recordings) < len(self._utterances):
            return self._acoustics.nearest(queries, recordings)
        entries = self._searches.each(queries, lambda new: [[(), np.zeros((0, 3))] for _ in new])
        outdated: dict[int, dict[Span, list[Any]]] = {}
        for query, entry in zip(queries, entries, strict=True):
            if entry[0] is not self._utterances:
                outdated.setdefault(id(entry[0]), {})[query] = entry
        for some in outdated.values():
            self._extend(some)
        found = np.array([entry[1] for entry in entries]).reshape(len(queries), len(recordings), 3)
        return found[..., 0], found[..., 1:]

    def recurrences(self, recordings: Sequence[Speech], pairs: Ints) -> tuple[Ints, Floats, Floats]:
        def find(new: list[tuple[Speech, Speech]]) -> list[Floats]:
            places: dict[Speech, int] = {}
            rows = np.array([[places.setdefault(s, len(places)) for s in pair] for pair in new])
            pair, seconds, scores = self._acoustics.recurrences(list(places), rows)
            ends = np.searchsorted(pair, np.arange(len(new) + 1)).tolist()
            table = np.column_stack([seconds, scores])
            return [table[ends[n] : ends[n + 1]] for n in range(len(new))]

        found = self._stretches.each(
            [(recordings[a], recordings[b]) for a, b in pairs.tolist()], find
        )
        table = np.concatenate([np.zeros((0, 5), np.float32), *found])
        return np.repeat(np.arange(len(found)), list(map(len, found))), table[:, :4], table[:, 4]

    def average(
        self,
        groups: Sequence[Sequence[Span]],
        context: float = 0,
        rivals: Sequence[Sequence[Span]] = (),
        exacting: bool = False,
    ) -> list[Average]:
        keys = [
            (tuple(group), tuple(others), context, exacting)
            for group, others in zip(groups, rivals or [()] * len(groups), strict=True)
        ]
        return self._averages.each(
            keys,
            lambda new: self._acoustics.average(
                [k[0] for k in new], context, [k[1] for k in new], exacting
            ),
        )

    def _extend(self, entries: dict[Span, list[Any]]) -> None:
        """Search the utterances that these queries, which have met the same ones, have not met."""
        met = {speech: n for n, speech in enumerate(next(iter(entries.values()))[0])}
        new = [speech for speech in self._utterances if speech not in met]
        distances, seconds = self._acoustics.nearest(list(entries), new)
        met |= {speech: n for n, speech in enumerate(new, len(met))}
        order = np.array([met[speech] for speech in self._utterances])
        for entry, found in zip(entries.values(), np.dstack([distances, seconds]), strict=True):
            entry[:] = self._utterances, np.concatenate([entry[1], found], dtype="f")[order]
