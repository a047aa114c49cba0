"""Several sayings of one thing, warped onto one of them and averaged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.segment import dtw
from ostend_services.segment.frames import Floats, Frames, Ints, Segment

_LEAST_LENGTH = 0.3
_RIVALS_WEIGHT, _EXACTING_WEIGHT = 0.5, 0.7
_SHRINKAGE = 4
"""A spread is taken as this many parts even, to one part measured in each group."""
_PAIRED, _DISSENTING_PAIRS = 32, 0.3


@dataclass(frozen=True)
class Alignment:
    average: Frames
    edges: Ints
    """(member, frame + 1): where each of the template's frames begins in each member's speech."""
    agreement: Floats
    """(member, frame): the mean cosine with the other members."""
    consensus: Floats
    """(frame): the cosine that most pairs of members reach."""


def align(
    template: Segment,
    members: Sequence[Segment],
    context: int,
    rivals: Sequence[Segment] = (),
    exacting: bool = False,
) -> Alignment:
    """Warp twice: onto the template, and then onto the first average, which has fewer quirks."""
    target = template.window(context).embeddings
    slack = context + context // 4
    windows = [member.window(slack) for member in members]
    for _ in range(2):
        paths, warped = _warp(target, windows)
        target = warped.mean(axis=0)
    speech = np.mean([w.speech[path] for w, path in zip(windows, paths, strict=True)], axis=0)
    others = (warped.sum(axis=0) - warped) / (len(members) - 1) if len(members) > 1 else warped
    offsets = np.array([[member.start - slack] for member in members])
    edges = np.column_stack([paths[:, 0], paths + 1]) + offsets
    edges = edges.clip(0, [[len(member.frames)] for member in members]).astype(np.int32)
    target = _full_length(target)
    if rivals:
        _, alike = _warp(target, [rival.window(slack) for rival in rivals])
        target = target - (_EXACTING_WEIGHT if exacting else _RIVALS_WEIGHT) * alike.mean(axis=0)
        target = _full_length(_steadied(target, warped, alike) if exacting else target)
    average = Frames(template.frames.model_id, target, speech)
    return Alignment(average, edges, (warped * others).sum(axis=2), _consensus(warped))


def _steadied(target: Floats, *groups: Floats) -> Floats:
    """Fisher's discriminant: a direction in which sayings of one group differ counts for less."""
    spread = _SHRINKAGE * np.eye(target.shape[1])
    for warped in groups:
        deviations = (warped - warped.mean(axis=0)).reshape(-1, len(spread))
        scatter = deviations.T @ deviations
        spread += scatter / max(scatter.diagonal().mean(), 1e-9)
    return np.asarray(np.linalg.solve(spread, target.T).T * spread.diagonal().mean(), np.float32)


def _consensus(warped: Floats) -> Floats:
    """Unlike a mean, this is low where the members fall into two camps that each agree."""
    some = warped[:_PAIRED].transpose(1, 0, 2)
    first, second = np.triu_indices(some.shape[1], min(1, some.shape[1] - 1))
    cosines = np.sort((some @ some.transpose(0, 2, 1))[:, first, second], axis=1)
    return np.asarray(cosines[:, int(_DISSENTING_PAIRS * len(first))])


def _warp(target: Floats, windows: Sequence[Frames]) -> tuple[Ints, Floats]:
    paths = np.array([dtw.best_path(target @ window.embeddings.T) for window in windows])
    return paths, np.array([w.embeddings[path] for w, path in zip(windows, paths, strict=True)])


def _full_length(frames: Floats) -> Floats:
    """A mean of unlike vectors is short, which would put it far from everything."""
    return np.asarray(frames / np.linalg.norm(frames, axis=1, keepdims=True).clip(_LEAST_LENGTH))
