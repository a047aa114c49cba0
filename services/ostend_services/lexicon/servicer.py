"""The lexicon service's gRPC face."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TypeVar

import grpc
import sqlalchemy as sa

from ostend import wire
from ostend.v1 import common_pb2, lexicon_pb2_grpc
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.errors import BadInput, Conflict, NotFound, about
from ostend_services.lexicon import schema, store, studying, upgrade
from ostend_services.lexicon.hearing import Hearing
from ostend_services.lexicon.intake import Intake, Spool
from ostend_services.lexicon.observing import Observation
from ostend_services.lexicon.seeing import Seeing
from ostend_services.lexicon.vocabulary import Vocabulary
from ostend_services.lexicon.words import Word
from ostend_services.media import audio
from ostend_services.runtime import calls, messages, sound
from ostend_services.runtime.settings import Settings
from ostend_services.runtime.storage import Database

MAX_EXAMPLES, MAX_EXAMPLE_SECONDS = 10_000, 30

Context = grpc.ServicerContext
Result = TypeVar("Result")


class Servicer(lexicon_pb2_grpc.LexiconServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._home = settings.home
        self._ears, self._eyes = Hearing(settings), Seeing(settings)
        self._database = Database(settings.home / "lexicon.sqlite", schema.MIGRATIONS, schema.HEAD)
        self._vocabulary = functools.lru_cache(maxsize=16)(self._load)

    def Observe(
        self, requests: Iterator[pb.ObserveRequest], context: Context
    ) -> Iterator[pb.ObserveResponse]:
        first = next(requests, None)
        if first is None or not first.HasField("begin"):
            raise BadInput("NO_BEGIN", "a lesson must start with begin")
        name = _lexicon(first.begin)
        with self._database.read() as db:
            held = {
                d
                for t in (schema.recordings, schema.pictures)
                for d in store.digest_ids(db, t, name)
            }
        with contextlib.closing(Spool(self._home)) as spool:
            observation, done = Observation(Intake(self._ears, self._eyes, spool, held)), 0
            for done in observation.take(requests):
                yield pb.ObserveResponse(encoded=done)
            with self._database.write() as db:
                added = observation.commit(db, name)
        yield pb.ObserveResponse(encoded=done, new_events=added)

    def Learn(self, request: pb.LearnRequest, context: Context) -> Iterator[pb.LearnResponse]:
        name = _lexicon(request.lexicon)
        work = studying.learn(self._database, name, self._ears, self._eyes)
        try:
            while True:
                stage, fraction = next(work)
                yield pb.LearnResponse(progress=common_pb2.Progress(stage=stage, fraction=fraction))
        except StopIteration as finished:
            advice = finished.value
        words = self._listed(name, lambda word: not word.taught)
        yield pb.LearnResponse(learned=pb.Learned(words=words, advice="" if words else advice))

    def Teach(self, request: pb.TeachRequest, context: Context) -> pb.TeachResponse:
        name = _lexicon(request.lexicon)
        messages.check_range(len(request.examples), 1, MAX_EXAMPLES, "the number of examples")
        labels = [messages.name(example.word, "a word") for example in request.examples]
        with contextlib.closing(Spool(self._home)) as spool:
            intake = Intake(self._ears, self._eyes, spool, set())

            def take(example: pb.Example) -> store.Source:
                with about(messages.source(example.source) or f"an example of {example.word!r}"):
                    samples = audio.join(sound.decode(example.audio, MAX_EXAMPLE_SECONDS))
                return intake.recording(samples, example.source)

            examples = list(zip(labels, calls.overlap(take, request.examples), strict=True))
            silent = studying.teach(self._database, name, examples, self._ears)
        order = {label: n for n, label in enumerate(dict.fromkeys(labels))}
        words = self._listed(name, lambda word: word.taught and word.name in order)
        words.sort(key=lambda word: order[word.word])
        return pb.TeachResponse(words=words, silent_examples=silent)

    def Listen(self, request: pb.ListenRequest, context: Context) -> pb.ListenResponse:
        heard = self._with_upgrade(
            request.lexicon,
            lambda lexicon: self._vocabulary(lexicon).listen(
                self._ears, request.audio, request.best
            ),
            lambda lexicon: upgrade.refit(self._database, lexicon, self._ears),
        )
        reply = pb.ListenResponse()
        for word in heard:
            start, end = wire.duration(round(word.start, 2)), wire.duration(round(word.end, 2))
            reply.words.add(word=word.word, start=start, end=end, score=word.score)
        return reply

    def Look(self, request: pb.LookRequest, context: Context) -> pb.LookResponse:
        def look(lexicon: store.Lexicon) -> pb.LookResponse:
            vocabulary = self._vocabulary(lexicon)
            vocabulary.load_views(self._database)
            encoded = self._eyes.encode(request.images)
            views = [e.features.SerializeToString() for e in encoded if e.HasField("features")]
            seen, reply = iter(vocabulary.look(self._eyes, views)), pb.LookResponse()
            for image in encoded:
                if image.HasField("failure"):
                    reply.results.add(failure=image.failure)
                else:
                    reply.results.add(words=[pb.SeenWord(word=w, score=s) for w, s in next(seen)])
            return reply

        def mend(lexicon: store.Lexicon) -> None:
            upgrade.encode_pictures(self._database, lexicon, self._eyes)
            self._vocabulary.cache_clear()

        return self._with_upgrade(request.lexicon, look, mend)

    def ListWords(self, request: pb.ListWordsRequest, context: Context) -> pb.ListWordsResponse:
        return pb.ListWordsResponse(words=self._listed(_lexicon(request.lexicon), lambda _: True))

    def LabelWord(self, request: pb.LabelWordRequest, context: Context) -> pb.LabelWordResponse:
        name, label = messages.name(request.word, "a word"), messages.name(request.label, "a label")
        with self._database.write() as db:
            lexicon = store.find(db, _lexicon(request.lexicon))
            old = {word.name: word for word in store.words(db, lexicon)}
            if name not in old:
                raise NotFound("NO_WORD", f"the lexicon {lexicon.name!r} has no word {name!r}")
            if label != name and label in old:
                raise Conflict("NAME_TAKEN", f"the lexicon already has a word {label!r}")
            new = dataclasses.replace(old[name], name=label, labelled=True)
            store.replace_words(db, lexicon, [old[name]], [new])
        return pb.LabelWordResponse()

    def ListLexicons(
        self, request: pb.ListLexiconsRequest, context: Context
    ) -> pb.ListLexiconsResponse:
        reply = pb.ListLexiconsResponse()
        with self._database.read() as db:
            for name, events, words in store.summaries(db):
                reply.lexicons.add(name=name, events=events, words=words)
        return reply

    def DeleteLexicon(
        self, request: pb.DeleteLexiconRequest, context: Context
    ) -> pb.DeleteLexiconResponse:
        with self._database.write() as db:
            store.delete(db, store.find(db, _lexicon(request.lexicon)))
        self._vocabulary.cache_clear()
        self._database.scrub()
        return pb.DeleteLexiconResponse()

    def _load(self, lexicon: store.Lexicon) -> Vocabulary:
        with self._database.read() as db:
            return Vocabulary(store.words(db, lexicon))

    def _with_upgrade(
        self,
        name: str,
        work: Callable[[store.Lexicon], Result],
        mend: Callable[[store.Lexicon], None],
    ) -> Result:
        """Do the work. If the lexicon proves to be from other models, mend it and try again."""

        def find() -> store.Lexicon:
            with self._database.read() as db:
                return store.find(db, _lexicon(name))

        try:
            return work(find())
        except Conflict as error:
            if error.reason != "MODEL_MISMATCH":
                raise
        mend(find())
        return work(find())

    def _listed(self, name: str, wanted: Callable[[Word], bool]) -> list[pb.Word]:
        with self._database.read() as db:
            return _messages(db, list(filter(wanted, store.words(db, store.find(db, name)))))


def _lexicon(name: str) -> str:
    return messages.name(name, "a lexicon's name")


def _messages(db: sa.Connection, words: list[Word]) -> list[pb.Word]:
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
        )
        for word, example in zip(words, firsts, strict=True)
    ]
