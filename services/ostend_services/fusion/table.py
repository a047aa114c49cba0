"""Tables of distinctive features: what each label has in common with others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.errors import BadInput
from ostend_services.fusion.clips import Floats


@dataclass(frozen=True)
class Table:
    features: Sequence[str]
    rows: Mapping[str, Sequence[str]]
    """Each label's value of each feature. Labels are in folded case."""

    def covers(self, labels: Sequence[str]) -> bool:
        return all(label.casefold() in self.rows for label in labels)

    def columns(self, labels: Sequence[str]) -> dict[str, list[str]]:
        """Each feature's value for each of these labels."""
        if missing := [label for label in labels if not self.covers([label])]:
            raise BadInput("BAD_TABLE", f"the table of features has no label {missing[0]!r}")
        rows = [self.rows[label.casefold()] for label in labels]
        return {feature: [row[n] for row in rows] for n, feature in enumerate(self.features)}


def membership(values: Sequence[str]) -> Floats:
    """(label, value): 1 where the label has the value. Values are in sorted order."""
    return np.equal.outer(values, sorted(set(values))).astype(float)


def _built(labels: str, **features: Mapping[str, str]) -> Table:
    return Table(
        list(features),
        {
            label: [
                next(v for v, some in f.items() if label in some.split()) for f in features.values()
            ]
            for label in labels.split()
        },
    )


PAPER = _built(
    "p b m t d n k g ng",
    place={"labial": "p b m", "alveolar": "t d n", "velar": "k g ng"},
    voicing={"unvoiced": "p t k", "voiced": "b d g", "nasal": "m n ng"},
)
ENGLISH = _built(
    "b ch d dh f g hh jh k l m n ng p r s sh t th v w y z zh",
    place={
        "labial": "p b m w",
        "labiodental": "f v",
        "dental": "th dh",
        "alveolar": "t d n s z l",
        "postalveolar": "sh zh ch jh r",
        "palatal": "y",
        "velar": "k g ng",
        "glottal": "hh",
    },
    voicing={
        "unvoiced": "p t k f th s sh ch hh",
        "voiced": "b d g v dh z zh jh m n ng l r w y",
    },
    manner={
        "stop": "p b t d k g",
        "nasal": "m n ng",
        "fricative": "f v th dh s z sh zh hh",
        "affricate": "ch jh",
        "approximant": "l r w y",
    },
)
NAMED = {"paper": PAPER, "english": ENGLISH}
