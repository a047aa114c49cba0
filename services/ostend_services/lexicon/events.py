"""Queries on events. Each function runs in its caller's transaction."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from ostend_services.errors import OverLimit
from ostend_services.lexicon import hearing, schema, store
from ostend_services.lexicon.store import Lexicon
from ostend_services.media.audio import RATE
from ostend_services.runtime import messages

MAX_EVENTS, MAX_SECONDS = 10_000, 8 * 3600
KEPT_EVENTS, KEPT_SECONDS = 2000, 4 * 3600
"""Of those that came one at a time, not counting any that words rest on."""
_SLACK = 0.98
"""Old events go a few at a time, as deleting is slow."""

_events, _links = schema.events, schema.event_pictures


@dataclass(frozen=True)
class Event:
    recording: int
    pictures: Sequence[int]
    source: str
    time: float
    """In seconds since 1970."""
    passing: bool = False
    """Whether it gives way to newer ones."""


def add(db: sa.Connection, lexicon: Lexicon, events: Iterable[Event]) -> int:
    """Count those that were new. One that comes again in a lesson is then kept for good."""
    given: dict[bytes, Event] = {}
    for event in events:
        key = repr((event.recording, sorted(set(event.pictures))))
        given.setdefault(hashlib.sha256(key.encode()).digest(), event)
    for run in store.runs(given):
        held = (_events.c.lexicon_id == lexicon.id, _events.c.digest.in_(run))
        again = [given.pop(d) for d in db.scalars(sa.select(_events.c.digest).where(*held)).all()]
        if not all(event.passing for event in again):
            db.execute(_events.update().where(*held).values(passing=False))
    rows = [
        {
            "lexicon_id": lexicon.id,
            "recording_id": event.recording,
            "digest": digest,
            "observed_at": event.time,
            "source": event.source,
            "passing": event.passing,
        }
        for digest, event in given.items()
    ]
    for digest, row in store.insert_by_digest(db, _events, rows).items():
        links = [{"event_id": row, "picture_id": n} for n in set(given[digest].pictures)]
        db.execute(_links.insert(), links)
    return len(given)


def every(db: sa.Connection, lexicon: Lexicon) -> list[Event]:
    """In the order observed."""
    pictures, mine = defaultdict(list), _events.c.lexicon_id == lexicon.id
    query = sa.select(*_links.c["event_id", "picture_id"]).join(_events).where(mine)
    for event, picture in db.execute(query):
        pictures[event].append(picture)
    query = sa.select(*_events.c["id", "recording_id", "source", "observed_at", "passing"])
    rows = db.execute(query.where(mine).order_by("id"))
    return [Event(recording, sorted(pictures[n]), *rest) for n, recording, *rest in rows]


def shown(db: sa.Connection, lexicon: Lexicon) -> dict[int, tuple[int, ...]]:
    """Each observed recording's pictures. Events that share a recording are one utterance."""
    pictures: dict[int, set[int]] = defaultdict(set)
    for event in every(db, lexicon):
        pictures[event.recording].update(event.pictures)
    return {recording: tuple(sorted(ids)) for recording, ids in pictures.items()}


def count(db: sa.Connection, lexicon: Lexicon) -> int:
    return db.scalar(sa.select(sa.func.count()).where(_events.c.lexicon_id == lexicon.id)) or 0


def check_size(db: sa.Connection, lexicon: Lexicon) -> None:
    messages.check_count(count(db, lexicon), MAX_EVENTS, "events in one lexicon")
    used = sa.select(_events.c.recording_id).filter_by(lexicon_id=lexicon.id)
    size = sa.func.sum(sa.func.length(schema.recordings.c.data))
    check_seconds(
        (db.scalar(sa.select(size).where(schema.recordings.c.id.in_(used))) or 0) / 2 / RATE
    )


def check_seconds(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise OverLimit("AUDIO_TOO_LONG", "a lexicon's events may hold up to 8 hours of sound")


def retire(db: sa.Connection, lexicon: Lexicon) -> bool:
    """Delete the oldest passing events beyond those that are kept, and tell if there were any."""
    seconds = sa.func.length(schema.recordings.c.data) / (2.0 * RATE)
    spare = ~sa.exists().where(schema.examples.c.recording_id == _events.c.recording_id)
    query = sa.select(_events.c.id, seconds).join_from(_events, schema.recordings)
    query = query.where(_events.c.lexicon_id == lexicon.id, _events.c.passing, spare)
    rows = db.execute(query.order_by(_events.c.id.desc())).all()
    if len(rows) <= KEPT_EVENTS and sum(row[1] for row in rows) <= KEPT_SECONDS:
        return False
    total, old = 0.0, []
    for newer, (event, length) in enumerate(rows):
        total += float(length)
        if newer >= _SLACK * KEPT_EVENTS or total > _SLACK * KEPT_SECONDS:
            old.append(event)
    for run in store.runs(old):
        db.execute(_events.delete().where(_events.c.id.in_(run)))
    store.drop_unused(db, lexicon)
    return True


def erase(
    db: sa.Connection, lexicon: Lexicon, source: str | None, since: float, until: float
) -> tuple[int, list[str]]:
    """Delete events, and all that was made from them. Returns their count, and the words lost."""
    chosen = [
        _events.c.lexicon_id == lexicon.id,
        _events.c.observed_at >= since,
        _events.c.observed_at < until,
    ]
    if source is not None:
        recorded = sa.select(schema.recordings.c.id).filter_by(lexicon_id=lexicon.id, source=source)
        chosen.append((_events.c.source == source) | _events.c.recording_id.in_(recorded))
    before = shown(db, lexicon)
    deleted = db.execute(_events.delete().where(*chosen)).rowcount
    after = shown(db, lexicon)
    sounds = before.keys() - after.keys()
    pictures = {p for some in before.values() for p in some}.difference(*after.values())
    old, new, lost = store.words(db, lexicon), [], []
    for word in old:
        examples = [example for example in word.examples if example.recording not in sounds]
        if word.taught or not deleted:
            new.append(word)
        elif examples:  # Its template holds a trace of its rivals too, so it is always made anew.
            kept = [picture for picture in word.prototypes if picture not in pictures]
            new.append(
                dataclasses.replace(
                    word,
                    examples=examples,
                    prototypes=kept,
                    template=hearing.NO_TEMPLATE,
                    ceiling=None,
                )
            )
        elif not word.rejected:
            lost.append(word.name)
    store.replace_words(db, lexicon, old, new)
    store.drop_unused(db, lexicon)
    return deleted, lost
