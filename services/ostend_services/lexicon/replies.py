"""Words as messages."""

import sqlalchemy as sa

from ostend import wire
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.lexicon import schema, store
from ostend_services.lexicon.vocabulary import Heard
from ostend_services.lexicon.words import Word


def heard(word: Heard) -> pb.HeardWord:
    start, end = wire.duration(round(word.start, 2)), wire.duration(round(word.end, 2))
    return pb.HeardWord(word=word.word, start=start, end=end, score=word.score)


def words(db: sa.Connection, words: list[Word]) -> list[pb.Word]:
    firsts = [word.examples[0] for word in words]
    sounds, offsets = (
        store.column(db, column, (example.recording for example in firsts))
        for column in schema.recordings.c["source", "offset_seconds"]
    )
    images = store.column(db, schema.pictures.c.source, (n for w in words for n in w.prototypes))
    return [
        pb.Word(
            word=word.name,
            phones=word.phones.split(),
            score=word.score,
            audio=sounds[example.recording],
            start=wire.duration(round(offsets[example.recording] + example.start, 3)),
            end=wire.duration(round(offsets[example.recording] + example.end, 3)),
            images=[images[n] for n in word.prototypes],
            examples=len(word.examples),
            taught=word.taught,
            threshold=word.threshold,
        )
        for word, example in zip(words, firsts, strict=True)
    ]
