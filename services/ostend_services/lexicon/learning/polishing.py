"""From a candidate that has passed the test to a word, with its radius and its things."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.lexicon.learning import cutting, meaning
from ostend_services.lexicon.learning.information import (
    Ranking,
    Surface,
    best_radius,
    maximise,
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
_NARROWED, _LEAD = 0.85, 1.25
"""If the last round has under this share of an earlier one's sayings, for each event about its
things, it may have kept only those with one neighbour and cut that in. The earlier one is the word
if it tells this many times as much: more examples alone gain a little, as each matches itself."""
_RIVALS, _PERHAPS_TRUE = 30, 0.03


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

    def said(self, meant: Flags) -> Flags:
        """Those of the `meant` utterances that lie within the most telling radius."""
        return meant & (self.distances <= best_radius(self.distances, meant))

    def members(self, utterances: Sequence[Speech], among: Flags) -> list[Span]:
        """The nearest first. Of very many it takes an even sample, as the nearest are too alike."""
        some = np.flatnonzero(among)
        some, count = some[self.distances[some].argsort(kind="stable")], min(len(some), _MEMBERS)
        return self.spans(utterances, some[np.arange(count) * len(some) // max(1, count)])


def polish(
    lesson: Lesson, acoustics: Acoustics, template: Speech, origin: int, explained: Flags
) -> tuple[Found, Flags] | None:
    """The word, and the events that it explains. None if too few sayings agree on it."""
    matches, heard, inside, first = best_part(lesson, acoustics, template, origin, explained)
    examples: list[Span] = []
    rounds: list[tuple[list[Span], Flags, Flags]] = []
    most = _KEPT_AT_FIRST * first
    for _ in range(_ROUNDS):
        scenes = meaning.named_scenes(lesson.scenes, heard, inside)
        meant = scenes[lesson.scenes]
        if len(members := matches.members(lesson.utterances, heard & meant)) < 3:
            break
        if (~meant).sum() >= 3 * _RIVALS:
            members = max(_more(members, matches, lesson, meant, acoustics), members, key=len)
        examples = examples or members
        cuts = cutting.cut(members, acoustics.average([members], cutting.CONTEXT_SECONDS)[0])
        if len(cuts) < 3:
            break
        template = acoustics.average([cuts])[0].speech
        matches, heard, within, evidence = best_part(lesson, acoustics, template, origin, explained)
        if evidence < _KEPT * most:  # This cut has lost sayings, and more rounds would lose more.
            break
        settled = _alike(examples, cuts)
        examples, inside, most = cuts, within, max(most, evidence)
        rounds.append((examples, scenes, inside))
        if settled:
            break
    if not examples:
        return None
    word = _word(lesson, acoustics, examples, scenes, inside)
    shares = [len(sayings) / things[lesson.scenes].sum() for sayings, things, _ in rounds]
    if word and shares and shares[-1] < _NARROWED * max(shares):
        fuller = _word(lesson, acoustics, *rounds[int(np.argmax(shares))])
        if fuller and fuller[0].bits > _LEAD * word[0].bits:
            return fuller
    return word


def _word(
    lesson: Lesson, acoustics: Acoustics, examples: Sequence[Span], scenes: Flags, inside: Flags
) -> tuple[Found, Flags] | None:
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
    plain = _search(acoustics.average([examples], MARGIN_SECONDS)[0].speech, utterances, acoustics)
    template, found = _sharpened(examples, plain, utterances, meant, acoustics, MARGIN_SECONDS)
    radius = meaning.acoustic_radius(found.distances, meant, _sayings(examples, found, meant))
    return template, radius, found.distances


def _sayings(examples: Sequence[Span], found: Matches, meant: Flags) -> int:
    """How many the examples stand for."""
    heard = int(found.said(meant).sum())
    return heard if heard > _MEMBERS and 2 * len(examples) > _MEMBERS else len(examples)


def _more(
    members: Sequence[Span], before: Matches, lesson: Lesson, meant: Flags, acoustics: Acoustics
) -> list[Span]:
    """A short word's nearest sayings share a neighbour, and the rest are lost among sound-alikes
    until it is turned away from those."""
    _, found = _sharpened(members, before, lesson.utterances, meant, acoustics, 0)
    return found.members(lesson.utterances, found.said(meant))


def _sharpened(
    examples: Sequence[Span],
    before: Matches,
    utterances: Sequence[Speech],
    meant: Flags,
    acoustics: Acoustics,
    margin: float,
) -> tuple[Speech, Matches]:
    """The examples' average, turned away from what came nearest `before` among other things.

    A few of those that came as near as its own sayings are passed over, as they may be the word.
    """
    order = before.distances.argsort(kind="stable")
    own, others = order[meant[order]][: _sayings(examples, before, meant)], order[~meant[order]]
    true = (before.distances[others] < np.quantile(before.distances[own], 0.9)).sum()
    others = others[min(true, int(_PERHAPS_TRUE * len(others))) :]
    rivals = before.spans(utterances, others[: np.clip(len(others) // 4, 4, _RIVALS)])
    template = acoustics.average([examples], margin, [rivals], exacting=True)[0].speech
    return template, _search(template, utterances, acoustics)


def _search(template: Speech, utterances: Sequence[Speech], acoustics: Acoustics) -> Matches:
    return Matches(*(found[0] for found in acoustics.nearest([template.whole()], utterances)))


def _alike(old: Sequence[Span], new: Sequence[Span]) -> bool:
    """Whether most sayings are cut within a frame or two of where they were."""
    before = {span.speech: span for span in old}
    kept = [(a, b) for a in new if (b := before.get(a.speech))]
    return sum(abs(a.start - b.start) + abs(a.end - b.end) < 0.035 for a, b in kept) > 0.7 * len(
        new
    )


def best_part(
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
