"""Carries a lexicon over to a new phoneme model or shape encoder, from its stored sources."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import sqlalchemy as sa

from ostend.v1 import common_pb2
from ostend_services.lexicon import events, guarding, hearing, schema, store
from ostend_services.lexicon.learning import polishing, teaching
from ostend_services.lexicon.seeing import Seeing
from ostend_services.lexicon.speech import Span, Speech
from ostend_services.lexicon.words import Word
from ostend_services.runtime import calls
from ostend_services.runtime.storage import Database

_BATCH = 32


def encode_recordings(database: Database, lexicon: store.Lexicon, ears: hearing.Hearing) -> str:
    """Returns the id of the model that all its recordings now have."""
    with database.read() as db:
        present = store.speech_model(db, lexicon.name)
    model_id = ears.model_id(present)
    _encode_again(
        database,
        schema.recordings,
        lexicon,
        model_id,
        lambda pcms: [ears.encode(pcm, model_id) for pcm in pcms],
    )
    return model_id


def encode_pictures(database: Database, lexicon: store.Lexicon, eyes: Seeing) -> None:
    def encode(files: Sequence[bytes]) -> list[bytes | None]:
        results = eyes.encode([common_pb2.Image(file=file) for file in files], lexicon.encoder)
        return [None if r.HasField("failure") else r.features.SerializeToString() for r in results]

    _encode_again(
        database, schema.pictures, lexicon, eyes.describe(lexicon.encoder).model_id, encode
    )


def refit(database: Database, lexicon: store.Lexicon, ears: hearing.Hearing) -> None:
    """Give every word a template and radius from the present model, all in one step."""
    _refit(database, lexicon, encode_recordings(database, lexicon, ears), ears)
    guarding.settle(database, lexicon.name, ears)


def _refit(
    database: Database, lexicon: store.Lexicon, model_id: str, ears: hearing.Hearing
) -> None:
    while True:
        with database.read() as db:
            lexicon = store.find(db, lexicon.name)
            old = store.words(db, lexicon)
            if all(_fits(word, model_id) for word in old):
                return
            shown = events.shown(db, lexicon)
            wanted = [*shown, *(example.recording for word in old for example in word.examples)]
            encodings = store.column(db, schema.recordings.c.encoding, wanted)
        speech = {n: hearing.recording(encoding) for n, encoding in encodings.items()}
        new = [
            word if _fits(word, model_id) else _refitted(word, speech, shown, ears) for word in old
        ]
        with database.write() as db:
            if store.find(db, lexicon.name) == lexicon:
                store.replace_words(db, lexicon, old, new)
                return


def _fits(word: Word, model_id: str) -> bool:
    return hearing.template(word.template).model_id == model_id


def _refitted(
    word: Word, speech: dict[int, Speech], shown: dict[int, tuple[int, ...]], ears: hearing.Hearing
) -> Word:
    spans = [Span(speech[e.recording], e.start, e.end) for e in word.examples]
    if word.taught:
        (taught,) = teaching.teach([spans], ears)
        return dataclasses.replace(
            word, template=taught.template.features, radius=taught.radius, ceiling=None, brisk=None
        )
    prototypes, said = set(word.prototypes), {example.recording for example in word.examples}
    shown = dict.fromkeys(said, ()) | shown
    meant = np.array([n in said or not prototypes.isdisjoint(some) for n, some in shown.items()])
    template, radius, _ = polishing.fit(spans, [speech[n] for n in shown], meant, ears)
    return dataclasses.replace(word, template=template.features, radius=radius, ceiling=None)


def _encode_again(
    database: Database,
    table: sa.Table,
    lexicon: store.Lexicon,
    model_id: str,
    encode: Callable[[Sequence[bytes]], Sequence[bytes | None]],
) -> None:
    """What the new model cannot encode keeps its data, with an empty encoding, and is not used."""

    def batch(rows: Sequence[int]) -> None:
        with database.read() as db:
            data = store.column(db, table.c.data, rows)
        encodings = encode(list(data.values()))
        with database.write() as db:
            for row, encoding in zip(data, encodings, strict=True):
                store.set_encoding(db, table, lexicon, row, model_id, encoding or b"")

    with database.read() as db:
        rows = store.stale(db, table, lexicon, model_id)
    list(calls.overlap(batch, (rows[n : n + _BATCH] for n in range(0, len(rows), _BATCH))))
