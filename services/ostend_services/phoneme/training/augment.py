"""Makes one recording sound like another talker, room, microphone and background."""

from collections.abc import Sequence

import numpy as np

from ostend_services.media.audio import RATE, Samples
from ostend_services.phoneme import mel
from ostend_services.phoneme.features import FrontEnd
from ostend_services.phoneme.spectrum import BIN_HZ, HOP, MARGIN, Matrix, band_powers

_WARPS = np.geomspace(0.84, 1.22, 25).tolist()


class Augmenter:
    def __init__(
        self,
        front_end: FrontEnd,
        speech: Sequence[np.ndarray],
        noises: Sequence[Samples],
        rng: np.random.Generator,
    ) -> None:
        self._front_end = front_end
        self._rng = rng
        self._backgrounds = [
            np.concatenate([self._babble(speech) for _ in range(30)]),
            np.concatenate([self._coloured_noise(slope) for slope in np.linspace(-0.2, 1.1, 12)]),
        ]
        if noises:
            self._backgrounds.append(np.concatenate([_unit(noise) for noise in noises]))
        self._rooms = [self._room() for _ in range(200)]

    def __call__(self, samples: Samples, hop: int, heard: int) -> Matrix:
        """Features, silent after frame `heard`. A `hop` over 10 ms makes the speech faster."""
        rng = self._rng
        if rng.random() < 0.2:
            size = 1 << (len(samples) + RATE // 2).bit_length()
            room = np.fft.rfft(self._rooms[rng.integers(len(self._rooms))], size)
            echoed = np.fft.irfft(np.fft.rfft(samples, size) * room)
            samples = np.asarray(echoed[: len(samples)], np.float32)
        if rng.random() < 0.6:
            background = self._backgrounds[rng.integers(len(self._backgrounds))]
            snr_db = rng.uniform(4, 22) if rng.random() < 0.6 else rng.uniform(22, 50)
            gain = float(samples.std()) * 10 ** (-snr_db / 20)
            samples = samples + gain * self._stretch(background, len(samples))
        if rng.random() < 0.05:
            ceiling = float(np.abs(samples).max()) * rng.uniform(0.15, 0.7)
            samples = samples.clip(-ceiling, ceiling)
        if heard * hop + 2 * MARGIN < len(samples) - HOP:
            samples = np.where(np.arange(len(samples)) < heard * hop + MARGIN, samples, 0)
        filters = self._front_end.filters(_WARPS[round(rng.triangular(0, 11.2, 24))])
        powers = band_powers(samples, filters * self._microphone(), hop)
        earlier = (float(powers.sum(axis=1).max()) + 1e-17) * np.exp(rng.uniform(-2, 2))
        frames = (self._front_end(earlier) if rng.random() < 0.5 else self._front_end())(powers)
        return self._masked(frames) if self._front_end is mel.Mel else frames

    def _microphone(self) -> Samples:
        """A power response: smooth ripple, and at times a cut at either end."""
        rng, hz = self._rng, BIN_HZ
        place = np.pi * np.log1p(hz / 700) / np.log1p(8000 / 700)
        ripple_db = rng.normal(0, [4, 3, 2, 1.5, 1, 1]) @ np.cos(np.outer(np.arange(1, 7), place))
        response = 10 ** (ripple_db * rng.uniform(0, 1.3) / 10)
        if rng.random() < 0.2:
            response /= 1 + (rng.uniform(80, 400) / (hz + 1)) ** 4
        if rng.random() < 0.15:
            cut = rng.uniform(3400, 4000) if rng.random() < 0.6 else rng.uniform(4000, 7500)
            response /= 1 + (hz / cut) ** rng.uniform(20, 100)
        return np.asarray(np.maximum(response, 1e-12), np.float32)

    def _masked(self, frames: Matrix) -> Matrix:
        rng = self._rng
        for _ in range(rng.integers(3)):
            low = rng.integers(mel.BANDS)
            bands = frames[:, low : min(mel.BANDS, low + rng.integers(1, 10))]
            bands[:] = bands.mean()
        for _ in range(rng.integers(4)):
            start = rng.integers(len(frames))
            frames[start : start + rng.integers(1, 7)] = 0
        return frames

    def _stretch(self, sound: np.ndarray, length: int) -> Samples:
        start = self._rng.integers(max(1, len(sound) - length))
        return np.resize(sound[start : start + length], length).astype(np.float32)

    def _babble(self, speech: Sequence[np.ndarray]) -> Samples:
        talkers = self._rng.integers(len(speech), size=self._rng.integers(4, 12))
        return _unit(np.sum([_unit(self._stretch(speech[t], 8 * RATE)) for t in talkers], axis=0))

    def _coloured_noise(self, slope: float) -> Samples:
        spectrum = np.fft.rfft(self._rng.standard_normal(8 * RATE))
        return _unit(np.fft.irfft(spectrum / (np.fft.rfftfreq(8 * RATE, 1 / RATE) + 100) ** slope))

    def _room(self) -> Samples:
        """A direct sound, then a decaying tail."""
        rng, seconds = self._rng, np.arange(RATE // 2) / RATE
        tail = rng.standard_normal(len(seconds)) * 1000 ** (-seconds / rng.uniform(0.15, 0.8))
        tail[: rng.integers(30, 200)] = 0
        tail *= 10 ** (-rng.uniform(-3, 12) / 20) / np.linalg.norm(tail)
        tail[0] = 1
        return np.asarray(tail, np.float32)


def _unit(sound: np.ndarray) -> Samples:
    return np.asarray(sound / (sound.std() + 1e-9), np.float32)
