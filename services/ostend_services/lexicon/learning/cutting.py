"""Where a word begins and ends: the stretch on which its sayings agree."""

import itertools
from collections.abc import Sequence

import numpy as np

from ostend_services.lexicon.speech import FRAME_SECONDS, Average, Floats, Span, Speech

CONTEXT_SECONDS = 0.4
_SHORTEST_FRAMES, _CORE_FRAMES = 6, 9
_LEVEL = 0.3
"""How far agreement must be, from its height outside the word to its height at the core."""
_PHONE_LEVEL = 0.6
_VALLEY = 0.3
"""The shortfall of agreement, summed over frames, beyond which a word does not go on."""
_SNAP_SECONDS = 0.07


def parts(template: Speech) -> list[Span]:
    """The template, and stretches of it that may be the word without its neighbours."""
    edges = np.unique(np.linspace(0, template.frames, 7).round()).tolist()
    return [
        Span(template, first * FRAME_SECONDS, last * FRAME_SECONDS)
        for first, last in itertools.combinations(edges, 2)
        if last - first >= min(_CORE_FRAMES, template.frames)
    ]


def cut(members: Sequence[Span], aligned: Average) -> list[Span]:
    """The word in each member, the clearest first. `aligned` has CONTEXT_SECONDS on both sides."""
    nearest = np.array([*map(_nearest_bounds, members, aligned.seconds)])
    slips = np.abs(nearest - aligned.seconds[:, None])
    bounds = np.exp(-((slips / FRAME_SECONDS) ** 2)).mean(axis=0)
    first, last = agreed_stretch(aligned, bounds, _same_phone(members, aligned))
    ends = (slice(None), [0, 1], [first, last])
    edges = np.where(slips[ends] <= _SNAP_SECONDS, nearest[ends], aligned.seconds[:, [first, last]])
    seconds, inside = edges[:, 1] - edges[:, 0], aligned.agreement[:, first:last]
    lengths = np.log(seconds.clip(FRAME_SECONDS))
    clarity = inside.mean(axis=1) + (inside[:, :3].mean(axis=1) + inside[:, -3:].mean(axis=1)) / 2
    clarity -= 2 * slips[ends].clip(0, 0.1).sum(axis=1) + 0.5 * np.abs(lengths - np.median(lengths))
    return [
        Span(members[n].speech, *edges[n].tolist())
        for n in np.argsort(-clarity, kind="stable")
        if seconds[n] >= _SHORTEST_FRAMES * FRAME_SECONDS
    ]


def agreed_stretch(aligned: Average, bounds: Floats, same_phone: Floats) -> tuple[int, int]:
    """The frames round the core on which agreement stands out from its height elsewhere.

    Nearly all members must agree, so a neighbour that often follows is not swallowed. `bounds`
    are the shares of them in which a phone starts, and ends, at each frame's edge. Phones change
    more sharply at a word's ends than embeddings do, so they count too, where they are steady.
    """
    context, spoken = round(CONTEXT_SECONDS / FRAME_SECONDS), aligned.spoken > 0.5
    agreement = _running_mean(aligned.consensus, 3) * spoken
    core = _running_mean(agreement, _CORE_FRAMES)
    middle = context + int(core[context:-context].argmax())
    around, height = np.r_[:context, -context:0], max(0.05, float(core[middle]))
    others = agreement[around][spoken[around]]
    outside = min(float(np.median(others)), height / 2) if len(others) else 0.0
    steady = max(0.05, float(_running_mean(same_phone, _CORE_FRAMES)[middle]))
    weight = np.clip(2 * (steady - _PHONE_LEVEL), 0, 0.5)
    by_sound = (agreement - outside) / (height - outside) - _LEVEL
    by_phone = 1.5 * (same_phone / steady - _PHONE_LEVEL)
    totals = np.r_[0, np.cumsum((1 - weight) * by_sound + weight * by_phone)]
    before = _reach(-totals[middle::-1], bounds[0, middle::-1])
    return middle - before, middle + 1 + _reach(totals[middle + 1 :], bounds[1, middle + 1 :])


def _same_phone(members: Sequence[Span], aligned: Average) -> Floats:
    """(frame): the share of the members that have its commonest phone."""
    middles = (aligned.seconds[:, 1:] + aligned.seconds[:, :-1]) / 2
    votes = {"": np.zeros(middles.shape[1])}
    for member, times in zip(members, middles, strict=True):
        for phone, start, end in member.speech.phones:
            if start <= times[-1] and times[0] < end:
                votes[phone] = votes.get(phone, votes[""]) + ((start <= times) & (times < end))
    return np.asarray(np.max(list(votes.values()), axis=0) / len(members))


def _reach(totals: Floats, bounds: Floats) -> int:
    """How many frames out from the core the total is highest, short of the first valley."""
    beyond = np.maximum.accumulate(np.maximum.accumulate(totals) - totals > _VALLEY)
    return int(np.where(beyond, -np.inf, totals + 0.5 * bounds).argmax())


def _running_mean(values: Floats, size: int) -> Floats:
    return np.convolve(values, np.ones(size) / size, "same")


def _nearest_bounds(member: Span, seconds: Floats) -> Floats:
    """(2, time): the start of a phone that is nearest to each time, and the nearest end."""
    bounds = np.array([phone[1:] for phone in member.speech.phones] or [(np.inf, np.inf)]).T
    return np.take_along_axis(bounds, np.abs(bounds[:, :, None] - seconds).argmin(axis=1), axis=1)
