"""Speech as a sequence of embeddings."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostend_services.compiled import compiled

FRAME_SECONDS = 0.02
PAUSE_EDGE, LONGEST_PAUSE = 2, 50
"""In frames."""

Floats = NDArray[np.float32]
Ints = NDArray[np.int32]


@dataclass(frozen=True)
class Detail:
    posteriors: Floats
    """(10 ms frame, phone)."""
    path: Ints
    """Rows of a phone, its first 10 ms frame and the one after its last."""
    stay: Floats


@dataclass(frozen=True)
class Frames:
    model_id: str
    embeddings: Floats
    """(frame, dimension)."""
    speech: Floats
    """(frame): the probability of speech."""
    detail: Detail | None = None
    source: str = ""

    @staticmethod
    def joined(pieces: Sequence["Frames"]) -> "Frames":
        embeddings = np.concatenate([piece.embeddings for piece in pieces])
        return Frames(pieces[0].model_id, embeddings, np.concatenate([p.speech for p in pieces]))

    def __len__(self) -> int:
        return len(self.speech)

    @functools.cached_property
    def unpaused(self) -> Ints:
        """The frames that are left when each pause of up to a second is cut to its two edges."""
        return _unpaused(self.speech)

    def spoken(self) -> Floats:
        whole = len(self.unpaused) == len(self)
        return self.embeddings if whole else self.embeddings.take(self.unpaused, axis=0)

    def window(self, start: int, end: int) -> "Frames":
        """Frames `start` to `end`, with blank frames for any that lie outside."""
        if (start, end) == (0, len(self)):
            return self
        if start >= 0 and end <= len(self):
            return Frames(self.model_id, self.embeddings[start:end], self.speech[start:end])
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


@compiled
def _unpaused(speech: Floats) -> Ints:
    kept, count, last = np.empty(len(speech), np.int32), 0, -LONGEST_PAUSE - 2
    for n in range(len(speech)):
        if speech[n] > 0.5:
            if 2 * PAUSE_EDGE < n - last - 1 <= LONGEST_PAUSE:
                count -= n - last - 1 - 2 * PAUSE_EDGE
                for back in range(1, PAUSE_EDGE + 1):
                    kept[count - back] = n - back
            last = n
        kept[count], count = n, count + 1
    return kept[:count]
