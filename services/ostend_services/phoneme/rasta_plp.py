"""The paper's front end: 12 RASTA-PLP cepstral coefficients, the first being the log gain."""

import functools

import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import compiled
from ostend_services.phoneme.spectrum import Matrix, warped_hz

WIDTH = 12
_BANDS = 21
_CENTRES_BARK = np.linspace(0, 6 * np.arcsinh(8000 / 600), _BANDS)
_HZ2 = (600 * np.sinh(_CENTRES_BARK / 6)) ** 2
_EQUAL_LOUDNESS = (_HZ2 / (_HZ2 + 1.6e5)) ** 2 * (_HZ2 + 1.44e6) / (_HZ2 + 9.61e6)

Doubles = NDArray[np.float64]


class RastaPlp:
    def __init__(self, earlier_power: float = 0.0) -> None:
        """`earlier_power` goes unused: the RASTA filter starts at rest on the first frame."""
        self._past: Doubles | None = None
        self._filtered = np.zeros(_BANDS)

    @staticmethod
    @functools.cache
    def filters(warp: float = 1.0) -> Matrix:
        """Critical-band masking curves, about a Bark apart."""
        offset = 6 * np.arcsinh(warped_hz(warp) / 600) - _CENTRES_BARK[:, None]
        log_gain = np.minimum(0, np.minimum(offset + 0.5, -2.5 * (offset - 0.5)))
        return np.asarray(np.where(log_gain > -2, 10**log_gain, 0), np.float32)

    def __call__(self, powers: Matrix) -> Matrix:
        logs = np.log(powers.astype(np.float64) + 1e-8)
        logs = np.concatenate([logs[[0] * 4] if self._past is None else self._past, logs])
        self._past = logs[-4:]
        loudness = (np.exp(rasta(logs, self._filtered)) * _EQUAL_LOUDNESS) ** 0.33
        loudness[:, 0], loudness[:, -1] = loudness[:, 1], loudness[:, -2]
        cepstra = all_pole_cepstra(np.fft.irfft(loudness)[:, :WIDTH].copy())
        return np.asarray(cepstra * np.arange(1, 2 * WIDTH, 2), np.float32)


@compiled
def rasta(logs: Doubles, last: Doubles) -> Doubles:
    """Band-pass each band's log power. `logs` starts four frames early; `last` is updated."""
    filtered = np.empty((len(logs) - 4, logs.shape[1]))
    for t in range(len(filtered)):
        for b in range(logs.shape[1]):
            slope = 0.2 * (logs[t + 4, b] - logs[t, b]) + 0.1 * (logs[t + 3, b] - logs[t + 1, b])
            filtered[t, b] = last[b] = 0.94 * last[b] + slope
    return filtered


@compiled
def all_pole_cepstra(autocorrelations: Doubles) -> Doubles:
    """Levinson's recursion, then the cepstrum of the all-pole model that it gives."""
    cepstra = np.zeros_like(autocorrelations)
    size = autocorrelations.shape[1]
    a, before = np.zeros(size), np.zeros(size)
    for t in range(len(cepstra)):
        r, c, error = autocorrelations[t], cepstra[t], autocorrelations[t, 0]
        for n in range(1, size):
            residual = r[n]
            for k in range(1, n):
                residual -= a[k] * r[n - k]
                before[k] = a[k]
            a[n] = residual / error
            for k in range(1, n):
                a[k] -= a[n] * before[n - k]
            error *= 1 - a[n] ** 2
        c[0] = np.log(error)
        for n in range(1, size):
            c[n] = a[n]
            for k in range(1, n):
                c[n] += k / n * c[k] * a[n - k]
    return cepstra
