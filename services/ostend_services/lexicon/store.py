"""Every query of the lexicon service. Each function runs in its caller's transaction."""

import hashlib
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ostend_services.errors import Conflict, NotFound
from ostend_services.lexicon import schema
from ostend_services.lexicon.words import Example, Word

_IDS_A_QUERY = 500
_WORD_COLUMNS = [c.name for c in schema.words.c if c.name not in ("id", "lexicon_id")]


@dataclass(frozen=True)
class Lexicon:
    id: int
    name: str
    revision: str
    """Changes whenever its words do."""
    learned_events: int
    encoder: str
    """The shape service's name for it. Empty until the lexicon has been shown something."""


@dataclass(frozen=True)
class Source:
    """A recording or a picture on its way in."""

    digest: bytes
    source: str
    offset_seconds: float = 0
    model_id: str = ""
    content: Callable[[], tuple[bytes, bytes]] | None = None
    """Gives its encoding and its data. None if the lexicon was seen to hold it already."""


def find(db: sa.Connection, name: str) -> Lexicon:
    row = db.execute(sa.select(schema.lexicons).filter_by(name=name)).first()
    if row is None:
        raise NotFound("NO_LEXICON", f"there is no lexicon {name!r}; learn or teach it first")
    return Lexicon(*row)


def find_or_create(db: sa.Connection, name: str) -> Lexicon:
    if not db.scalar(sa.select(schema.lexicons.c.id).filter_by(name=name)):
        db.execute(
            schema.lexicons.insert().values(name=name, revision="", learned_events=0, encoder="")
        )
    return find(db, name)


def encoder_for(db: sa.Connection, name: str, wanted: str) -> str:
    """The lexicon's own, if it has one."""
    own = db.scalar(sa.select(schema.lexicons.c.encoder).filter_by(name=name))
    if own and wanted not in ("", own):
        raise Conflict("OTHER_ENCODER", f"the lexicon {name!r} keeps its encoder, which is {own}")
    return own or wanted or "outline"


def set_encoder(db: sa.Connection, lexicon: Lexicon, encoder: str) -> None:
    query = schema.lexicons.update().filter_by(id=lexicon.id)
    db.execute(query.values(encoder=encoder_for(db, lexicon.name, encoder)))


def view_sizes(db: sa.Connection, lexicon: Lexicon) -> int:
    """How many sizes its pictures' encodings come in."""
    sizes = sa.func.count(sa.func.length(schema.pictures.c.encoding).distinct())
    return db.scalar(sa.select(sizes).where(schema.pictures.c.lexicon_id == lexicon.id)) or 0


def delete(db: sa.Connection, lexicon: Lexicon) -> None:
    db.execute(schema.lexicons.delete().filter_by(id=lexicon.id))


def summaries(db: sa.Connection) -> Sequence[sa.Row]:
    """Each lexicon's name, and its counts of events and words."""
    lexicons = schema.lexicons
    counts = (
        sa.select(sa.func.count())
        .where(table.c.lexicon_id == lexicons.c.id, only)
        .scalar_subquery()
        for table, only in ((schema.events, sa.true()), (schema.words, ~schema.words.c.rejected))
    )
    return db.execute(sa.select(lexicons.c.name, *counts).order_by(lexicons.c.name)).all()


def digest_ids(db: sa.Connection, table: sa.Table, name: str) -> dict[bytes, int]:
    query = sa.select(table.c.digest, table.c.id).join_from(table, schema.lexicons)
    return dict(db.execute(query.where(schema.lexicons.c.name == name)).all())


