"""A lexicon's words, ready to be heard and seen."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ostend.v1 import common_pb2, shape_pb2
from ostend_services.errors import Conflict
from ostend_services.lexicon import hearing, schema, seeing, store
from ostend_services.lexicon.speech import FRAME_SECONDS, Floats, Ints
from ostend_services.lexicon.words import Word
from ostend_services.runtime.storage import Database

SHARED = 0.3
"""The share of a match that may overlap a better one."""
_AS_NEAR = 1.05
"""Names for one thing have much the same prototypes, so those this close to the best all count."""


@dataclass(frozen=True)
class Heard:
    word: str
    start: float
    end: float
    score: float


class Vocabulary:
    def __init__(self, words: Sequence[Word]) -> None:
        self.words = [word for word in words if not word.rejected]
        self.settled = all(word.ceiling is not None for word in self.words)
        self.templates = [hearing.template(word.template) for word in self.words]
        self._radii = np.array([word.narrowed_radius for word in self.words])
        self.reaches = 2 * self._radii * [1 - word.threshold for word in self.words]
        """The distances at which the words' scores fall to their thresholds."""
        self._frames = np.array([template.frames for template in self.templates])
        self._prototypes: tuple[list[str], shape_pb2.ViewSets, list[bytes]] | None = None
        """The words that have things, their views, and the most typical view of each."""

    def active(self, names: Collection[str]) -> Ints:
        """The places of these words or, if none is named, of all."""
        return np.flatnonzero([not names or word.name in names for word in self.words])

    def listen(
        self, ears: hearing.Hearing, audio: common_pb2.Audio, best: bool, names: Collection[str]
    ) -> list[Heard]:
        if not len(active := self.active(names)):
            raise Conflict("NO_WORDS", "the lexicon has no words yet; learn or teach some")
        reach = 2 if best else min(2, self.reaches[active].max())
        which, seconds, distances = ears.spot([self.templates[n] for n in active], audio, reach)
        return self.choose(active[which], seconds, distances, best)

    def choose(
        self, which: Ints, seconds: Floats, distances: Floats, best: bool = False
    ) -> list[Heard]:
        """From matches, the words that were said, in order."""
        ratios = distances / self._radii[which]
        near = np.flatnonzero(distances <= self.reaches[which])
        merits = (1.2 - ratios[near]).clip(0.01) * np.sqrt(self._frames[which[near]])
        chosen = near[apart(seconds[near], merits)]
        if best and len(ratios) and not len(chosen):
            chosen = np.array([ratios.argmin()])
        return [
            Heard(
                self.words[which[n]].name,
                float(seconds[n, 0]),
                float(seconds[n, 1]),
                score(ratios[n]),
            )
            for n in sorted(chosen, key=lambda n: seconds[n, 0])
        ]

    def load_views(self, database: Database) -> None:
        """Only looking needs the prototypes, so they are read on its first call."""
        if self._prototypes is None:
            with database.read() as db:
                wanted = (n for word in self.words for n in word.prototypes)
                views = store.column(db, schema.pictures.c.encoding, wanted)
            sets = {w.name: [views[n] for n in w.prototypes if views.get(n)] for w in self.words}
            sets = {name: some for name, some in sets.items() if some}
            if not sets:
                raise Conflict("NO_WORDS", "the lexicon has no words for things yet; learn some")
            self._prototypes = (
                list(sets),
                seeing.view_sets(list(sets.values())),
                [s[0] for s in sets.values()],
            )

    def look(
        self, eyes: seeing.Seeing, encoder: str, views: Sequence[bytes]
    ) -> list[list[tuple[str, float]]]:
        """The names for each view, with their scores."""
        assert self._prototypes is not None
        names, prototypes, _ = self._prototypes
        distances = eyes.distances([[view] for view in views], prototypes)
        return [
            [
                (names[n], score(row[n]))
                for n in row.argsort(kind="stable")
                if row[n] <= min(1, _AS_NEAR * row.min())
            ]
            for row in distances
            / (eyes.describe(encoder).same_kind_distance or self._own_limit(eyes))
        ]

    def _own_limit(self, eyes: seeing.Seeing) -> float:
        """If the encoder knows no limit: short of how far a view is from other words' things."""
        assert self._prototypes is not None
        _, prototypes, typical = self._prototypes
        distances = eyes.distances([[view] for view in typical], prototypes)
        others = distances[~np.eye(len(typical), dtype=bool)]
        return max(1e-3, 0.75 * float(np.median(others))) if len(others) else 0.5


def score(ratio: float) -> float:
    """From a distance over its threshold."""
    return max(0.0, 1 - float(ratio) / 2)


def apart(seconds: Floats, merits: Floats) -> list[int]:
    """The matches that are left when each, best first, claims its stretch of time.

    Merit grows with length, so a word wins over a shorter one that it begins with.
    """
    frames = np.rint((seconds - seconds.min(initial=1e9)) / FRAME_SECONDS).astype(int)
    claimed, kept = np.zeros(frames.max(initial=0), bool), []
    for n in np.argsort(-merits, kind="stable").tolist():
        stretch = claimed[frames[n, 0] : frames[n, 1]]
        if stretch.mean() <= SHARED:
            stretch[:] = True
            kept.append(n)
    return kept
