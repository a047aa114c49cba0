"""Queries on lexicons, sources and words. Each function runs in its caller's transaction."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from ostend_services.errors import BadInput, Conflict, NotFound
from ostend_services.lexicon import schema
from ostend_services.lexicon.words import Example, Word
from ostend_services.media.audio import RATE

_IDS_A_QUERY, _ROWS_A_QUERY = 500, 16
_WORD_COLUMNS = [c.name for c in schema.words.c if c.name not in ("id", "lexicon_id")]


@dataclass(frozen=True)
class Lexicon:
    id: int
    name: str
    revision: str
    """Changes whenever its words do."""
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


def present(db: sa.Connection, name: str) -> Lexicon | None:
    row = db.execute(sa.select(schema.lexicons).filter_by(name=name)).first()
    return Lexicon(*row) if row else None


def find(db: sa.Connection, name: str) -> Lexicon:
    if lexicon := present(db, name):
        return lexicon
    raise NotFound("NO_LEXICON", f"there is no lexicon {name!r}; learn or teach it first")


def same(db: sa.Connection, lexicon: Lexicon) -> Lexicon:
    """As it is now, unless another has taken its name."""
    if (now := find(db, lexicon.name)).id != lexicon.id:
        raise Conflict("LEXICON_CHANGED", "the lexicon was deleted meanwhile; try again")
    return now


def find_or_create(db: sa.Connection, name: str) -> Lexicon:
    return present(db, name) or Lexicon(
        insert(db, schema.lexicons, name=name, revision="", encoder=""), name, "", ""
    )


def encoder_for(db: sa.Connection, name: str, wanted: str) -> str:
    """The lexicon's own, if it has one."""
    own = db.scalar(sa.select(schema.lexicons.c.encoder).filter_by(name=name))
    if own and wanted not in ("", own):
        raise Conflict("OTHER_ENCODER", f"the lexicon {name!r} keeps its encoder, which is {own}")
    return own or wanted or "outline"


def add_pictures(
    db: sa.Connection, lexicon: Lexicon, pictures: Sequence[Source], encoder: str
) -> dict[bytes, int]:
    """As `add_sources`. The first pictures fix the lexicon's encoder."""
    if pictures and encoder != lexicon.encoder:
        query = schema.lexicons.update().filter_by(id=lexicon.id)
        db.execute(query.values(encoder=encoder_for(db, lexicon.name, encoder)))
    if encoder == "given":
        sizes = {len(picture.content()[0]) for picture in pictures if picture.content}
        if len({*sizes, _view_size(db, lexicon)} - {0}) > 1:
            raise BadInput("BAD_TENSOR", "a lexicon's embeddings must all have the same length")
    return add_sources(db, schema.pictures, lexicon, pictures)


def _view_size(db: sa.Connection, lexicon: Lexicon) -> int:
    """The size of its pictures' encodings, or 0 if it has none."""
    size = sa.func.length(schema.pictures.c.encoding)
    query = sa.select(size).where(schema.pictures.c.lexicon_id == lexicon.id).limit(1)
    return int(db.scalar(query) or 0)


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


def held(db: sa.Connection, table: sa.Table, name: str, digests: Iterable[bytes]) -> set[bytes]:
    query = sa.select(table.c.digest).join(schema.lexicons).filter_by(name=name)
    return {d for run in runs(digests) for d in db.scalars(query.where(table.c.digest.in_(run)))}


def add_sources(
    db: sa.Connection, table: sa.Table, lexicon: Lexicon, sources: Iterable[Source]
) -> dict[bytes, int]:
    """The id of each digest. One that is held already only takes its new place of origin."""
    query = sa.select(*table.c["digest", "id", "source", "offset_seconds"]).filter_by(
        lexicon_id=lexicon.id
    )
    firsts: dict[bytes, Source] = {}
    for item in sources:
        firsts.setdefault(item.digest, item)
    ids: dict[bytes, int] = {}
    for run in runs(firsts):
        for digest, row, *before in db.execute(query.where(table.c.digest.in_(run))).all():
            ids[digest], origin = row, _origin(firsts[digest])
            if before != list(origin.values()):
                db.execute(table.update().filter_by(id=row), origin)

    def values(item: Source) -> dict[str, Any]:
        if item.content is None:
            raise Conflict("LEXICON_CHANGED", "the lexicon was deleted meanwhile; try again")
        content = dict(zip(("encoding", "data"), item.content(), strict=True))
        own = {"lexicon_id": lexicon.id, "digest": item.digest, "model_id": item.model_id}
        return own | _origin(item) | content

    new = [item for digest, item in firsts.items() if digest not in ids]
    for first in range(0, len(new), _ROWS_A_QUERY):
        ids |= insert_by_digest(db, table, list(map(values, new[first : first + _ROWS_A_QUERY])))
    return ids


