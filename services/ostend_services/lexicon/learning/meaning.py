"""Which of the things shown a word names, and how close a sound must be to count as the word."""

import numpy as np

from ostend_services.lexicon.learning.information import MAX_RADIUS
from ostend_services.lexicon.speech import Flags, Floats, Ints

_PRIOR_INSIDE, _PRIOR_OUTSIDE = 0.5, 0.01
_FALSE_ALARMS = 0.004
"""The share of other utterances that a word's radius may take in, beyond those that MMI took."""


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


def acoustic_radius(distances: Floats, meant: Flags) -> float:
    """A radius in the gap between the word's sayings and the rest, for use on new speech.

    `distances` are to each utterance's best match, and `meant` marks those about the word's thing.
    """
    order = distances.argsort(kind="stable")
    ranked, right = distances[order], meant[order]
    last = int((np.cumsum(np.where(right, 1.0, -0.7)) * (ranked <= MAX_RADIUS)).argmax())
    others = ranked[last + 1 :][~right[last + 1 :]]
    if not len(others):
        return MAX_RADIUS
    limit = others[int(_FALSE_ALARMS * len(others))]
    return float(np.clip(0.25 * ranked[last] + 0.75 * limit, 0.1, MAX_RADIUS))
