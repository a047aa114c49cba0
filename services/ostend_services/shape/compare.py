"""Distances between views and between sets of views, as matrix products."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostend_services.shape.figure import Floats

_BLOCK_CELLS = 1 << 20
_VIEWS_A_MATCH, _MOST_MATCHES = 100, 4

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Sets:
    views: Floats
    bounds: Ints
    """Set n is rows bounds[n] to bounds[n + 1] of `views`."""

    def __len__(self) -> int:
        return len(self.bounds) - 1


def blocks(queries: Sets, references: Sets) -> Iterator[range]:
    """Runs of queries that are small enough to compare at once."""
    views = max(64, _BLOCK_CELLS // max(1, len(references.views)))
    firsts = np.unique(queries.bounds[:-1] // views, return_index=True)[1].tolist()
    return map(range, firsts, [*firsts[1:], len(queries)])


def set_distances(queries: Sets, some: range, references: Sets) -> Floats:
    """(query, reference): the mean over a query's views of its distance to the reference."""
    bounds = queries.bounds[some.start : some.stop + 1]
    cosines = queries.views[bounds[0] : bounds[-1]] @ references.views.T
    if len(references) < len(references.views):
        cosines = _best_matches(cosines, references.bounds)
    if len(some) < len(cosines):
        cosines = np.add.reduceat(cosines, bounds[:-1] - bounds[0]) / np.diff(bounds)[:, None]
    return np.asarray(np.maximum(0, 1 - cosines), np.float32)


def _best_matches(cosines: Floats, bounds: Ints) -> Floats:
    """Each set's best cosine. A large set holds flukes, so it gives the mean of its few best."""
    best = np.maximum.reduceat(cosines, bounds[:-1], axis=1)
    counts = np.minimum(_MOST_MATCHES, 1 + np.diff(bounds) // _VIEWS_A_MATCH)
    for n in np.flatnonzero(counts > 1):
        ranked = np.partition(cosines[:, bounds[n] : bounds[n + 1]], -counts[n], axis=1)
        best[:, n] = ranked[:, -counts[n] :].mean(axis=1)
    return best


def nearest(distances: Floats, count: int) -> tuple[Floats, Ints]:
    some = np.argpartition(distances, max(0, count - 1), axis=1)[:, :count]
    some.sort(axis=1)
    order = np.take_along_axis(distances, some, 1).argsort(axis=1, kind="stable")
    ranked = np.take_along_axis(some, order, 1)
    return np.take_along_axis(distances, ranked, 1), ranked
