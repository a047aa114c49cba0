"""One stream's features for many tokens, in several versions of the sound or picture."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.errors import BadInput
from ostend_services.fusion import bands, lips, noise
from ostend_services.fusion.clips import Clip, Flags, Floats, Ints, Token
from ostend_services.media.audio import RATE, Samples

GIVEN = "given"
"""The kind of features that a caller makes."""
NEARBY_SECONDS = 3
"""Level and noise are measured this far on each side of a token."""

_SOUNDS = {"spectra": bands.relative_spectra, "mfcc": bands.mfcc}
_SIGHTS = {
    "motion": (lips.WIDE, lips.motion),
    "near motion": (lips.NEAR, lips.motion),
    "measures": (lips.PAPER, lips.measures),
}

Versions = list[tuple[Floats, Floats]]
"""A token's features and signs in each version. Empty if the stream is missing there."""


@dataclass(frozen=True)
class Stream:
    features: Floats
    """(version, token, feature), and zero where the stream is missing."""
    signs: Floats
    """(version, token, sign) of its quality: SNR in dB and unsteadiness, or the mouth's look."""
    present: Flags

    @staticmethod
    def of(tokens: Sequence[Versions]) -> "Stream":
        some = [versions for versions in tokens if versions]
        if len({len(versions[0][0]) for versions in some}) > 1:
            raise BadInput("BAD_TENSOR", "the tokens' features differ in length")
        features, signs = (
            np.zeros((len(some[0]), len(tokens), len(part)) if some else (1, len(tokens), 0), "f")
            for part in (some[0][0] if some else ((), ()))
        )
        for n, versions in enumerate(tokens):
            for version, found in enumerate(versions):
                features[version, n], signs[version, n] = found
        return Stream(features, signs, np.array([bool(versions) for versions in tokens], bool))

    def part(self, tokens: Ints) -> "Stream":
        return Stream(self.features[:, tokens], self.signs[:, tokens], self.present[tokens])


def hear(clip: Clip, kind: str, sounds: Iterable[Samples]) -> list[Versions]:
    """`sounds` are the versions of the clip's own."""
    if kind == GIVEN:
        return [
            [] if t.audio is None else [(t.audio, _signs(t, noise.SNR_RANGE_DB[1], 0))]
            for t in clip.tokens
        ]
    found: list[Versions] = [[] for _ in clip.tokens]
    heard = [n for n, token in enumerate(clip.tokens) if audible(clip, token)]
    for powers in map(bands.powers_of, sounds if heard else ()):
        nearby = surroundings(powers)
        for n in heard:
            usual, signs = nearby(clip.tokens[n])
            found[n].append((_SOUNDS[kind](powers, clip.tokens[n], usual).astype("f"), signs))
    return found


def audible(clip: Clip, token: Token) -> bool:
    """A track that has ended, or is all digital silence here, is a missing stream."""
    first, middle, last = (round(t * RATE) for t in (token.start, token.middle, token.end))
    some = clip.samples[first : max(last, first + 2)]
    return len(clip.samples) > max(middle, RATE // 50) and bool(np.ptp(some) > 0)


def see(
    clip: Clip, kind: str, harms: Sequence[float] = (), rng: np.random.Generator | None = None
) -> list[Versions]:
    """The mouth as it is, and then spoiled by each of the `harms`."""
    if kind == GIVEN:
        return [[] if t.video is None else [(t.video, np.zeros(0))] for t in clip.tokens]
    (offsets, describe), found = _SIGHTS[kind], []
    for token in clip.tokens:
        versions = []
        if clip.mouths.show(token.start, token.end):
            crops = clip.mouths.at(token.around(offsets))
            versions.append(describe(crops))
            for harm in harms:
                assert rng is not None
                versions.append(describe(lips.spoiled(crops, harm * rng.uniform(0.3, 1), rng)))
        found.append(versions)
    return found


def surroundings(powers: Floats) -> Callable[[Token], tuple[Floats, Floats]]:
    """Gives each band's usual power round a token, and the signs of noise there."""

    @functools.cache
    def measured(first: int, last: int) -> tuple[Floats, noise.Levels]:
        return powers[first:last].mean(axis=0) + 1e-20, noise.measure(powers[first:last])

    def nearby(token: Token) -> tuple[Floats, Floats]:
        first = max(0, int(token.start) + 1 - NEARBY_SECONDS) * bands.FRAME_RATE
        last = (int(token.end) + NEARBY_SECONDS) * bands.FRAME_RATE
        usual, levels = measured(first, min(last, len(powers)))
        return usual, _signs(token, levels.snr_db, levels.unsteady)

    return nearby


def _signs(token: Token, snr_db: float, unsteady: float) -> Floats:
    return np.array([snr_db if token.snr_db is None else token.snr_db, unsteady])
