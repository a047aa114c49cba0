"""Learning and teaching, from what is stored to new words in the database."""

import dataclasses
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence

import numpy as np
import sqlalchemy as sa

from ostend_services.errors import BadInput, Conflict, NotFound
from ostend_services.lexicon import guarding, hearing, schema, seeing, store, upgrade, words
from ostend_services.lexicon.learning import learner, teaching
from ostend_services.lexicon.learning.lesson import Lesson
from ostend_services.lexicon.speech import Span, Speech
from ostend_services.lexicon.words import Example, Word
from ostend_services.runtime import messages
from ostend_services.runtime.storage import Database

MAX_PROTOTYPES = 1000
_VIEWS_A_SCENE, _VIEWS = 64, 8000
"""Every view is compared with every other, so many scenes get fewer views each."""


def learn(
    database: Database, name: str, ears: hearing.Hearing, eyes: seeing.Seeing
) -> Generator[tuple[str, float], None, str]:
    """Yield progress, store the words, and return advice if there were none."""
    yield "reading the lesson", 0
    with database.read() as db:
        lexicon = store.find(db, name)
    upgrade.refit(database, lexicon, ears)
    upgrade.encode_pictures(database, lexicon, eyes)
    with database.read() as db:
        events, shown = store.count_events(db, lexicon), store.shown(db, lexicon)
        encodings = store.column(db, schema.recordings.c.encoding, shown)
        views = store.column(db, schema.pictures.c.encoding, (p for s in shown.values() for p in s))
    usable = {r: tuple(p for p in pictures if views[p]) for r, pictures in shown.items()}
    shown = {recording: pictures for recording, pictures in usable.items() if pictures}
    if not shown:
        raise Conflict("NO_EVENTS", f"the lexicon {name!r} has no events to learn from")
    scenes = {pictures: n for n, pictures in enumerate(dict.fromkeys(shown.values()))}
    speech = {hearing.recording(encodings[recording]): recording for recording in shown}
    each = max(1, min(_VIEWS_A_SCENE, _VIEWS // len(scenes)))
    sets = [[views[p] for p in _spread(pictures, each)] for pictures in scenes]
    distances = eyes.distances(sets, seeing.view_sets(sets))
    lesson = Lesson(
        list(speech), np.array([scenes[p] for p in shown.values()]), (distances + distances.T) / 2
    )
    found = yield from learner.learn(lesson, ears)
    pictures = list(scenes)
    learned = []
    for word in found:
        prototypes = list(dict.fromkeys(p for scene in word.scenes for p in pictures[scene]))
        stored = _word("", word.examples, word.template, word.radius, word.bits, speech)
        learned.append(dataclasses.replace(stored, prototypes=_spread(prototypes, MAX_PROTOTYPES)))
    with database.write() as db:
        now = store.find(db, name)
        if now.id != lexicon.id:
            raise Conflict("LEXICON_CHANGED", "the lexicon was deleted meanwhile; try again")
        if now.learned_events <= events:  # Else a call that began later has finished first.
            old = store.words(db, now)
            store.replace_words(db, now, old, words.succeed(old, learned), learned_events=events)
    guarding.settle(database, name, ears)
    return "" if found else learner.advice(lesson)


def teach(
    database: Database,
    name: str,
    examples: Sequence[tuple[str, store.Source]],
    ears: hearing.Hearing,
) -> tuple[list[int], list[str]]:
    """Add each label's examples to those that it has. Returns any with no speech, and warnings."""
    fresh: dict[str, dict[bytes, Span]] = defaultdict(dict)
    spoken, silent = [], []
    for n, (label, source) in enumerate(examples):
        assert source.content is not None
        if span := teaching.trimmed(hearing.recording(source.content()[0])):
            fresh[label][source.digest] = span
            spoken.append(source)
        else:
            silent.append(n)
    if not spoken:
        raise BadInput("NO_SPEECH", "no example holds speech; is the microphone on?")
    while True:  # If the words change meanwhile, start over.
        with database.read() as db:
            before = _present(db, name)
        if before:
            upgrade.refit(database, before, ears)
        with database.read() as db:
            before = _present(db, name)
            old = store.words(db, before) if before else []
            spans = _earlier(db, [word for word in old if word.name in fresh])
        groups = {label: spans[label] | new for label, new in fresh.items()}
        for label, group in groups.items():
            messages.check_count(len(group), teaching.MAX_EXAMPLES, f"examples of {label!r}")
        taught = teaching.teach([list(group.values()) for group in groups.values()], ears)
        with database.write() as db:
            if _present(db, name) != before:
                continue
            lexicon = store.find_or_create(db, name)
            store.add_sources(db, schema.recordings, lexicon, spoken)
            ids = store.digest_ids(db, schema.recordings, name)
            rows = {span.speech: ids[d] for group in groups.values() for d, span in group.items()}
            new = [
                _word(label, word.examples, word.template, word.radius, word.agreement, rows)
                for label, word in zip(groups, taught, strict=True)
            ]
            known = {word.name: word for word in old}
            new = [
                words.heir(known[word.name], word) if word.name in known else word for word in new
            ]
            others = [word for word in old if word.name not in fresh]
            store.replace_words(db, lexicon, old, others + new)
            odd = [
                (label, rows[s.speech])
                for label, w in zip(groups, taught, strict=True)
                for s in w.unlike
            ]
            sources = store.column(db, schema.recordings.c.source, (n for _, n in odd))
            break
    warnings = [
        f"{sources[n] or 'one example'} is unlike the other examples of {w!r}" for w, n in odd
    ]
    return silent, warnings + _sound_alikes(new, others, ears) + guarding.settle(
        database, name, ears
    )


def _sound_alikes(new: list[Word], others: list[Word], ears: hearing.Hearing) -> list[str]:
    every = new + [word for word in others if not word.rejected]
    templates = [hearing.template(word.template) for word in every]
    radii = np.array([word.radius for word in new + every])
    return [
        f"{every[a].name!r} sounds like {every[b].name!r}, and may be taken for it"
        for a, b in teaching.alike(templates[: len(new)], templates, radii, ears)
        if a < b
    ]


def _present(db: sa.Connection, name: str) -> store.Lexicon | None:
    try:
        return store.find(db, name)
    except NotFound:
        return None


def _earlier(db: sa.Connection, known: Sequence[Word]) -> dict[str, dict[bytes, Span]]:
    """The examples that these words have, by the digests of their recordings."""
    spans: dict[str, dict[bytes, Span]] = defaultdict(dict)
    for word in known:
        if not word.taught:
            message = (
                f"{word.name!r} names a learned word; label that one anew, or use another name"
            )
            raise Conflict("NAME_TAKEN", message)
        rows = [example.recording for example in word.examples]
        digests = store.column(db, schema.recordings.c.digest, rows)
        encodings = store.column(db, schema.recordings.c.encoding, rows)
        for e in word.examples:
            speech = hearing.recording(encodings[e.recording])
            spans[word.name][digests[e.recording]] = Span(speech, e.start, e.end)
    return spans


def _word(
    label: str,
    spans: Sequence[Span],
    template: Speech,
    radius: float,
    score: float,
    rows: Mapping[Speech, int],
) -> Word:
    """A taught word if it has a label, and else a learned one that is yet to be named."""
    examples = [Example(rows[span.speech], span.start, span.end) for span in spans]
    phones = " ".join(words.typical([span.phones() for span in spans[:24]]))
    return Word(
        label, bool(label), bool(label), phones, score, radius, template.features, examples, []
    )


def _spread(items: Sequence[int], most: int) -> list[int]:
    count = min(most, len(items))
    return [items[n * len(items) // count] for n in range(count)]
