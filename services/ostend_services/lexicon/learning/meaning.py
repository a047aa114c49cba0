"""Which of the things shown a word names, and how close a sound must be to count as the word."""

import numpy as np

from ostend_services.lexicon.learning.information import MAX_RADIUS
from ostend_services.lexicon.speech import Flags, Floats, Ints

_PRIOR_INSIDE, _PRIOR_OUTSIDE = 0.5, 0.01
_ALLOWANCE, _FARTHEST = 0.105, 0.85
"""New sayings lie about this much beyond a word's examples. A radius goes only a quarter of the way
on to the near misses, as rarer ones come nearer, and never over this share of the whole way."""


def named_scenes(scenes: Ints, heard: Flags, inside: Flags) -> Flags:
    """The scenes that the word was said for. `inside` marks those within its visual radius.

    A ball round one scene takes in look-alikes and misses odd members of a kind, so each scene's
    own record counts too: how often the word was said while it was shown.
    """
    events = np.bincount(scenes, minlength=len(inside))
    hits = np.bincount(scenes, heard, len(inside))
    prior = np.where(inside, _PRIOR_INSIDE, _PRIOR_OUTSIDE)
    named = inside & (hits > 0)
    for _ in range(3):
        often, seldom = ((hits[s].sum() + 0.5) / (events[s].sum() + 1) for s in (inside, ~inside))
        odds = hits * np.log(often / seldom) + (events - hits) * np.log((1 - often) / (1 - seldom))
        inside = odds + np.log(prior / (1 - prior)) > 0
        named = inside & (hits > 0) if (inside & (hits > 0)).any() else named
    return named


def acoustic_radius(distances: Floats, meant: Flags, examples: int) -> float:
    """A radius between the word's typical saying and its near misses, for use on new speech.

    `distances` are to each utterance's best match, and `meant` marks those about the word's thing.
    The very nearest of the others set no limit, as some of them do hold the word.
    """
    typical = float(np.median(np.sort(distances[meant])[:examples]))
    near_miss = float(np.quantile(distances[~meant], 0.05)) if (~meant).any() else MAX_RADIUS
    gap = near_miss - typical
    return max(0.05, typical + min((_FARTHEST - 0.5 / examples) * gap, _ALLOWANCE + gap / 4))
