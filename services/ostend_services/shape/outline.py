"""Descriptions of an outline that position, size, rotation and mirroring do not change."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ostend_services.shape.figure import Mask
from ostend_services.shape.histogram import Doubles, soft_histogram

POINTS = 96
Outline = NDArray[np.complex128]

_FIRST, _SECOND = np.triu_indices(POINTS, 1)
_NEXT = (np.arange(POINTS) + 1) % POINTS
_ANGLES = 10
_UPPER = np.triu_indices(_ANGLES)
_REACHES = np.array([1, 2, 4, 7, 12, 18, 27])[:, None]
_HARMONICS = 16


def trace(mask: Mask) -> Outline:
    """Evenly spaced boundary points, as x + iy."""
    pixels = max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    z = pixels[:, 0, 0] + 1j * pixels[:, 0, 1]
    z = np.concatenate([z[-1:], z, z[:2]])
    z = (z[:-2] + 2 * z[1:-1] + z[2:]) / 4  # Smoothed, and closed by repeating the first point.
    along = np.concatenate([[0], np.abs(np.diff(z)).cumsum()])
    return np.asarray(np.interp(np.arange(POINTS) * along[-1] / POINTS, along, z), np.complex128)


def pair_histogram(z: Outline) -> Doubles:
    """Every pair of points, by its distance and each edge's angle to the line between them.

    The paper's histogram has only the difference of those two angles.
    """
    tangents = np.angle(z[_NEXT] - z[_NEXT - 2]) / (2 * np.pi)
    chords = (z[_SECOND] - z[_FIRST]).astype(np.complex64)
    lengths, directions = np.abs(chords), np.angle(chords) / (2 * np.pi)
    places = (
        (lengths / (2.3 * lengths.mean())) ** 0.6,
        tangents[_FIRST] - directions,
        tangents[_SECOND] - directions,
    )
    counts = soft_histogram(places, (6, _ANGLES, _ANGLES), (False, True, True))
    other_end = np.arange(_ANGLES) - _ANGLES // 2
    counts += counts[:, other_end][:, :, other_end]  # The same pairs, taken from the other end.
    counts += counts.transpose(0, 2, 1).copy()  # And in a mirror.
    return counts[:, _UPPER[0], _UPPER[1]]


def bend_spectra(z: Outline) -> Doubles:
    """How the outline's bulge and straightness, over several reaches, vary along it."""
    index = np.arange(POINTS)
    behind, ahead = z[index - _REACHES], z[(index + _REACHES) % POINTS]
    arcs = _REACHES * np.abs(z - z[_NEXT - 2]).mean()
    spans = np.abs(ahead - behind)
    bulges = ((z - behind) * (ahead - behind).conj()).imag / (spans + 1e-6)
    return np.abs(np.fft.rfft([bulges / arcs, spans / (2 * arcs)]))[..., :_HARMONICS]
