"""Three-dimensional histograms with soft bins."""

import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import compiled

Doubles = NDArray[np.float64]


def soft_histogram(
    places: tuple[np.ndarray, np.ndarray, np.ndarray],
    bins: tuple[int, int, int],
    circular: tuple[bool, bool, bool] = (False, False, False),
    weights: np.ndarray | None = None,
) -> Doubles:
    """Each sample lies at 0 to 1 on each axis, and is shared among its eight nearest bins."""
    points = np.array([place.ravel() for place in places], np.float64)
    weights = np.ones(points.shape[1]) if weights is None else weights.ravel().astype(np.float64)
    return _accumulate(points, weights, bins, circular)


@compiled
def _accumulate(
    points: Doubles, weights: Doubles, bins: tuple[int, int, int], circular: tuple[bool, bool, bool]
) -> Doubles:
    counts = np.zeros(bins)
    for n in range(len(weights)):
        if not weights[n]:
            continue
        i0, i1, x = _between(points[0, n], bins[0], circular[0])
        j0, j1, y = _between(points[1, n], bins[1], circular[1])
        k0, k1, z = _between(points[2, n], bins[2], circular[2])
        for i, share in ((i0, (1 - x) * weights[n]), (i1, x * weights[n])):
            counts[i, j0, k0] += share * (1 - y) * (1 - z)
            counts[i, j0, k1] += share * (1 - y) * z
            counts[i, j1, k0] += share * y * (1 - z)
            counts[i, j1, k1] += share * y * z
    return counts


@compiled
def _between(place: float, bins: int, circular: bool) -> tuple[int, int, float]:
    """The bins on either side, and how far towards the second."""
    at = (place - np.floor(place)) * bins if circular else min(max(place, 0.0), 1.0) * (bins - 1)
    low = min(int(at), bins - 1)
    return low, low + 1 if low + 1 < bins else 0, at - low
