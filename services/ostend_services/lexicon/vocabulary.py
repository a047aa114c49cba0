"""A lexicon's words, ready to be heard."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from ostend.v1 import common_pb2
from ostend_services.errors import Conflict
from ostend_services.lexicon import hearing, schema, store
from ostend_services.lexicon.queries import Wanted
from ostend_services.lexicon.speech import FRAME_SECONDS, Floats, Ints

SHARED = 0.3
"""The share of a match that may overlap a better one."""
_REMEMBERED = 4


@dataclass(frozen=True)
class Heard:
    word: str
    start: float
    end: float
    score: float
    image: str


class Vocabulary:
    def __init__(self, db: sa.Connection, lexicon: store.Lexicon) -> None:
        self.words = [word for word in store.words(db, lexicon) if not word.rejected]
        typical = {word.name: word.prototypes[0] for word in self.words if word.prototypes}
        sources = store.column(db, schema.pictures.c.source, typical.values())
        self._images = {name: sources[picture] for name, picture in typical.items()}
        self.checked = 0.0
        """When its model was last found to be the phoneme service's, on the monotonic clock."""
        self.settled = all(word.ceiling is not None for word in self.words)
        owned = [(word, form) for word in self.words for form in word.forms()]
        self._owners = [word for word, _ in owned]
        """The word of each template. The arrays below have a place for each template too."""
        self._templates = [form.speech for _, form in owned]
        self._radii = np.array([word.narrowed_radius / form.scale for word, form in owned])
        self._reaches = 2 * self._radii * [1 - word.threshold for word in self._owners]
        """The distances at which the scores fall to their thresholds."""
        self._frames = np.array([template.frames for template in self._templates])
        self._longest = np.array([form.longest for _, form in owned])
        self.model_id = self._templates[0].model_id if self.words else ""
        self._wanted: dict[frozenset[str], Wanted] = {}

    def wanted(self, names: Collection[str]) -> Wanted:
        """These words' templates or, if none is named, all."""
        key = frozenset(names)
        if (found := self._wanted.get(key)) is None:
            places = [n for n, word in enumerate(self._owners) if not key or word.name in key]
            ids = [f"{self._owners[n].uid} {self._templates[n].digest.hex()}" for n in places]
            templates, reaches = [self._templates[n] for n in places], self._reaches[places]
            found = Wanted(np.array(places, int), ids, templates, reaches.clip(max=2))
            self._wanted = dict([*self._wanted.items(), (key, found)][-_REMEMBERED:])
        return found

    def listen(
        self, ears: hearing.Hearing, audio: common_pb2.Audio, best: bool, names: Collection[str]
    ) -> list[Heard]:
        if not (wanted := self.wanted(names)).ids:
            raise Conflict("NO_WORDS", "the lexicon has no words yet; learn or teach some")
        which, seconds, distances = ears.spot(wanted, audio, 2 if best else wanted.reaches.max())
        return self.choose(wanted.places[which], seconds, distances, best)

    def choose(
        self, which: Ints, seconds: Floats, distances: Floats, best: bool = False
    ) -> list[Heard]:
        """From matches, the words that were said, in order."""
        ratios, longest = distances / self._radii[which], self._longest[which]
        near = np.flatnonzero(
            (distances <= self._reaches[which]) & (seconds[:, 1] - seconds[:, 0] <= longest)
        )
        merits = (1.2 - ratios[near]).clip(0.01) * np.sqrt(self._frames[which[near]])
        chosen = near[apart(seconds[near], merits)]
        if best and len(ratios) and not len(chosen):
            # A brisk template fits part of another word too easily to be the nearest guess.
            chosen = np.array([np.where(np.isinf(longest), ratios, np.inf).argmin()])
        return [
            Heard(
                self._owners[which[n]].name,
                float(seconds[n, 0]),
                float(seconds[n, 1]),
                score(ratios[n]),
                self._images.get(self._owners[which[n]].name, ""),
            )
            for n in sorted(chosen, key=lambda n: seconds[n, 0])
        ]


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
