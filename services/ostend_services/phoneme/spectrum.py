"""Short-time spectra every 10 ms, which both front ends start from."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ostend_services.compiled import compiled
from ostend_services.media.audio import RATE, Samples

HOP = 160
WINDOW = 400
MARGIN = (WINDOW - HOP) // 2
"""Samples that a window reaches beyond each end of its frame."""
BIN_HZ = np.fft.rfftfreq(512, 1 / RATE)
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)

Matrix = NDArray[np.float32]


def band_powers(samples: Samples, filters: Matrix, hop: int = HOP) -> Matrix:
    """(frame, band) powers through (band, bin) filters, for every whole window."""
    frames = sliding_window_view(samples, WINDOW)[::hop]
    padded = np.zeros((len(frames), 512), np.float32)
    np.multiply(frames - frames.mean(axis=1, keepdims=True), _TAPER, out=padded[:, :WINDOW])
    return _filter(np.fft.rfft(padded), filters).T.copy()


def warped_hz(warp: float) -> NDArray[np.float64]:
    """Where each bin would lie if the vocal tract were `warp` times shorter."""
    return np.asarray(np.interp(BIN_HZ, [0, 4800, 8000], [0, 4800 * warp, 8000]))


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
