"""Samples to the net's input, through either front end."""

from collections.abc import Iterable

import numpy as np

from ostend_services.media.audio import Samples, join
from ostend_services.phoneme.mel import Mel
from ostend_services.phoneme.rasta_plp import RastaPlp
from ostend_services.phoneme.spectrum import HOP, MARGIN, Matrix, band_powers

STRIDE = 2
"""10 ms frames in one step of a net, and in one embedding."""

FrontEnd = type[Mel] | type[RastaPlp]
FRONT_ENDS: dict[str, FrontEnd] = {"mel": Mel, "rasta-plp": RastaPlp}


class FeatureStream:
    """Gives the same frames however the samples are cut into pieces."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._pending = np.zeros(MARGIN, np.float32)
        self._front_end = front_end()

    def push(self, samples: Samples) -> Matrix | None:
        """The whole steps' worth of frames that are now complete, if any."""
        self._pending = np.concatenate([self._pending, samples])
        count = (len(self._pending) - 2 * MARGIN) // (HOP * STRIDE) * STRIDE
        if count <= 0:
            return None
        powers = band_powers(self._pending[: count * HOP + 2 * MARGIN], self._front_end.filters())
        self._pending = self._pending[count * HOP :]
        return self._front_end(powers)


def spectrogram(blocks: Iterable[Samples]) -> Matrix:
    """Mel-band powers in dB, a row for each frame that a recognition has."""
    samples = np.pad(join(blocks), (MARGIN, MARGIN + HOP))
    starts = range(0, len(samples) - 2 * MARGIN - HOP + 1, 1000 * HOP)
    parts = [band_powers(samples[n : n + 1000 * HOP + 2 * MARGIN], Mel.filters()) for n in starts]
    return np.asarray(10 * np.log10(np.concatenate(parts)[:-1] + 1e-12), np.float32)
