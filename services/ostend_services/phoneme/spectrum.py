"""Short-time spectra every 10 ms, which both front ends start from."""

import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import compiled
from ostend_services.media.audio import RATE, Samples

HOP = 160
WINDOW = 400
MARGIN = (WINDOW - HOP) // 2
"""Samples that a window reaches beyond each end of its frame."""
_POINTS = 512
BIN_HZ = np.fft.rfftfreq(_POINTS, 1 / RATE)
_TAPER = _POINTS * np.hanning(WINDOW + 2)[1:-1].astype(np.float32)
"""It makes up for the transform's scaling."""

Matrix = NDArray[np.float32]


def band_powers(samples: Samples, filters: Matrix, hop: int = HOP) -> Matrix:
    """(frame, band) powers through (band, bin) filters, for every whole window."""
    # Unless it is asked to scale, numpy transforms singles as doubles, four times slower.
    spectra = np.fft.rfft(_windows(samples, _TAPER, hop), norm="forward")
    return _filter(spectra, filters).T.copy()


def warped_hz(warp: float) -> NDArray[np.float64]:
    """Where each bin would lie if the vocal tract were `warp` times shorter."""
    return np.asarray(np.interp(BIN_HZ, [0, 4800, 8000], [0, 4800 * warp, 8000]))


@compiled
def _windows(samples: Samples, taper: Samples, hop: int) -> Matrix:
    """Each window less its mean, tapered, and padded for the transform."""
    padded = np.zeros(((len(samples) - WINDOW) // hop + 1, _POINTS), np.float32)
    for t in range(len(padded)):
        window, row = samples[t * hop : t * hop + WINDOW], padded[t]
        total = np.float32(0)
        for sample in window:  # numba's own sum would load scipy at every start.
            total += sample
        mean = total / np.float32(WINDOW)
        for n in range(WINDOW):
            row[n] = (window[n] - mean) * taper[n]
    return padded


@compiled
def _filter(spectrum: NDArray[np.complexfloating], filters: Matrix) -> Matrix:
    """Unlike a BLAS product, this rounds a frame the same way however many frames come with it."""
    frames, bins = spectrum.shape
    power = np.empty((bins, frames), np.float32)
    for t in range(frames):
        for k in range(bins):
            value = spectrum[t, k]
            power[k, t] = value.real * value.real + value.imag * value.imag
    bands = np.zeros((len(filters), frames), np.float32)
    for band in range(len(filters)):
        for k in range(bins):
            weight = filters[band, k]
            if weight > 0:
                for t in range(frames):
                    bands[band, t] += weight * power[k, t]
    return bands
