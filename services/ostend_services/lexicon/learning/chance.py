"""How much evidence chance alone gives, and so where the list of words ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.learning.information import Ranking, maximise
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.speech import Ints

SHUFFLES, _FEW = 100, 10
FALSE_LESSONS = 0.01
"""The chance that unrelated pairs give a word as strong as a lone word must be."""
FALSE_SHARE = 0.05
"""The expected share of false words, once several words vouch for the lesson."""
SELECTION = 2.0
"""The candidates were picked with the pictures in view, which a later shuffle does not undo. In
lessons of 40 to 570 events that were shuffled beforehand, that was worth up to about this many
nats."""


@dataclass(frozen=True)
class Chance:
    """A Gumbel distribution of the best evidence in a lesson of unrelated pairs."""

    mode: float
    scale: float

    def bar(self, false_words: float) -> float:
        """The evidence that chance passes `false_words` times a lesson, on average."""
        return self.mode - self.scale * math.log(false_words)

    def relief(self, open_share: float) -> float:
        """How much lower the bar is once only this share of the candidates are for things with no
        name, as a false word can come only from those."""
        return -self.scale * math.log(max(open_share, 0.1))

    def real(self, evidence: Sequence[float]) -> int:
        """How many of the words, best first, to believe: the Benjamini-Hochberg step-up rule."""
        passing = (
            count
            for count, value in enumerate(evidence, 1)
            if value > self.bar(FALSE_SHARE * count if count > 1 else FALSE_LESSONS)
        )
        return max(passing, default=0)


def doubt(confirmed: int, rejected: int) -> float:
    """In nats. A rejected word halves the false words allowed, and two confirmed ones undo that."""
    return math.log(2) * min(max(rejected - confirmed / 2, -2), 8)


def measure(lesson: Lesson, ranking: Ranking, origins: Ints, doubt: float, found: float) -> Chance:
    """A few shuffles are enough if they do as well as the best evidence that was `found`."""
    nothing, rng = np.zeros(len(lesson.scenes), bool), np.random.default_rng(0)
    best: list[float] = []
    while len(best) < SHUFFLES and (len(best) != _FEW or found > np.mean(best)):
        scenes = rng.permutation(lesson.scenes)
        best.append(
            float(maximise(ranking, origins, scenes, lesson.rings, nothing, True).evidence.max())
        )
    scale = max(1.0, float(np.std(best)) * math.sqrt(6) / math.pi)
    mode = float(np.mean(best)) - np.euler_gamma * scale
    return Chance(mode + SELECTION + scale * doubt, scale)
