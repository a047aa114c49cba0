"""From a candidate that has passed the test to a word, with its radius and its things."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.learning import cutting, meaning
from ostend_services.lexicon.learning.information import (
    Ranking,
    Surface,
    maximise,
    most_information,
    mutual_information,
    surface,
)
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.speech import (
    MARGIN_SECONDS,
    Acoustics,
    Flags,
    Floats,
    Ints,
    Span,
    Speech,
)

_MEMBERS = 32
_ROUNDS, _KEPT, _KEPT_AT_FIRST = 3, 0.94, 0.75
_RIVALS = 12
_MARGINS, _WIDENING_COST, _ENOUGH = (MARGIN_SECONDS, 0.08, 0.14), 0.3, 8


@dataclass(frozen=True)
class Found:
    examples: Sequence[Span]
    """The clearest first."""
    template: Speech
    radius: float
    bits: float
    scenes: Ints
    """Those that it names, the most typical first."""
    surface: Surface | None
    colour: bool = False


@dataclass(frozen=True)
class Matches:
    """One template's best match in every utterance."""

    distances: Floats
    seconds: Floats

    def spans(self, utterances: Sequence[Speech], some: Ints) -> list[Span]:
        times = self.seconds[some].tolist()
        spans = (Span(utterances[n], *t) for n, t in zip(some, times, strict=True))
        return [span for span in spans if span.end - span.start > 0.07]


def polish(
    lesson: Lesson, acoustics: Acoustics, template: Speech, origin: int, explained: Flags
) -> tuple[Found, Flags] | None:
    """The word, and the events that it explains. None if too few sayings agree on it."""
    matches, heard, inside, first = _best_part(lesson, acoustics, template, origin, explained)
    examples: list[Span] = []
    most = _KEPT_AT_FIRST * first
    for _ in range(_ROUNDS):
        scenes = meaning.named_scenes(lesson.scenes, heard, inside)
        said = np.flatnonzero(heard & scenes[lesson.scenes])
        nearest = said[matches.distances[said].argsort(kind="stable")[:_MEMBERS]]
        if len(members := matches.spans(lesson.utterances, nearest)) < 3:
            break
        examples = examples or members
        cuts = cutting.cut(members, acoustics.average([members], cutting.CONTEXT_SECONDS)[0])
        if len(cuts) < 3:
            break
        template = acoustics.average([cuts])[0].speech
        matches, heard, within, evidence = _best_part(
            lesson, acoustics, template, origin, explained
        )
        if evidence < _KEPT * most:  # This cut has lost sayings, and more rounds would lose more.
            break
        examples, inside, most = cuts, within, max(most, evidence)
    if not examples:
        return None
    template, radius, distances = fit(examples, lesson.utterances, scenes[lesson.scenes], acoustics)
    heard = distances <= radius
    scenes = meaning.named_scenes(lesson.scenes, heard, inside | scenes)
    if not scenes.any():
        return None
    meant, chosen = scenes[lesson.scenes], np.flatnonzero(scenes)
    typical = lesson.distances[np.ix_(chosen, chosen)].mean(axis=0).argsort(kind="stable")
    centre = int(np.where(lesson.scenes == chosen[typical[0]], distances, np.inf).argmin())
    bits, plot = mutual_information(heard, meant), surface(lesson, centre, distances)
    return Found(examples, template, radius, bits, chosen[typical], plot), heard & meant


def fit(
    examples: Sequence[Span], utterances: Sequence[Speech], meant: Flags, acoustics: Acoustics
) -> tuple[Speech, float, Floats]:
    """The template to listen with, its radius, and its distance to each utterance.

    `meant` marks the utterances about the word's thing. The nearest of the rest are its rivals.
    """

    def search(template: Speech) -> Matches:
        return Matches(*(found[0] for found in acoustics.nearest([template.whole()], utterances)))

    def merit(margin: float) -> float:
        distances = search(acoustics.average([examples], margin)[0].speech).distances
        return most_information(distances, meant) * (1 - _WIDENING_COST * margin)

    # A word that is cut a little short is still heard best whole. A few examples cannot show that.
    margin = max(_MARGINS, key=merit) if len(examples) >= _ENOUGH else MARGIN_SECONDS
    plain = search(acoustics.average([examples], margin)[0].speech)
    order = plain.distances.argsort(kind="stable")
    rivals = plain.spans(utterances, order[~meant[order]][:_RIVALS])
    template = acoustics.average([examples], margin, [rivals])[0].speech
    distances = search(template).distances
    radius = meaning.acoustic_radius(distances, meant, len(examples))
    return template, radius, distances


def _best_part(
    lesson: Lesson, acoustics: Acoustics, template: Speech, origin: int, explained: Flags
) -> tuple[Matches, Flags, Flags, float]:
    """The matches of the most telling part, what lies within its radii, and its evidence.

    A candidate that holds a neighbour finds the sayings with that neighbour, and they agree on
    it. Only a part without the neighbour finds the rest.
    """
    distances, seconds = acoustics.nearest(cutting.parts(template), lesson.utterances)
    ranking, origins = Ranking.of(distances), np.full(len(distances), origin)
    peak = maximise(ranking, origins, lesson.scenes, lesson.rings, explained)
    best = int(peak.evidence.argmax())
    heard = np.isin(np.arange(len(explained)), ranking.events[best, : peak.hits[best]])
    inside = lesson.rings[lesson.scenes[origin]] <= peak.ring[best]
    return Matches(distances[best], seconds[best]), heard, inside, float(peak.evidence[best])
