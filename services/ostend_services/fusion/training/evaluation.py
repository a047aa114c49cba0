"""The paper's table 2: cross-validated accuracy by system and level of noise."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from ostend_services.errors import BadInput, about
from ostend_services.fusion import noise, rules, streams
from ostend_services.fusion.clips import Clip, Flags, Floats, Ints
from ostend_services.fusion.decisions import Columns
from ostend_services.fusion.model import Model
from ostend_services.fusion.streams import Stream
from ostend_services.fusion.training import default, material, paper
from ostend_services.fusion.training.material import Mapper, Material, serial
from ostend_services.media.audio import Samples

SIGNIFICANCE = 0.05
_PAPER_STREAMS, _DEFAULT_STREAMS = ("audio-only", "video-only"), ("default-audio", "default-video")
_GROUPS = (rules.UNWEIGHTED, rules.WEIGHTED, (*_DEFAULT_STREAMS, rules.DEFAULT))


@dataclass(frozen=True)
class Plan:
    systems: Sequence[str]
    columns_for: Callable[[str], Columns]
    levels: Sequence[float]
    """SNRs in dB, with infinity for clean sound."""
    noise: Samples | None
    folds: int | None
    repeats: int


@dataclass(frozen=True)
class Accuracy:
    system: str
    snr_db: float | None
    mean: float
    deviation: float
    best: bool
    near_best: bool
    catastrophic: bool


def evaluate(clips: Sequence[Clip], plan: Plan, run: Mapper) -> list[Accuracy]:
    folds = _folds(clips, plan.folds)
    right: dict[str, Flags] = {}
    if others := [system for system in plan.systems if system != rules.DEFAULT]:
        systems = list(dict.fromkeys([*_PAPER_STREAMS, *others]))
        right |= _validate(clips, paper.gather(clips, run), systems, folds, plan, run)
    if rules.DEFAULT in plan.systems:
        right |= _validate(clips, default.gather(clips, run), [rules.DEFAULT], folds, plan, run)
    return list(summarise(right, plan.levels))


def summarise(right: dict[str, Flags], levels: Sequence[float]) -> Iterator[Accuracy]:
    """`right` is (level, run, token) for each system."""
    tokens = {system: flags.mean(axis=1) for system, flags in right.items()}
    for group in _GROUPS:
        systems = [system for system in group if system in right]
        alone = _DEFAULT_STREAMS if rules.DEFAULT in group else _PAPER_STREAMS
        for system in systems:
            for n, level in enumerate(levels):
                own, runs = tokens[system][n], right[system][n].mean(axis=1)
                best, stream = (
                    max((tokens[s][n] for s in some), key=np.sum) for some in (systems, alone)
                )
                yield Accuracy(
                    system,
                    level if np.isfinite(level) else None,
                    float(runs.mean()),
                    float(runs.std(ddof=len(runs) > 1)),
                    bool(own.sum() > best.sum() - 1e-6),
                    not _below(own, best),
                    system not in alone and _below(own, stream),
                )


def _below(a: Floats, b: Floats) -> bool:
    gaps = b - a
    critical = stats.t.isf(SIGNIFICANCE / 2, len(gaps) - 1)
    return bool(gaps.mean() > critical * gaps.std(ddof=1) / np.sqrt(len(gaps)))


def _folds(clips: Sequence[Clip], count: int | None) -> Ints:
    names = [token.fold for clip in clips for token in clip.tokens]
    if count is not None or not any(names):
        return default.deal(material.labels_of(clips)[1], count or 5, np.random.default_rng(0))
    if not all(names) or len(set(names)) < 2:
        raise BadInput("BAD_FOLDS", "give every token one of two or more folds, or give none")
    return np.unique(names, return_inverse=True)[1]


def _validate(
    clips: Sequence[Clip], given: Material, systems: list[str], folds: Ints, plan: Plan, run: Mapper
) -> dict[str, Flags]:
    columns, own = plan.columns_for(systems[0]), systems == [rules.DEFAULT]
    shape = (len(plan.levels), plan.repeats, len(folds))
    right: dict[str, Flags] = defaultdict(lambda: np.zeros(shape, bool))
    for repeat in range(plan.repeats):
        sounds = [
            _heard(clips, given.kinds[0], level, plan, not own, run, repeat)
            for level in plan.levels
        ]

        def fold(
            number: int, seed: int = repeat, sounds: list[Stream] = sounds
        ) -> dict[str, Floats]:
            with about("with one fold held out"):
                rest = given.part(np.flatnonzero(folds != number))
            if own:
                model = Model(default.train(rest, columns, serial, seed))
            else:
                model = Model(paper.train(rest, columns, systems, serial, seed))
            held, found = np.flatnonzero(folds == number), defaultdict(list)
            for sound in sounds:
                for system in systems:
                    decided = model.decide(sound.part(held), given.video.part(held), system)
                    found[system].append(decided.fused)
                for name, alone in zip(
                    _DEFAULT_STREAMS * own, decided.alone.swapaxes(0, 1), strict=False
                ):
                    found[name].append(alone)
            return {
                name: np.argmax(some, axis=2) == given.truth[held] for name, some in found.items()
            }

        numbers = range(int(folds.max()) + 1)
        stage = f"{'the default' if own else 'the paper'}, run {repeat + 1} of {plan.repeats}"
        for number, found in zip(numbers, run(stage, fold, numbers), strict=True):
            for name, flags in found.items():
                right[name][:, repeat, folds == number] = flags
    return dict(right)


def _heard(
    clips: Sequence[Clip], kind: str, level: float, plan: Plan, told: bool, run: Mapper, seed: int
) -> Stream:
    def hear(clip: Clip, rng: np.random.Generator) -> list[streams.Versions]:
        def sounds() -> Iterator[Samples]:
            white = plan.noise is None
            source = rng.standard_normal(len(clip.samples), np.float32) if white else plan.noise
            assert source is not None
            yield noise.mixed(clip.samples, material.speech_power(clip), source, level, rng)

        if told and kind != streams.GIVEN:
            tokens = [dataclasses.replace(t, snr_db=min(level, 100)) for t in clip.tokens]
            clip = dataclasses.replace(clip, tokens=tokens)
        return streams.hear(clip, kind, sounds())

    return material.over("adding noise", clips, hear, run, 1 + seed)