def _origin(item: Source) -> dict[str, Any]:
    return {"source": item.source, "offset_seconds": item.offset_seconds}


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
        insert(db, schema.backgrounds, lexicon_id=lexicon.id, recording_id=recording)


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


def column(db: sa.Connection, wanted: sa.Column, ids: Iterable[int]) -> dict[int, Any]:
    key = wanted.table.c.id
    query = sa.select(key, wanted)
    return {n: value for run in runs(ids) for n, value in db.execute(query.where(key.in_(run)))}


def sounds(db: sa.Connection, examples: Sequence[Example], margin: float) -> list[bytes]:
    """The PCM of each that is still stored, with `margin` seconds on both sides."""
    data = column(db, schema.recordings.c.data, (example.recording for example in examples))

    def place(seconds: float) -> int:
        return 2 * max(0, round(seconds * RATE))

    return [
        data[e.recording][place(e.start - margin) : place(e.end + margin)]
        for e in examples
        if e.recording in data
    ]


def runs(keys: Iterable[Any]) -> list[list[Any]]:
    """Few enough at a time for one query."""
    unique = list(set(keys))
    return [unique[n : n + _IDS_A_QUERY] for n in range(0, len(unique), _IDS_A_QUERY)]


def rows(db: sa.Connection, table: sa.Table, lexicon: Lexicon) -> Iterator[sa.Row]:
    """Its recordings or pictures, read one at a time."""
    for row in db.scalars(
        sa.select(table.c.id).filter_by(lexicon_id=lexicon.id).order_by("id")
    ).all():
        yield db.execute(sa.select(table).filter_by(id=row)).one()


def speech_model(db: sa.Connection, name: str) -> str:
    """The model that encoded its oldest recording, if it has any."""
    query = sa.select(schema.recordings.c.model_id).join(schema.lexicons).filter_by(name=name)
    return db.scalar(query.order_by(schema.recordings.c.id).limit(1)) or ""


def stale(db: sa.Connection, table: sa.Table, lexicon: Lexicon, model_id: str) -> Sequence[int]:
    """The recordings or pictures that another model encoded."""
    query = sa.select(table.c.id).filter_by(lexicon_id=lexicon.id)
    return db.scalars(query.where(table.c.model_id != model_id)).all()


def set_encoding(
    db: sa.Connection, table: sa.Table, lexicon: Lexicon, row: int, model_id: str, encoding: bytes
) -> None:
    query = table.update().filter_by(id=row, lexicon_id=lexicon.id)
    db.execute(query.values(model_id=model_id, encoding=encoding))


def words(db: sa.Connection, lexicon: Lexicon, only: Collection[str] | None = None) -> list[Word]:
    """Learned words best first, then taught ones in the order that they came."""
    wanted = [schema.words.c.lexicon_id == lexicon.id]
    if only is not None:
        wanted.append(schema.words.c.name.in_(only))

    def parts(table: sa.Table, *names: str) -> dict[int, list[Any]]:
        query = sa.select(table.c.word_id, *table.c[names]).join(schema.words).order_by(table.c.id)
        grouped = defaultdict(list)
        for word, *values in db.execute(query.where(*wanted)):
            grouped[word].append(values)
        return grouped

    examples = parts(schema.examples, "recording_id", "start_seconds", "end_seconds")
    prototypes = parts(schema.prototypes, "picture_id")
    counterexamples = parts(schema.counterexamples, "recording_id")
    rows = db.execute(sa.select(schema.words).where(*wanted).order_by("id"))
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
    db: sa.Connection, lexicon: Lexicon, old: Sequence[Word], new: Sequence[Word]
) -> None:
    """Turn the words `old` into `new`, writing only those that differ."""
    if sorted(old, key=_name) == sorted(new, key=_name):
        return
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
    db.execute(query.values(revision=uuid.uuid4().hex))


def _name(word: Word) -> str:
    return word.name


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
    word_id = insert(db, schema.words, lexicon_id=lexicon.id, **_columns(word))
    for table, rows in _parts(word).items():
        if rows:
            db.execute(table.insert().values(word_id=word_id), rows)


def insert(db: sa.Connection, table: sa.Table, **values: object) -> int:
    return int(db.execute(table.insert().returning(table.c.id), values).scalar_one())


def insert_by_digest(
    db: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]
) -> dict[bytes, int]:
    query = table.insert().returning(table.c.digest, table.c.id)
    return dict(db.execute(query, rows).all()) if rows else {}
