"""Where a word begins and ends: the stretch on which its sayings agree."""

from collections.abc import Sequence

import numpy as np

from ostend_services.lexicon.speech import FRAME_SECONDS, Average, Floats, Span

CONTEXT_SECONDS = 0.4
_SHORTEST_FRAMES = 6
_SNAP_SECONDS = 0.07


def cut(members: Sequence[Span], aligned: Average) -> list[Span]:
    """The word in each member, the clearest first. `aligned` has CONTEXT_SECONDS on both sides."""
    first, last = agreed_stretch(aligned)
    ranked: list[tuple[float, int, Span]] = []
    for member, seconds, agreement in zip(members, aligned.seconds, aligned.agreement, strict=True):
        edges = seconds[[first, last]]
        start, end = snapped = _snapped(member, edges)
        if end - start >= _SHORTEST_FRAMES * FRAME_SECONDS:
            clarity = agreement[first:last].mean() - 2 * np.abs(snapped - edges).sum()
            ranked.append((-clarity, len(ranked), Span(member.speech, float(start), float(end))))
    return [span for *_, span in sorted(ranked)]


def agreed_stretch(aligned: Average) -> tuple[int, int]:
    """The frames round the middle on which agreement is nearer its height there than elsewhere.

    The lower quartile speaks for the members, so a neighbour that often follows is not swallowed.
    """
    context = round(CONTEXT_SECONDS / FRAME_SECONDS)
    agreement = np.quantile(aligned.agreement, 0.3, axis=0) * (aligned.spoken > 0.5)
    inside = float(np.median(agreement[context:-context]))
    outside = float(np.quantile(np.r_[agreement[:context], agreement[-context:]], 0.3))
    gain = agreement - (inside + outside) / 2
    smooth = np.convolve(gain, np.ones(_SHORTEST_FRAMES), "same")
    middle = context + int(smooth[context:-context].argmax())
    totals = np.concatenate([[0], gain.cumsum()])
    return int(totals[: middle + 1].argmin()), middle + 1 + int(totals[middle + 1 :].argmax())


def _snapped(member: Span, edges: Floats) -> Floats:
    """Each edge at the nearest phone boundary, if there is one close by."""
    if not member.speech.phones:
        return edges
    bounds = np.array([phone[1:] for phone in member.speech.phones])
    nearest = bounds[np.abs(bounds - edges).argmin(axis=0), [0, 1]]
    return np.where(np.abs(nearest - edges) <= _SNAP_SECONDS, nearest, edges)
