"""Distances between views and between sets of views, as matrix products."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import reordered
from ostend_services.shape.figure import Floats

_BLOCK_CELLS, _FEW_VIEWS = 1 << 20, 4
_VIEWS_A_MATCH, _MOST_MATCHES = 100, 4

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Sets:
    stored: NDArray[np.floating]
    """As they were sent, which is usually in half precision."""
    bounds: Ints
    """Set n is rows bounds[n] to bounds[n + 1]."""

    @functools.cached_property
    def views(self) -> Floats:
        return np.asarray(self.stored, np.float32)

    def __len__(self) -> int:
        return len(self.bounds) - 1


def blocks(queries: Sets, references: Sets) -> Iterator[range]:
    """Runs of queries that are small enough to compare at once."""
    views = max(64, _BLOCK_CELLS // max(1, len(references.stored)))
    firsts = np.unique(queries.bounds[:-1] // views, return_index=True)[1].tolist()
    return map(range, firsts, [*firsts[1:], len(queries)])


def set_distances(queries: Sets, some: range, references: Sets) -> Floats:
    """(query, reference): the mean over a query's views of its distance to the reference."""
    bounds = queries.bounds[some.start : some.stop + 1]
    views = queries.views[bounds[0] : bounds[-1]]
    if len(queries.stored) <= _FEW_VIEWS and references.stored.dtype == np.float16:
        cosines = half_products(views, references.stored.view(np.uint16))
    else:
        cosines = views @ references.views.T
    if len(references) < len(references.stored):
        cosines = _best_matches(cosines, references.bounds)
    if len(some) < len(cosines):
        cosines = np.add.reduceat(cosines, bounds[:-1] - bounds[0])
        cosines /= np.diff(bounds)[:, None]
    return np.asarray(np.maximum(0, 1 - cosines), np.float32)


@reordered
def half_products(views: Floats, halves: NDArray[np.uint16]) -> Floats:
    """`views @ halves.T`, for a few views. It is bound by memory, so reading half takes half.

    Values under 2^-14, which are subnormal in half precision, count as 0.
    """
    products = np.empty((len(views), len(halves)), np.float32)
    for r in range(len(halves)):
        for q in range(len(views)):
            total = np.float32(0)
            for n in range(halves.shape[1]):
                half = np.uint32(halves[r, n])
                bits = ((half & 0x8000) << 16) | (((half & 0x7FFF) << 13) + (112 << 23))
                total += views[q, n] * np.uint32(bits if half & 0x7C00 else 0).view(np.float32)
            products[q, r] = total
    return products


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
