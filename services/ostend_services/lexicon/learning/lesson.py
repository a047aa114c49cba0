"""What the learner is given."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.speech import Floats, Ints, Speech

VISUAL_RADII = 24


@dataclass(frozen=True)
class Lesson:
    utterances: Sequence[Speech]
    scenes: Ints
    """(utterance): the set of pictures that was shown with it."""
    distances: Floats
    """(scene, scene): visual distances, of shape or of colour."""

    @functools.cached_property
    def rings(self) -> Ints:
        """(scene, other scene): the smallest of the first's visual radii that takes in the other.

        Each radius takes in a fixed share more events than the last, up to two thirds of them.
        """
        events = np.bincount(self.scenes, minlength=len(self.distances))
        wanted = np.geomspace(4, max(4, 2 * len(self.scenes) / 3), VISUAL_RADII)
        ring_at = np.searchsorted(wanted, np.arange(len(self.scenes) + 1), side="right")
        rings = np.empty(self.distances.shape, np.int8)
        for scene, row in enumerate(self.distances):
            order = row.argsort()
            rings[scene, order] = ring_at[events[order].cumsum() - events[order]]
        return rings
