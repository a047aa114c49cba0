"""A lexicon's words for things, ready to be seen."""

from collections.abc import Collection, Sequence

import numpy as np
import sqlalchemy as sa

from ostend_services.errors import Conflict
from ostend_services.lexicon import schema, seeing, store
from ostend_services.lexicon.speech import Floats
from ostend_services.lexicon.vocabulary import score

_AS_NEAR = 1.05
"""Names for one thing have much the same prototypes, so those this close to the best all count."""


class Channel:
    """The words for shapes, or those for colours."""

    def __init__(
        self, eyes: seeing.Seeing, sets: dict[str, list[bytes]], colour: bool, limit: float
    ) -> None:
        self.names, self._eyes = list(sets), eyes
        self._prototypes = seeing.view_sets(list(sets.values()), colour)
        self._limit = limit or self._own_limit([views[0] for views in sets.values()])

    def ratios(self, views: Sequence[bytes]) -> Floats:
        """(view, word): distances over the limit."""
        return self._eyes.distances([[view] for view in views], self._prototypes) / self._limit

    def _own_limit(self, typical: Sequence[bytes]) -> float:
        """If the encoder knows no limit: short of how far a view is from other words' things."""
        distances = self._eyes.distances([[view] for view in typical], self._prototypes)
        others = distances[~np.eye(len(typical), dtype=bool)]
        return max(1e-3, 0.75 * float(np.median(others))) if len(others) else 0.5


def prototypes(db: sa.Connection, lexicon: store.Lexicon) -> dict[bool, dict[str, list[bytes]]]:
    """Each word's views, by whether it is for a colour."""
    words = [word for word in store.words(db, lexicon) if not word.rejected]
    views = store.column(db, schema.pictures.c.encoding, (n for w in words for n in w.prototypes))
    found: dict[bool, dict[str, list[bytes]]] = {}
    for word in words:
        if some := [views[n] for n in word.prototypes if views[n]]:
            found.setdefault(word.colour, {})[word.name] = some
    if not found:
        raise no_words()
    return found


def no_words() -> Conflict:
    return Conflict("NO_WORDS", "the lexicon has no words for things yet; learn some")


def look(channels: Sequence[Channel], views: Sequence[bytes]) -> list[list[tuple[str, float]]]:
    """The names for each view, with their scores, best first."""
    seen: list[list[tuple[str, float]]] = [[] for _ in views]
    for channel in channels:
        for names, row in zip(seen, channel.ratios(views), strict=True):
            near = np.flatnonzero(row <= min(1, _AS_NEAR * row.min()))
            names += [(channel.names[n], score(row[n])) for n in near]
    return [sorted(names, key=lambda name: -name[1]) for names in seen]


def fit(channels: Sequence[Channel], views: Sequence[bytes], said: Collection[str]) -> list[float]:
    """How well each view fits the words: the worse of its best shape word and best colour word."""
    ratios = [
        channel.ratios(views)[:, named].min(axis=1)
        for channel in channels
        if (named := [n for n, name in enumerate(channel.names) if name in said])
    ]
    return list(map(score, np.max(ratios, axis=0))) if ratios else [0.0] * len(views)