def add_sources(
    db: sa.Connection, table: sa.Table, lexicon: Lexicon, sources: Iterable[Source]
) -> dict[bytes, int]:
    """The id of each digest. One that is held already only takes its new place of origin."""
    query = sa.select(table.c.digest, table.c.id, table.c.source, table.c.offset_seconds)
    held = {digest: row for digest, *row in db.execute(query.filter_by(lexicon_id=lexicon.id))}
    ids: dict[bytes, int] = {}
    for item in sources:
        origin = {"source": item.source, "offset_seconds": item.offset_seconds}
        if item.digest in ids:
            continue
        if item.digest in held:
            ids[item.digest], *before = held[item.digest]
            if before != list(origin.values()):
                db.execute(table.update().filter_by(id=ids[item.digest]), origin)
        elif item.content is None:
            raise Conflict("LEXICON_CHANGED", "the lexicon was deleted meanwhile; try again")
        else:
            encoding, data = item.content()
            values = {"digest": item.digest, "model_id": item.model_id, "encoding": encoding}
            ids[item.digest] = _insert(
                db, table, lexicon_id=lexicon.id, data=data, **origin, **values
            )
    return ids


def add_events(
    db: sa.Connection, lexicon: Lexicon, events: Iterable[tuple[int, Sequence[int]]]
) -> int:
    """Add each recording with its pictures, and count those that were new."""
    held = set(digest_ids(db, schema.events, lexicon.name))
    before = len(held)
    for recording, pictures in events:
        digest = hashlib.sha256(repr((recording, sorted(set(pictures)))).encode()).digest()
        if digest not in held:
            held.add(digest)
            values = {"recording_id": recording, "digest": digest, "observed_at": time.time()}
            event = _insert(db, schema.events, lexicon_id=lexicon.id, **values)
            rows = [{"event_id": event, "picture_id": picture} for picture in set(pictures)]
            db.execute(schema.event_pictures.insert(), rows)
    return len(held) - before


def count_events(db: sa.Connection, lexicon: Lexicon) -> int:
    return (
        db.scalar(sa.select(sa.func.count()).where(schema.events.c.lexicon_id == lexicon.id)) or 0
    )


def recordings_in(db: sa.Connection, table: sa.Table, lexicon: Lexicon) -> dict[int, int]:
    """The size in bytes of each recording that its events or its backgrounds have."""
    used, recordings = (
        sa.select(table.c.recording_id).filter_by(lexicon_id=lexicon.id),
        schema.recordings,
    )
    query = sa.select(recordings.c.id, sa.func.length(recordings.c.data))
    return dict(db.execute(query.where(recordings.c.id.in_(used))).all())


def set_backgrounds(db: sa.Connection, lexicon: Lexicon, recordings: Iterable[int]) -> None:
    db.execute(schema.backgrounds.delete().filter_by(lexicon_id=lexicon.id))
    for recording in recordings:
        _insert(db, schema.backgrounds, lexicon_id=lexicon.id, recording_id=recording)


def drop_unused(db: sa.Connection, lexicon: Lexicon) -> None:
    """Delete the recordings and pictures that nothing rests on."""
    users = {
        schema.recordings: (
            schema.events,
            schema.examples,
            schema.counterexamples,
            schema.backgrounds,
        ),
        schema.pictures: (schema.event_pictures, schema.prototypes),
    }
    for table, some in users.items():
        unused = (
            ~sa.exists().where(user.c[f"{table.name[:-1]}_id"] == table.c.id) for user in some
        )
        db.execute(table.delete().where(table.c.lexicon_id == lexicon.id, *unused))


def shown(db: sa.Connection, lexicon: Lexicon) -> dict[int, tuple[int, ...]]:
    """Each observed recording's pictures. Events that share a recording are one utterance."""
    events, links = schema.events, schema.event_pictures
    query = sa.select(events.c.recording_id, links.c.picture_id).join(links).order_by(events.c.id)
    pictures = defaultdict(set)
    for recording, picture in db.execute(query.where(events.c.lexicon_id == lexicon.id)):
        pictures[recording].add(picture)
    return {recording: tuple(sorted(ids)) for recording, ids in pictures.items()}


def column(db: sa.Connection, wanted: sa.Column, ids: Iterable[int]) -> dict[int, Any]:
    key, unique = wanted.table.c.id, list(set(ids))
    runs = (unique[n : n + _IDS_A_QUERY] for n in range(0, len(unique), _IDS_A_QUERY))
    return {
        n: value
        for run in runs
        for n, value in db.execute(sa.select(key, wanted).where(key.in_(run)))
    }


