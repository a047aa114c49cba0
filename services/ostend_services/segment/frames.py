"""Speech as a sequence of embeddings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FRAME_SECONDS = 0.02

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]


@dataclass(frozen=True)
class Frames:
    model_id: str
    embeddings: Floats
    """(frame, dimension)."""
    speech: Floats
    """(frame): the probability of speech."""

    def __len__(self) -> int:
        return len(self.speech)

    def window(self, start: int, end: int) -> "Frames":
        """Frames `start` to `end`, with blank frames for any that lie outside."""
        wanted = np.arange(start, end)
        inside = (wanted >= 0) & (wanted < len(self))
        wanted = wanted.clip(0, len(self) - 1)
        return Frames(
            self.model_id, self.embeddings[wanted] * inside[:, None], self.speech[wanted] * inside
        )


@dataclass(frozen=True)
class Segment:
    frames: Frames
    start: int
    end: int

    def window(self, context: int = 0) -> Frames:
        return self.frames.window(self.start - context, self.end + context)
