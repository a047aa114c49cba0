"""The paper's representation of a view, and its distances between views and between sets.

A view is kept as the square roots of its histogram, so that like every other it has a length of 1.
"""

import numpy as np

from ostend_services.compiled import compiled
from ostend_services.shape import outline
from ostend_services.shape.compare import Sets
from ostend_services.shape.encoder import View, root
from ostend_services.shape.figure import Figure, Floats
from ostend_services.shape.histogram import Doubles, soft_histogram

MODEL_ID = "paper-1"
BINS, COLOUR_BINS, BEST_MATCHES = 16, 8, 4
_FIRST, _SECOND = np.triu_indices(outline.POINTS, 1)


def encode(figure: Figure) -> View:
    return View(root(shape_histogram(outline.trace(figure.mask))), root(colour_histogram(figure)))


def shape_histogram(z: outline.Outline) -> Doubles:
    """Every pair of boundary points, by distance over the mean and the angle between edges."""
    edges, distances = np.roll(z, -1) - np.roll(z, 1), np.abs(z[_FIRST] - z[_SECOND])
    angles = np.abs(np.angle(edges[_FIRST] * edges[_SECOND].conj())) / np.pi
    return soft_histogram(
        (distances / (2.5 * distances.mean()), angles, 0 * angles), (BINS, BINS, 1)
    )


def colour_histogram(figure: Figure) -> Doubles:
    """The object's pixels by illumination-normalised red and green."""
    red, green, blue = figure.image[figure.mask > 0, :3].T + 1.0
    total = red + green + blue
    return soft_histogram((red / total, green / total, 0 * total), (COLOUR_BINS, COLOUR_BINS, 1))


@compiled
def chi_square(roots_x: Floats, roots_y: Floats) -> Floats:
    """(x, y): the sum of (x - y)^2 / (x + y), to which an empty cell adds nothing."""
    cells_y, found = (
        (roots_y * roots_y).T.copy(),
        np.zeros((len(roots_x), len(roots_y)), np.float32),
    )
    for i in range(len(roots_x)):
        for cell in range(roots_x.shape[1]):
            x, ys, row = roots_x[i, cell] ** 2, cells_y[cell], found[i]
            for j in range(len(ys)):
                row[j] += (x - ys[j]) ** 2 / (x + ys[j] + np.float32(1e-20))
    return found


def set_distances(queries: Sets, some: range, references: Sets) -> Floats:
    """(query, reference): the sum of the four best matches between their views."""
    bounds = queries.bounds[some.start : some.stop + 1]
    views = chi_square(queries.views[bounds[0] : bounds[-1]], references.views)
    return _best_sums(views, bounds - bounds[0], references.bounds)


@compiled
def _best_sums(views: Floats, rows: np.ndarray, columns: np.ndarray) -> Floats:
    """With fewer matches than are wanted, their sum is scaled up."""
    found = np.empty((len(rows) - 1, len(columns) - 1), np.float32)
    best = np.empty(BEST_MATCHES, np.float32)
    for q in range(len(rows) - 1):
        for r in range(len(columns) - 1):
            count, total = 0, 0.0
            for i in range(rows[q], rows[q + 1]):
                for j in range(columns[r], columns[r + 1]):
                    match = views[i, j]
                    for place in range(count):
                        best[place], match = min(best[place], match), max(best[place], match)
                    if count < BEST_MATCHES:
                        best[count], count = match, count + 1
            for place in range(count):
                total += best[place]
            found[q, r] = total * BEST_MATCHES / count
    return found
