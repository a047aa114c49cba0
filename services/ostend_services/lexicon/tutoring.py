"""Teaching, from examples to words in the database."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from ostend_services.errors import BadInput, Conflict
from ostend_services.lexicon import guarding, hearing, schema, store, upgrade, words
from ostend_services.lexicon.learning import teaching
from ostend_services.lexicon.speech import Span
from ostend_services.lexicon.words import Word
from ostend_services.runtime import messages
from ostend_services.runtime.storage import Database


@dataclasses.dataclass(frozen=True)
class Given:
    label: str
    recording: store.Source | None
    """None if it was skipped."""
    pictures: Sequence[store.Source]


def teach(
    database: Database,
    name: str,
    examples: Sequence[Given],
    encoder: str,
    ears: hearing.Hearing,
) -> tuple[list[int], list[str]]:
    """Add each label's examples to those that it has. Returns any with no speech, and warnings."""
    fresh: dict[str, dict[bytes, Span]] = defaultdict(dict)
    shown: dict[str, list[store.Source]] = defaultdict(list)
    spoken, silent = [], []
    for n, example in enumerate(examples):
        shown[example.label] += example.pictures
        if (source := example.recording) is None:
            continue
        assert source.content is not None
        if span := teaching.trimmed(hearing.recording(source.content()[0])):
            fresh[example.label][source.digest] = span
            spoken.append(source)
        else:
            silent.append(n)
    if not spoken:
        raise BadInput("NO_SPEECH", "no example holds speech; is the microphone on?")
    while True:  # If the words change meanwhile, start over.
        with database.read() as db:
            before = store.present(db, name)
        if before:
            upgrade.refit(database, before, ears)
        with database.read() as db:
            before = store.present(db, name)
            old = store.words(db, before) if before else []
            spans, ids = _earlier(db, [word for word in old if word.name in fresh])
        groups = {label: spans[label] | new for label, new in fresh.items()}
        for label, group in groups.items():
            messages.check_count(len(group), teaching.MAX_EXAMPLES, f"examples of {label!r}")
        taught = teaching.teach([list(group.values()) for group in groups.values()], ears)
        with database.write() as db:
            if store.present(db, name) != before:
                continue
            lexicon = store.find_or_create(db, name)
            ids |= store.add_sources(db, schema.recordings, lexicon, spoken)
            every = [picture for label in groups for picture in shown[label]]
            pictures = store.add_pictures(db, lexicon, every, encoder)
            rows = {span.speech: ids[d] for group in groups.values() for d, span in group.items()}
            new = [
                words.made_of(
                    label, word.examples, word.template, word.radius, word.agreement, rows
                )
                for label, word in zip(groups, taught, strict=True)
            ]
            known = {word.name: word for word in old}
            new = [
                _added_to(
                    known.get(word.name), word, [pictures[p.digest] for p in shown[word.name]]
                )
                for word in new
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


def _added_to(old: Word | None, new: Word, pictures: list[int]) -> Word:
    prototypes = list(dict.fromkeys([*(old.prototypes if old else ()), *pictures]))
    messages.check_count(len(prototypes), words.MAX_PROTOTYPES, f"pictures of {new.name!r}")
    return dataclasses.replace(words.heir(old, new) if old else new, prototypes=prototypes)


def _sound_alikes(new: list[Word], others: list[Word], ears: hearing.Hearing) -> list[str]:
    every = new + [word for word in others if not word.rejected]
    templates = [hearing.template(word.template) for word in every]
    radii = np.array([word.radius for word in new + every])
    return [
        f"{every[a].name!r} sounds like {every[b].name!r}, and may be taken for it"
        for a, b in teaching.alike(templates[: len(new)], templates, radii, ears)
        if a < b
    ]


def _earlier(
    db: sa.Connection, known: Sequence[Word]
) -> tuple[dict[str, dict[bytes, Span]], dict[bytes, int]]:
    """The examples that these words have, and their recordings, by the digests of those."""
    ids: dict[bytes, int] = {}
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
            ids[digests[e.recording]] = e.recording
    return spans, ids
