"""A sample of the training speech as a finished model hears it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ostend_services.phoneme.features import STRIDE
from ostend_services.phoneme.model import BACKGROUND_STEPS, Model
from ostend_services.phoneme.phones import SILENCE
from ostend_services.phoneme.recognizer import Recognizer
from ostend_services.phoneme.training.align import Aligned

STEPS = 30_000
"""Of 20 ms."""
_STEPS_A_RECORDING = 150


def write_background(corpus: Sequence[Aligned], folder: Path) -> None:
    """Up to 3 s from each recording. Longer ones are likelier, but no talker dominates."""
    model, rng, words = Model(folder), np.random.default_rng(0), defaultdict[str, int](int)
    for item in corpus:
        words[item.talker] += len(item.words)
    chances = np.array([len(item.words) * min(1, 2000 / words[item.talker]) for item in corpus])
    pieces, total = [], 0
    for n in rng.choice(len(corpus), len(corpus), replace=False, p=chances / chances.sum()):
        heard = Recognizer(model).finish((corpus[n].pcm / 32768).astype(np.float32))
        silence = heard.posteriors[::STRIDE, SILENCE][: len(heard.embeddings)]
        pieces.append(heard.embeddings[silence <= max(0.5, silence.min())][:_STEPS_A_RECORDING])
        if (total := total + len(pieces[-1])) >= STEPS:
            break
    steps = np.rint(np.concatenate(pieces)[:STEPS] * BACKGROUND_STEPS).astype(np.int8)
    np.savez_compressed(folder / "background.npz", embeddings=steps)
