"""Several sayings of one thing, warped onto one of them and averaged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.segment import dtw
from ostend_services.segment.frames import Floats, Frames, Ints, Segment


@dataclass(frozen=True)
class Alignment:
    average: Frames
    edges: Ints
    """(member, frame + 1): where each of the template's frames begins in each member's speech."""
    agreement: Floats
    """(member, frame): the mean cosine with the other members."""


def align(template: Segment, members: Sequence[Segment], context: int) -> Alignment:
    """Warp twice: onto the template, and then onto the first average, which has fewer quirks."""
    target = template.window(context).embeddings
    slack = context + context // 4
    windows = [member.window(slack) for member in members]
    for _ in range(2):
        paths = np.array([dtw.best_path(target @ window.embeddings.T) for window in windows])
        warped = np.array([w.embeddings[path] for w, path in zip(windows, paths, strict=True)])
        target = warped.mean(axis=0)
    speech = np.mean([w.speech[path] for w, path in zip(windows, paths, strict=True)], axis=0)
    others = (warped.sum(axis=0) - warped) / (len(members) - 1) if len(members) > 1 else warped
    offsets = np.array([[member.start - slack] for member in members])
    edges = np.column_stack([paths[:, 0], paths + 1]) + offsets
    edges = edges.clip(0, [[len(member.frames)] for member in members]).astype(np.int32)
    average = Frames(template.frames.model_id, target, speech)
    return Alignment(average, edges, (warped * others).sum(axis=2))
