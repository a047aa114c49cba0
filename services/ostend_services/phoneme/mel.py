"""The default front end: a log-mel spectrum relative to the recent peak level.

Nothing here looks ahead or depends on the recording's gain, so a stream and a file agree.
"""

import functools

import numpy as np

from ostend_services.media.audio import RATE
from ostend_services.phoneme.spectrum import BIN_HZ, Matrix, warped_hz

BANDS = 64
WIDTH = BANDS + 1
"""The bands, then how far the peak level has just risen."""

_PEAK_DECAY = 0.0115  # Natural log of power a frame: 5 dB a second.
_FLOOR = 1e-8


class Mel:
    """Divides by a peak level that follows a rise at once and falls slowly."""

    def __init__(self, earlier_power: float = 4e-18) -> None:
        self._frames = 0
        self._held = np.log(earlier_power)  # The log peak, with the decay since frame 0 added back.

    @staticmethod
    @functools.cache
    def filters(warp: float = 1.0) -> Matrix:
        """Triangles on the mel scale, with pre-emphasis."""
        low, high = np.log1p(np.array([60, 7600]) / 700)
        edges = 700 * np.expm1(np.linspace(low, high, BANDS + 2))
        triangles = [np.interp(warped_hz(warp), edges[b : b + 3], [0, 1, 0]) for b in range(BANDS)]
        emphasis = np.abs(1 - 0.9 * np.exp(-2j * np.pi * BIN_HZ / RATE)) ** 2
        return np.asarray(triangles * emphasis, np.float32)

    def __call__(self, powers: Matrix) -> Matrix:
        decay = _PEAK_DECAY * np.arange(self._frames, self._frames + len(powers))
        level = np.log(powers.sum(axis=1, dtype=np.float64) + 1e-17)
        held = np.maximum.accumulate(np.concatenate([[self._held], level + decay]))
        self._frames, self._held = self._frames + len(powers), held[-1]
        features = np.empty((len(powers), WIDTH), np.float32)
        gain = np.exp(decay - held[1:]).astype(np.float32)
        features[:, :BANDS] = (np.log(powers * gain[:, None] + _FLOOR) + 10) / 4
        features[:, BANDS] = np.minimum(held[1:] - held[:-1], 3)
        return features