def stale(db: sa.Connection, table: sa.Table, lexicon: Lexicon, model_id: str) -> Sequence[int]:
    """The recordings or pictures that another model encoded."""
    query = sa.select(table.c.id).filter_by(lexicon_id=lexicon.id)
    return db.scalars(query.where(table.c.model_id != model_id)).all()


def set_encoding(
    db: sa.Connection, table: sa.Table, lexicon: Lexicon, row: int, model_id: str, encoding: bytes
) -> None:
    query = table.update().filter_by(id=row, lexicon_id=lexicon.id)
    db.execute(query.values(model_id=model_id, encoding=encoding))


def words(db: sa.Connection, lexicon: Lexicon) -> list[Word]:
    """Learned words best first, then taught ones in the order that they came."""

    def parts(table: sa.Table, *names: str) -> dict[int, list[Any]]:
        query = sa.select(table.c.word_id, *table.c[names]).join(schema.words).order_by(table.c.id)
        grouped = defaultdict(list)
        for word, *values in db.execute(query.where(schema.words.c.lexicon_id == lexicon.id)):
            grouped[word].append(values)
        return grouped

    examples = parts(schema.examples, "recording_id", "start_seconds", "end_seconds")
    prototypes = parts(schema.prototypes, "picture_id")
    counterexamples = parts(schema.counterexamples, "recording_id")
    rows = db.execute(sa.select(schema.words).filter_by(lexicon_id=lexicon.id).order_by("id"))
    found = [
        Word(
            **{name: getattr(row, name) for name in _WORD_COLUMNS},
            examples=[Example(*values) for values in examples[row.id]],
            prototypes=[picture for (picture,) in prototypes[row.id]],
            counterexamples=[recording for (recording,) in counterexamples[row.id]],
        )
        for row in rows
    ]
    return sorted(found, key=lambda word: (word.taught, 0 if word.taught else -word.score))


def replace_words(
    db: sa.Connection, lexicon: Lexicon, old: Sequence[Word], new: Sequence[Word], **changes: int
) -> None:
    """Turn the words `old` into `new`, writing only those that differ."""
    before, after = ({word.name: word for word in some} for some in (old, new))
    for word in old:
        row = {"lexicon_id": lexicon.id, "name": word.name}
        heir = after.get(word.name)
        if heir is None or _parts(heir) != _parts(word):
            db.execute(schema.words.delete().filter_by(**row))
            del before[word.name]
        elif heir != word:
            db.execute(schema.words.update().filter_by(**row), _columns(heir))
    for word in new:
        if word.name not in before:
            _add_word(db, lexicon, word)
    query = schema.lexicons.update().filter_by(id=lexicon.id)
    db.execute(query.values(revision=uuid.uuid4().hex, **changes))


def _columns(word: Word) -> dict[str, Any]:
    return {name: getattr(word, name) for name in _WORD_COLUMNS}


def _parts(word: Word) -> dict[sa.Table, list[dict[str, Any]]]:
    return {
        schema.examples: [
            {"recording_id": e.recording, "start_seconds": e.start, "end_seconds": e.end}
            for e in word.examples
        ],
        schema.prototypes: [{"picture_id": picture} for picture in word.prototypes],
        schema.counterexamples: [{"recording_id": recording} for recording in word.counterexamples],
    }


def _add_word(db: sa.Connection, lexicon: Lexicon, word: Word) -> None:
    word_id = _insert(db, schema.words, lexicon_id=lexicon.id, **_columns(word))
    for table, rows in _parts(word).items():
        if rows:
            db.execute(table.insert().values(word_id=word_id), rows)


def _insert(db: sa.Connection, table: sa.Table, **values: object) -> int:
    return int(db.execute(table.insert().returning(table.c.id), values).scalar_one())
