"""Labelled tokens as features, ready to train on."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend_services.errors import BadInput, OverLimit
from ostend_services.fusion import bands, noise, streams
from ostend_services.fusion.clips import Clip, Ints
from ostend_services.fusion.streams import Stream
from ostend_services.media.audio import RATE, Samples

MIN_TOKENS, MAX_LABELS = 4, 200
"""The first is for each label."""
_JITTER = RATE // 100

Mapper = Callable[[str, Callable[[Any], Any], Sequence[Any]], Iterator[Any]]
"""Maps a function over items in order, perhaps on many threads. It is told the stage's name."""


def serial(stage: str, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    return map(work, items)


@dataclass(frozen=True)
class Material:
    labels: list[str]
    truth: Ints
    audio: Stream
    video: Stream
    kinds: tuple[str, str]
    """Of the audio's features and the video's."""

    def __post_init__(self) -> None:
        for stream, what in ((self.audio, "sound"), (self.video, "a mouth in view")):
            counts = np.bincount(self.truth[stream.present], minlength=len(self.labels))
            if counts.min() < MIN_TOKENS:
                label, count = self.labels[counts.argmin()], counts.min()
                message = f"{label!r} has {count} tokens with {what}, and needs {MIN_TOKENS}"
                raise BadInput("TOO_FEW", message)

    def part(self, tokens: Ints) -> "Material":
        audio, video = self.audio.part(tokens), self.video.part(tokens)
        return Material(self.labels, self.truth[tokens], audio, video, self.kinds)


def labels_of(clips: Sequence[Clip]) -> tuple[list[str], Ints]:
    """The labels in order, and each token's place among them."""
    given = [token.label for clip in clips for token in clip.tokens]
    counts = Counter(given)
    if len(counts) < 2:
        raise BadInput("ONE_LABEL", "there must be two or more labels to tell apart")
    if len(counts) > MAX_LABELS:
        raise OverLimit("TOO_MANY", f"{len(counts)} labels are over the limit of {MAX_LABELS}")
    label, count = counts.most_common()[-1]
    if count < MIN_TOKENS:
        raise BadInput("TOO_FEW", f"{label!r} has {count} tokens, and needs {MIN_TOKENS} or more")
    places = {label: n for n, label in enumerate(sorted(counts))}
    return list(places), np.array([places[label] for label in given])


def kinds_of(clips: Sequence[Clip], audio: str, video: str) -> tuple[str, str]:
    """These, unless the caller brings features of their own."""
    tokens = [token for clip in clips for token in clip.tokens]
    return (
        streams.GIVEN if any(token.audio is not None for token in tokens) else audio,
        streams.GIVEN if any(token.video is not None for token in tokens) else video,
    )


def over(
    stage: str,
    clips: Sequence[Clip],
    work: Callable[[Clip, np.random.Generator], list[streams.Versions]],
    run: Mapper,
    seed: int = 0,
) -> Stream:
    found = run(
        stage, lambda n: work(clips[n], np.random.default_rng([seed, n])), range(len(clips))
    )
    return Stream.of([versions for some in found for versions in some])


def speech_power(clip: Clip) -> float:
    return noise.measure(bands.powers_of(clip.samples)).speech


def backgrounds(clips: Sequence[Clip]) -> list[Samples]:
    """Noise to train in. Its babble is the speech round the tokens."""
    rng = np.random.default_rng(0)
    heard = [(c, t) for c in clips for t in c.tokens if streams.audible(c, t)]
    speech = [
        clip.samples[max(0, round((token.start - 0.6) * RATE)) : round((token.end + 0.6) * RATE)]
        for clip, token in heard
    ]
    return noise.backgrounds(speech, rng) if speech else []


def noisy(
    clip: Clip, count: int, backgrounds: Sequence[Samples], rng: np.random.Generator
) -> Iterator[Samples]:
    """The clip's sound, and then `count - 1` versions from very noisy to nearly clean."""
    yield clip.samples
    power = speech_power(clip)
    for share in (np.arange(count - 1) + rng.random(count - 1)) / (count - 1):
        background = backgrounds[int(rng.integers(len(backgrounds)))]
        moved = np.roll(clip.samples, rng.integers(-_JITTER, _JITTER))
        yield noise.mixed(moved, power, background, -8 + 22 * share + 25 * share**5, rng)
