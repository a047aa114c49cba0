"""One view of an object as two unit vectors: one for shape and one for colour."""

from dataclasses import dataclass

import numpy as np

from ostend_services.shape import edges, outline
from ostend_services.shape.figure import Figure, Floats
from ostend_services.shape.histogram import Doubles, soft_histogram

MODEL_ID = "outline-1"
"""Change it with any change to the vectors, so that stored ones are encoded again."""
SAME_KIND_DISTANCE = 0.045
"""About one view in a hundred is farther than this from all views of other things of its kind."""


@dataclass(frozen=True)
class View:
    shape: Floats
    colour: Floats


def encode(figure: Figure) -> View:
    z = outline.trace(figure.mask)
    patch = edges.cut_patch(figure, z)
    soft = patch.inner / np.sqrt(np.abs(patch.inner) + np.float32(0.05))  # Shading counts too.
    weighted = [
        (1.0, outline.pair_histogram(z)),
        (2.0, outline.bend_spectra(z)),
        (2.0, edges.ring_harmonics(patch.outline, (0, 1, 2, 3, 4))),
        (0.1, edges.upright_histogram(patch.outline, 8, 2 * np.pi)),
        (1.0, edges.ring_harmonics(soft, (0, 2, 4)) + 0.05),
        (0.1, edges.upright_histogram(soft, 6, np.pi) + 0.05),
        (0.4, edges.texture_histogram(patch)),
    ]
    shape = np.concatenate([weight * _shares(counts) for weight, counts in weighted])
    return View(_root(shape), _root(colour_histogram(patch)))


def colour_histogram(patch: edges.Patch) -> Doubles:
    """The object's pixels by illumination-normalised red and green, and coarsely by brightness."""
    colours = patch.colours + 8.0
    total = colours.sum(axis=1)
    red, green = ((colours[:, n] / total - 1 / 12) / 0.625 for n in (0, 1))
    return soft_histogram((red, green, total / 789), (6, 6, 3), weights=patch.inside)


def _shares(counts: Doubles) -> Doubles:
    counts = counts.ravel() + 1e-9
    return counts / float(counts.sum())


def _root(counts: Doubles) -> Floats:
    """On square roots, a dot product compares histograms much as chi-square does."""
    return np.sqrt(_shares(counts)).astype(np.float32)
