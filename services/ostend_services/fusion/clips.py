"""Sound and mouths on one clock, and the stretches of them that are to be classified."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostend_services.fusion.mouth import Mouths
from ostend_services.media.audio import Samples

Flags = NDArray[np.bool_]
Floats = NDArray[np.floating]
Ints = NDArray[np.integer]

_USUAL_SECONDS = 0.4


@dataclass(frozen=True)
class Token:
    start: float
    """In seconds, like `end`."""
    end: float
    label: str = ""
    fold: str = ""
    snr_db: float | None = None
    """If the caller knows it."""
    audio: Floats | None = None
    """The caller's own features, like `video`."""
    video: Floats | None = None

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def around(self, offsets: Floats) -> NDArray[np.float64]:
        """Times about its middle. For a long token, such as a word, they are spread out to fit."""
        stretch = max(1, (self.end - self.start) / _USUAL_SECONDS)
        return np.asarray(self.middle + stretch * offsets, np.float64)


@dataclass(frozen=True)
class Clip:
    samples: Samples
    mouths: Mouths
    tokens: list[Token]
