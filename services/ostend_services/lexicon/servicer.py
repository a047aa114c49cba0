"""The lexicon service's gRPC face."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import grpc

from ostend.v1 import common_pb2, lexicon_pb2_grpc
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.errors import Conflict, about
from ostend_services.lexicon import (
    editing,
    guarding,
    listening,
    replies,
    schema,
    store,
    studying,
    upgrade,
)
from ostend_services.lexicon.hearing import Hearing
from ostend_services.lexicon.intake import Intake, Spool
from ostend_services.lexicon.observing import Observation
from ostend_services.lexicon.seeing import Seeing
from ostend_services.lexicon.vocabulary import Heard, Vocabulary
from ostend_services.lexicon.words import Word, named
from ostend_services.media import audio
from ostend_services.runtime import calls, messages, metrics, sound
from ostend_services.runtime.settings import Settings
from ostend_services.runtime.storage import Database

MAX_EXAMPLES, MAX_EXAMPLE_SECONDS = 10_000, 30
MAX_WARNINGS = 100

Context = grpc.ServicerContext
Result = TypeVar("Result")


class Servicer(lexicon_pb2_grpc.LexiconServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._home = None if settings.database else settings.home
        self._ears, self._eyes = Hearing(settings), Seeing(settings)
        self._database = Database(settings, "lexicon", schema.MIGRATIONS, schema.HEAD)
        self._vocabulary = functools.lru_cache(maxsize=16)(self._load)

    def Observe(
        self, requests: Iterator[pb.ObserveRequest], context: Context
    ) -> Iterator[pb.ObserveResponse]:
        first = next(requests, pb.ObserveRequest())
        name = _lexicon(messages.first(iter([first]), "begin"))
        with self._database.read() as db:
            encoder = store.encoder_for(db, name, first.encoder)
            held = {
                d
                for t in (schema.recordings, schema.pictures)
                for d in store.digest_ids(db, t, name)
            }
        with contextlib.closing(Spool(self._home)) as spool:
            observation, done = Observation(Intake(self._ears, self._eyes, spool, held, encoder)), 0
            for done in observation.take(requests):
                yield pb.ObserveResponse(encoded=done)
            with self._database.write() as db:
                added = observation.commit(db, name)
        metrics.EVENTS.inc(added)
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
        about_each = [f"an example of {label!r}" for label in labels]
        with self._taken(request.examples, about_each, MAX_EXAMPLE_SECONDS) as sources:
            examples = list(zip(labels, sources, strict=True))
            silent, warnings = studying.teach(self._database, name, examples, self._ears)
        order = {label: n for n, label in enumerate(dict.fromkeys(labels))}
        words = self._listed(name, lambda word: word.taught and word.name in order)
        words.sort(key=lambda word: order[word.word])
        return pb.TeachResponse(
            words=words, silent_examples=silent, warnings=warnings[:MAX_WARNINGS]
        )

    def Calibrate(self, request: pb.CalibrateRequest, context: Context) -> pb.CalibrateResponse:
        lexicon = self._find(request.lexicon)
        word = request.word and messages.name(request.word, "a word")
        messages.check_range(
            len(request.recordings), not request.clear, 1000, "the number of recordings"
        )
        upgrade.refit(self._database, lexicon, self._ears)
        words = self._words(self._find(lexicon.name), [word] if word else []).words
        before = {w.name: w.narrowed_radius for w in words}
        limit = MAX_EXAMPLE_SECONDS if word else guarding.MAX_BACKGROUND_SECONDS
        with self._taken(
            request.recordings, ["a recording"] * len(request.recordings), limit
        ) as sources:
            guarding.add(self._database, lexicon.name, word, sources, request.clear)
        warnings = guarding.settle(self._database, lexicon.name, self._ears)
        after = self._words(self._find(lexicon.name)).words
        narrowed = (w.name for w in after if w.narrowed_radius < before.get(w.name, 0))
        return pb.CalibrateResponse(narrowed=narrowed, warnings=warnings[:MAX_WARNINGS])

    def Listen(self, request: pb.ListenRequest, context: Context) -> pb.ListenResponse:
        wanted = {messages.name(word, "a word") for word in request.words}

        def listen(lexicon: store.Lexicon) -> list[Heard]:
            words = self._words(lexicon, wanted)
            if not words.settled:
                raise Conflict("MODEL_MISMATCH", "the lexicon is changing; try again")
            return words.listen(self._ears, request.audio, request.best, wanted)

        heard = self._with_upgrade(
            request.lexicon,
            listen,
            lambda lexicon: upgrade.refit(self._database, lexicon, self._ears),
        )
        metrics.WORDS_HEARD.inc(len(heard))
        return pb.ListenResponse(words=map(replies.heard, heard))

    def StreamingListen(
        self, requests: Iterator[pb.StreamingListenRequest], context: Context
    ) -> Iterator[pb.StreamingListenResponse]:
        config = messages.first(requests, "config")
        wanted = {messages.name(word, "a word") for word in config.words}
        upgrade.refit(self._database, self._find(config.lexicon), self._ears)
        self._words(self._find(config.lexicon), wanted)

        def latest() -> Vocabulary:
            return self._words(self._find(config.lexicon))

        for heard in listening.listen(
            self._ears, config.format, sound.chunks(requests), latest, wanted
        ):
            metrics.WORDS_HEARD.inc()
            yield pb.StreamingListenResponse(word=replies.heard(heard))

    def Look(self, request: pb.LookRequest, context: Context) -> pb.LookResponse:
        def look(lexicon: store.Lexicon) -> pb.LookResponse:
            vocabulary = self._vocabulary(lexicon)
            vocabulary.load_views(self._database)
            encoded = self._eyes.encode(request.images, lexicon.encoder)
            views = [e.features.SerializeToString() for e in encoded if e.HasField("features")]
            seen, reply = (
                iter(vocabulary.look(self._eyes, lexicon.encoder, views)),
                pb.LookResponse(),
            )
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

    def UpdateWord(self, request: pb.UpdateWordRequest, context: Context) -> pb.UpdateWordResponse:
        label = messages.name(request.label, "a label") if request.HasField("label") else None
        threshold = round(request.threshold, 6) if request.HasField("threshold") else None
        messages.check_range(0.5 if threshold is None else threshold, 0.05, 1, "the threshold")
        word = messages.name(request.word, "a word")
        editing.update(self._database, _lexicon(request.lexicon), word, label, threshold)
        return pb.UpdateWordResponse()

    def DeleteWord(self, request: pb.DeleteWordRequest, context: Context) -> pb.DeleteWordResponse:
        editing.delete(
            self._database, _lexicon(request.lexicon), messages.name(request.word, "a word")
        )
        self._vocabulary.cache_clear()
        return pb.DeleteWordResponse()

    def ListLexicons(
        self, request: pb.ListLexiconsRequest, context: Context
    ) -> pb.ListLexiconsResponse:
        reply = pb.ListLexiconsResponse()
        with self._database.read() as db:
            for name, events, words in store.summaries(db):
                if calls.grant().allows("lexicons", name):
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

    @contextlib.contextmanager
    def _taken(
        self, items: Sequence[Any], unnamed: Sequence[str], max_seconds: float
    ) -> Iterator[list[store.Source]]:
        """Recordings, ready to be stored. `unnamed` is what to call each if it has no source."""
        with contextlib.closing(Spool(self._home)) as spool:
            intake = Intake(self._ears, self._eyes, spool, set())

            def take(n: int) -> store.Source:
                with about(messages.source(items[n].source) or unnamed[n]):
                    samples = audio.join(sound.decode(items[n].audio, max_seconds))
                return intake.recording(samples, items[n].source)

            yield list(calls.overlap(take, range(len(items))))

    def _find(self, name: str) -> store.Lexicon:
        with self._database.read() as db:
            return store.find(db, _lexicon(name))

    def _words(self, lexicon: store.Lexicon, required: Iterable[str] = ()) -> Vocabulary:
        vocabulary = self._vocabulary(lexicon)
        for name in required:
            named(vocabulary.words, name)
        return vocabulary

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
        try:
            return work(self._find(name))
        except Conflict as error:
            if error.reason != "MODEL_MISMATCH":
                raise
        mend(self._find(name))
        return work(self._find(name))

    def _listed(self, name: str, wanted: Callable[[Word], bool]) -> list[pb.Word]:
        with self._database.read() as db:
            every = store.words(db, store.find(db, name))
            return replies.words(db, [word for word in every if wanted(word) and not word.rejected])


def _lexicon(name: str) -> str:
    return calls.grant().check("lexicons", messages.name(name, "a lexicon's name"))
