"""The queries of a live stream, laid out so that many are warped at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.segment.frames import Floats, Ints

LANES = 32


@dataclass(frozen=True)
class Query:
    id: str
    embeddings: Floats
    max_distance: float


class Bank:
    """Queries of like length lie side by side in a band, as `dtw.sweep` takes them."""

    def __init__(self, queries: Sequence[Query], model_id: str = "") -> None:
        self.model_id = model_id
        self.queries = sorted(queries, key=lambda query: -len(query.embeddings))
        spare = (0, -len(queries) % LANES)
        lengths = np.array([len(query.embeddings) for query in self.queries], np.int32)
        self.lengths: Ints = np.pad(lengths, spare).reshape(-1, LANES)
        self.limits = np.pad(np.array([q.max_distance for q in self.queries], np.float32), spare)
        self._firsts = np.cumsum([0, *self.lengths[:, 0]])
        width = queries[0].embeddings.shape[1] if queries else 0
        self.rows = np.zeros((self._firsts[-1], width, LANES), np.float32)
        """(row, dimension, lane)."""
        self.promising = np.full((self._firsts[-1], LANES), -1, np.float32)
        """The total within which a query is matching so far, at each row that has enough to go."""
        for n, query in enumerate(self.queries):
            rows, lane = self.place(n)
            self.rows[rows, :, lane] = query.embeddings
            done = np.arange(1, len(query.embeddings) - 3)
            self.promising[rows, lane][: len(done)] = done * query.max_distance

    def place(self, n: int) -> tuple[slice, int]:
        """A query's rows and its lane."""
        band, lane = divmod(n, LANES)
        return slice(self._firsts[band], self._firsts[band] + self.lengths[band, lane]), lane
