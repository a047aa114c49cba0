"""Sound as power in 24 mel bands, and the two descriptions of a token that are made from it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ostend_services.fusion.clips import Floats, Token
from ostend_services.media.audio import RATE, Samples

BANDS = 24
FRAME_RATE = 100

_HOP, _WINDOW, _FRAMES_A_BLOCK = RATE // FRAME_RATE, 400, 1000
_TAPER = np.hanning(_WINDOW + 2)[1:-1].astype(np.float32)
_EDGES_HZ = 700 * np.expm1(np.linspace(0, np.log1p(8300 / 700), BANDS + 2))
_FILTERS = np.array(
    [
        np.interp(np.fft.rfftfreq(512, 1 / RATE), _EDGES_HZ[b : b + 3], [0, 1, 0])
        for b in range(BANDS)
    ]
).T.astype(np.float32) / np.float32(256 * (_TAPER**2).sum())
_SIDE = np.array([2, 4, 6, 8, 10, 13, 18, 25, 33, 42, 52]) / FRAME_RATE
_BINS = np.concatenate([-_SIDE[::-1], [0], _SIDE])


def cosines(count: int, size: int) -> Floats:
    """(count, size): the first rows of the orthonormal discrete cosine transform."""
    rows = np.cos(np.pi * np.outer(np.arange(count), np.arange(size) + 0.5) / size)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)


_CEPSTRA = cosines(13, BANDS)[1:].T


def powers_of(samples: Samples) -> Floats:
    """(10 ms frame, band). A frame's bands add up to about its mean square."""
    margin = (_WINDOW - _HOP) // 2
    frames = sliding_window_view(np.pad(samples, (margin, margin + _HOP)), _WINDOW)[::_HOP]
    powers = np.empty((len(samples) // _HOP, BANDS), np.float32)
    for first in range(0, len(powers), _FRAMES_A_BLOCK):
        block = frames[: len(powers)][first : first + _FRAMES_A_BLOCK]
        tapered = (block - block.mean(axis=1, keepdims=True)) * (512 * _TAPER)
        spectrum = np.fft.rfft(tapered, 512, norm="forward")  # Unscaled, numpy would use doubles.
        powers[first : first + len(block)] = (spectrum.real**2 + spectrum.imag**2) @ _FILTERS
    return powers


def relative_spectra(powers: Floats, token: Token, usual: Floats) -> Floats:
    """The default: each band's level against its `usual` one, finely near the token's middle."""
    edges = np.rint(token.around(_BINS) * FRAME_RATE).astype(int).clip(0, len(powers))
    sums = np.vstack([np.zeros(BANDS), powers[edges[0] : edges[-1]].cumsum(axis=0, dtype=float)])
    means = np.diff(sums[edges - edges[0]], axis=0) / np.diff(edges).clip(1)[:, None]
    return np.asarray(np.log(means / (usual + 1e-6 * usual.mean()) + 0.03).ravel())


def mfcc(powers: Floats, token: Token, usual: Floats) -> Floats:
    """The paper's 260: 12 cepstra, log energy and their derivatives, in ten frames 20 ms apart."""
    frames = round(token.middle * FRAME_RATE) + np.arange(-11, 12, 2)
    some = powers[frames.clip(0, len(powers) - 1)] + 1e-12
    static = np.column_stack([np.log(some) @ _CEPSTRA, np.log(some.sum(axis=1))])
    return np.hstack([static[1:-1], (static[2:] - static[:-2]) / 2]).ravel()
