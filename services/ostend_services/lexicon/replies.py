"""Words as messages."""

import itertools
from collections.abc import Sequence

import sqlalchemy as sa

from ostend import wire
from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.lexicon import jobs, schema, store
from ostend_services.lexicon.vocabulary import Heard
from ostend_services.lexicon.words import Example, Word, spread
from ostend_services.media import audio
from ostend_services.runtime import messages

_MARGIN_SECONDS = 0.03


def heard(word: Heard) -> pb.HeardWord:
    start, end = wire.duration(round(word.start, 2)), wire.duration(round(word.end, 2))
    return pb.HeardWord(word=word.word, start=start, end=end, score=word.score, image=word.image)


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
            id=word.uid,
            colour=word.colour,
            confirmed=word.confirmed,
        )
        for word, example in zip(words, firsts, strict=True)
    ]


def in_full(db: sa.Connection, some: list[Word], limit: int) -> list[pb.GetWordResponse]:
    shown = [spread(word.prototypes, limit) for word in some]
    pictures = store.column(db, schema.pictures.c.data, itertools.chain(*shown))
    said = iter(sounds(db, [example for word in some for example in word.examples[:limit]]))
    return [
        pb.GetWordResponse(
            word=message,
            sounds=[next(said) for _ in word.examples[:limit]],
            pictures=[pictures[n] for n in own if pictures[n]],
            surface=surface(word),
        )
        for word, message, own in zip(some, words(db, some), shown, strict=True)
    ]


def surface(word: Word) -> pb.Surface | None:
    tensors = ("acoustic_radii", "visual_radii", "bits")
    return messages.stored(pb.Surface, word.surface, *tensors) if word.surface else None


def sounds(db: sa.Connection, examples: Sequence[Example]) -> list[bytes]:
    """Each as a WAV file."""
    return list(map(audio.wav_file, store.sounds(db, examples, _MARGIN_SECONDS)))


def learning(job: jobs.Job, events: int, revision: str) -> pb.GetLearningResponse:
    reply = pb.GetLearningResponse(events=events, revision=revision, message=job.message)
    if job.asked > job.answered:
        reply.state = pb.LEARNING_STATE_RUNNING if job.stage else pb.LEARNING_STATE_QUEUED
        reply.progress.CopyFrom(common_pb2.Progress(stage=job.stage, fraction=job.fraction))
    elif job.asked:
        reply.state = pb.LEARNING_STATE_FAILED if job.failed else pb.LEARNING_STATE_DONE
    return reply
