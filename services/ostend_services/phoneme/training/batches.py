"""Rows of equal length for training: running speech, and words cut out to stand alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ostend_services.media.audio import Samples
from ostend_services.phoneme.features import FrontEnd
from ostend_services.phoneme.phones import SILENCE, STATES_PER_PHONE
from ostend_services.phoneme.spectrum import HOP, MARGIN, Matrix
from ostend_services.phoneme.training.align import UNKNOWN, Aligned
from ostend_services.phoneme.training.augment import Augmenter

_TALKER_CAP_FRAMES = 20 * 60 * 100
"""No talker weighs more than twenty minutes of speech."""
_PAUSE = SILENCE * STATES_PER_PHONE + 1

Labels = NDArray[np.int64]


class Batches:
    def __init__(
        self, front_end: FrontEnd, corpus: Sequence[Aligned], noises: Sequence[Samples], seed: int
    ) -> None:
        self.corpus = corpus
        self.rng = np.random.default_rng(seed)
        self._augment = Augmenter(front_end, [item.pcm for item in corpus], noises, self.rng)
        spoken = [int(np.diff(item.word_frames).sum()) for item in corpus]
        totals: Counter[str] = Counter()
        for item, frames in zip(corpus, spoken, strict=True):
            totals[item.talker] += frames
        shares = [min(1, _TALKER_CAP_FRAMES / totals[item.talker]) for item in corpus]
        self._cumulative = np.cumsum(np.multiply(spoken, shares))

    def draw(self, rows: int, frames: int) -> tuple[Matrix, Labels]:
        """Features (row, frame, band), and for each frame its state and the phones around it."""
        inputs, labels = zip(*(self._row(frames) for _ in range(rows)), strict=True)
        return np.stack(inputs), np.stack(labels)

    def render(self, sounds: Sequence[Samples], frames: int) -> Matrix:
        """Features of other speech, each row after a tenth of a second."""
        size = frames * HOP + 2 * MARGIN
        rows = (np.pad(sound, (10 * HOP, size))[:size] for sound in sounds)
        return np.stack([self._augment(row, HOP, frames) for row in rows])

    def _render(
        self, pieces: Sequence[tuple[Samples, Labels]], hop: int, frames: int, heard: int
    ) -> tuple[Matrix, Labels]:
        """Join and augment pieces of sound, each with one label a 10 ms frame."""
        sounds, labels = zip(*pieces, strict=True)
        samples = np.concatenate([np.zeros(MARGIN, np.float32), *sounds])
        inputs = self._augment(samples[: (frames - 1) * hop + HOP + 2 * MARGIN], hop, heard)
        return inputs, np.concatenate(labels)[(np.arange(frames) * hop + HOP // 2) // HOP]

    def _row(self, frames: int) -> tuple[Matrix, Labels]:
        rng = self.rng
        alone = rng.random() < 0.15
        tempo = rng.uniform(0.55, 1) if alone else np.exp(rng.triangular(-0.3, 0, 0.22))
        if alone and rng.random() < 0.35:  # A word may be drawled, or snapped.
            tempo = np.exp(rng.uniform(np.log(0.3), np.log(2.1)))
        hop = round(HOP * tempo)
        # A recording often opens on its background alone, before speech has set the level.
        pieces = [pause(int(rng.uniform(3, 13) ** 2))] if rng.random() < 0.25 else []
        missing = frames * hop // HOP + 3 - sum(len(labels) for _, labels in pieces)
        while missing > 0:
            item = self.corpus[
                np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])
            ]
            new = self._word(item) if alone else [self._passage(item, missing)]
            pieces += new
            missing -= sum(len(labels) for _, labels in new)
        # And it ends in digital silence, with which the recogniser draws out the last answers.
        heard = frames - int(rng.integers(14, 24)) if rng.random() < 0.3 else frames
        inputs, states = self._render(pieces, hop, frames, heard)
        states[heard:] = _PAUSE
        return inputs, np.stack([states, *neighbours(states)], axis=1)

    def _passage(self, item: Aligned, frames: int) -> tuple[Samples, Labels]:
        """Up to `frames` of the recording, from its start or from a word boundary."""
        first, last = item.word_frames[0, 0] - 40, item.word_frames[-1, 1] + 30
        starts = [max(0, first), *item.word_frames[item.word_frames[:, 0] < last - 150, 0]]
        start = starts[self.rng.integers(len(starts))]
        return cut(item, start, min(start + frames, last))

    def _word(self, item: Aligned) -> list[tuple[Samples, Labels]]:
        """A pause, then one word, a long one more often than a short one."""
        weights = np.diff(item.word_frames)[:, 0].astype(float) ** 2
        start, end = self.rng.choice(item.word_frames, p=weights / weights.sum())
        return [pause(int(self.rng.integers(3, 35))), cut(item, start, end)]


def cut(item: Aligned, start: int, end: int) -> tuple[Samples, Labels]:
    """Frames `start` to `end` at a common level, faded so that they join without a click."""
    end = min(end, len(item.states), len(item.pcm) // HOP)
    samples = item.pcm[start * HOP : end * HOP].astype(np.float32)
    samples *= 0.05 / (item.pcm[::37].std() + 1)
    fade = np.linspace(0, 1, 64, dtype=np.float32)
    samples[:64] *= fade
    samples[-64:] *= fade[::-1]
    return samples, item.states[start:end].astype(np.int64)


def pause(frames: int) -> tuple[Samples, Labels]:
    states = np.full(frames, _PAUSE)
    states[0], states[-1] = _PAUSE - 1, _PAUSE + 1
    return np.zeros(frames * HOP, np.float32), states


def neighbours(states: Labels) -> tuple[Labels, Labels]:
    """For each frame, the phone before and the phone after its own. Silence has none."""
    phones = states // STATES_PER_PHONE
    changes = np.diff(phones, prepend=-2) != 0
    run = np.cumsum(changes)
    sequence = np.concatenate([[UNKNOWN], phones[changes], [UNKNOWN]])
    spoken = phones > SILENCE
    return np.where(spoken, sequence[run - 1], UNKNOWN), np.where(
        spoken, sequence[run + 1], UNKNOWN
    )
