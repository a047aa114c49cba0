"""The built-in model's sound side: the phoneme service's posteriors, for the consonants."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ostend_services.fusion import streams
from ostend_services.fusion.bands import FRAME_RATE, powers_of
from ostend_services.fusion.clips import Clip, Floats
from ostend_services.fusion.table import ENGLISH

FILE = Path(__file__).with_name("builtin.onnx")
KINDS = ("phones", "near motion")
LABELS = list(ENGLISH.rows)


def hear(clip: Clip, posteriors: Floats, phones: Sequence[str]) -> list[streams.Versions]:
    """`posteriors` is (10 ms frame, phone). A token's edges count for less than its middle."""
    columns = [phones.index(label.upper()) for label in LABELS]
    nearby = streams.surroundings(powers_of(clip.samples))
    found: list[streams.Versions] = []
    for token in clip.tokens:
        found.append([])
        if streams.audible(clip, token):
            first = min(round(token.start * FRAME_RATE), len(posteriors) - 1)
            some = posteriors[first : max(first + 1, round(token.end * FRAME_RATE)), columns]
            taper = np.hanning(len(some) + 2)[1:-1]
            found[-1].append((np.log(taper @ some / taper.sum() + 1e-6), nearby(token)[1]))
    return found
