"""How noisy a recording is, and noise to train and test in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.fusion.bands import FRAME_RATE
from ostend_services.fusion.clips import Floats
from ostend_services.media.audio import RATE, Samples

SNR_RANGE_DB = (-15.0, 50.0)
_LONG, _SHORT = 21, 5
"""In frames."""


@dataclass(frozen=True)
class Levels:
    start: float
    """Seconds to the first sound of speech; `end` is its last."""
    end: float
    speech: float
    """Mean power between the two."""
    snr_db: float
    unsteady: float
    """0 for a hiss or hum, and 1 for noise that wavers as babble does."""


def measure(powers: Floats) -> Levels:
    """Noise is what lies before and after the speech or, if it never stops, in its dips."""
    total = powers.sum(axis=1, dtype=float) + 1e-20
    recorded, late = np.flatnonzero(total > 1e-14), 0
    if len(recorded):  # Digital silence at either end is padding, which says nothing of the noise.
        total, late = total[recorded[0] : recorded[-1] + 1], int(recorded[0])
    long, short = _running_mean(total, _LONG), np.sort(_running_mean(total, _SHORT))
    dips, lower = short[len(short) // 20], short[len(short) // 4]
    unsteady = float(np.clip(np.log(lower / dips) / 0.35 - 0.3, 0, 1))
    floor = np.sort(long)[len(long) // 5]
    # The span is the run of frames that most stands out. A swell of noise elsewhere does not join.
    level = floor * (1.1 + 0.7 * unsteady) + 0.01 * (long.max() - floor)
    gains = np.concatenate([[0], np.log(long / level).clip(-0.05, 0.3).cumsum()])
    last = max(1, int((gains - np.minimum.accumulate(gains)).argmax()))
    first = int(gains[:last].argmin())
    outside = np.concatenate([total[:first], total[last:]])
    noise = min(dips * (1.2 + 2.6 * unsteady), 0.8 * total.mean())
    if len(outside) >= 2 * _LONG:
        noise = min(2 * noise, float(outside.mean()))
    loud = np.flatnonzero(total[first:last] >= min(level, total[first:last].max()))
    first, last = first + int(loud[0]), first + int(loud[-1]) + 1
    swell = 0.6 * unsteady * (len(outside) >= 2 * _LONG)  # The span was chosen for being loud.
    speech = max(float(total[first:last].mean()) - (1 + swell) * noise, (0.03 + swell / 3) * noise)
    snr_db = float(np.clip(10 * np.log10(speech / noise), *SNR_RANGE_DB))
    return Levels((late + first) / FRAME_RATE, (late + last) / FRAME_RATE, speech, snr_db, unsteady)


def _running_mean(values: Floats, size: int) -> Floats:
    return np.convolve(np.pad(values, size // 2, "symmetric"), np.ones(size) / size, "valid")


def mixed(
    samples: Samples, speech_power: float, noise: Samples, snr_db: float, rng: np.random.Generator
) -> Samples:
    stretch = noise.take(rng.integers(len(noise)) + np.arange(len(samples)), mode="wrap")
    gain = np.sqrt(speech_power * 10 ** (-snr_db / 10) / (stretch.var() + 1e-20))
    return samples + np.float32(gain) * stretch


def backgrounds(speech: Sequence[Samples], rng: np.random.Generator) -> list[Samples]:
    """Noise of many colours, and babble made from the speech at other pitches and tones."""
    size, made = 1 << 17, []
    hz = np.fft.rfftfreq(size, 1 / RATE)
    place = np.pi * np.log1p(hz / 700) / np.log1p(hz[-1] / 700)
    ripples = np.cos(np.outer(np.arange(1, 7), place))
    for n in range(32):
        if n % 8 < 5:
            spectrum = np.fft.rfft(
                sum(_voice(speech, size, rng) for _ in range(rng.integers(3, 10)))
            )
        else:
            slope = max(0, rng.uniform(-0.4, 1))
            spectrum = np.fft.rfft(rng.standard_normal(size)) / (hz + 100) ** slope
        tone = 10 ** (rng.uniform(0, 3) * rng.standard_normal(6) @ ripples / 20)
        made.append(np.fft.irfft(spectrum * tone).astype(np.float32))
    return made


def _voice(speech: Sequence[Samples], size: int, rng: np.random.Generator) -> Floats:
    said = np.concatenate([speech[n][: 4 * RATE] for n in rng.integers(len(speech), size=8)])
    places = (rng.integers(len(said)) + np.arange(size) * rng.uniform(0.75, 1.6)) % len(said)
    return np.asarray(np.interp(places, np.arange(len(said)), said) / (said.std() + 1e-9))
