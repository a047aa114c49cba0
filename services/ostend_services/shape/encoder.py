"""One view of an object as two unit vectors: one for shape and one for colour."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ostend_services.shape import edges, outline
from ostend_services.shape.compare import half_products
from ostend_services.shape.figure import Figure, Floats
from ostend_services.shape.histogram import Doubles, soft_histogram

MODEL_ID = "outline-1"
"""Change it with any change to the vectors, so that stored ones are encoded again."""
BASIS = Path(__file__).with_name("basis.npy")
SAME_KIND_DISTANCE = 0.68
"""About one view in fifty is farther than this from all views of other things of its kind."""


@dataclass(frozen=True)
class View:
    shape: Floats
    colour: Floats


def encode(figure: Figure) -> View:
    z = outline.trace(figure.mask)
    patch = edges.cut_patch(figure, z)
    mean, whitening = _basis()
    (shape,) = half_products((histograms(z, patch) - mean)[None], whitening)
    return View(shape / np.linalg.norm(shape), root(colour_counts(patch.colours, patch.inside)))


def histograms(z: outline.Outline, patch: edges.Patch) -> Floats:
    soft = patch.inner / np.sqrt(np.abs(patch.inner) + np.float32(0.05))  # Shading counts too.
    weighted = [
        (1.0, outline.pair_histogram(z)),
        (2.0, outline.bend_spectra(z)),
        (2.0, edges.ring_harmonics(patch.outline, (0, 1, 2, 3, 4))),
        (0.1, edges.upright_histogram(patch.outline, 8, 2 * np.pi)),
        (1.0, edges.ring_harmonics(soft, (0, 2, 4)) + 0.05),
        (0.1, edges.upright_histogram(soft, 6, np.pi) + 0.05),
        (0.4, edges.texture_histogram(patch)),
        (0.2, edges.axial_histogram(patch, patch.outline, (4, 3, 8), 2 * np.pi)),
        (1.0, edges.axial_histogram(patch, soft, (3, 3, 6), np.pi) + 0.05),
        (0.1, edges.marking_histogram(patch) + 0.01),
    ]
    return root(np.concatenate([weight * _shares(counts) for weight, counts in weighted]))


@functools.cache
def _basis() -> tuple[Floats, np.ndarray]:
    """The mean histograms of synthetic shapes, and what evens out the ways in which they vary."""
    basis = np.load(BASIS)
    return basis[:, 0].astype(np.float32), basis[:, 1:].T.astype(np.float16, "C").view(np.uint16)


def colour_counts(pixels: np.ndarray, weights: np.ndarray) -> Doubles:
    """Pixels by illumination-normalised red and green, and coarsely by brightness."""
    colours = pixels + 8.0
    total = colours.sum(axis=1)
    red, green = ((colours[:, n] / total - 1 / 12) / 0.625 for n in (0, 1))
    return soft_histogram((red, green, total / 789), (6, 6, 3), weights=weights)


def _shares(counts: Doubles) -> Doubles:
    counts = counts.ravel() + 1e-9
    return counts / float(counts.sum())


def root(counts: Doubles) -> Floats:
    """On square roots, a dot product compares histograms much as chi-square does."""
    return np.sqrt(_shares(counts)).astype(np.float32)
