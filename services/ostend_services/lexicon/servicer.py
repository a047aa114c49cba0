"""The lexicon service's gRPC face."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import grpc

from ostend import wire
from ostend.v1 import common_pb2, lexicon_pb2_grpc
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.errors import BadInput, Conflict, Unavailable
from ostend_services.lexicon import (
    archive,
    editing,
    events,
    guarding,
    jobs,
    looking,
    observing,
    replies,
    store,
    tutoring,
)
from ostend_services.lexicon.intake import Intake
from ostend_services.lexicon.library import Library
from ostend_services.lexicon.listening import Listener
from ostend_services.lexicon.words import MAX_PROTOTYPES, Word, named
from ostend_services.runtime import calls, files, messages, metrics, sound
from ostend_services.runtime.settings import Settings
from ostend_services.runtime.skipping import Skips

MAX_EXAMPLES, MAX_EXAMPLE_SECONDS = 10_000, 30
MAX_WARNINGS, MAX_BATCH_WORDS = 100, 32
_USUAL_LIMIT = 6
_PIECE_BYTES = 1 << 20
_METHODS = {
    pb.METHOD_UNSPECIFIED: "default",
    pb.METHOD_DEFAULT: "default",
    pb.METHOD_CELL: "cell",
    pb.METHOD_AUDIO_ONLY: "audio-only",
}

Context = grpc.ServicerContext


class Servicer(lexicon_pb2_grpc.LexiconServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._library = Library(settings)
        self._database, self._ears = self._library.database, self._library.ears

    def close(self) -> None:
        self._library.runner.close()

    def Observe(
        self, requests: Iterator[pb.ObserveRequest], context: Context
    ) -> Iterator[pb.ObserveResponse]:
        first = next(requests, pb.ObserveRequest())
        name, skips = _lexicon(messages.first(iter([first]), "begin")), Skips(first.skip_bad)
        with self._library.intake(name, first.encoder) as intake:
            observation, done = observing.Observation(intake, skips), 0
            for done in observation.take(requests):
                yield pb.ObserveResponse(encoded=done)
            with self._database.write() as db:
                added = observation.commit(db, store.find_or_create(db, name))
        metrics.EVENTS.inc(added)
        yield pb.ObserveResponse(encoded=done, new_events=added, skipped=skips.listed())

    def ObserveEvent(
        self, request: pb.ObserveEventRequest, context: Context
    ) -> pb.ObserveEventResponse:
        name = _lexicon(request.lexicon)
        with self._library.intake(name, request.encoder) as intake:
            observation = observing.Observation(intake, Skips())
            list(observation.take(observing.as_lesson(request)))
            with self._database.write() as db:
                lexicon = store.find_or_create(db, name)
                if added := observation.commit(db, lexicon, passing=True):
                    jobs.ask(db, lexicon, "default")
        metrics.EVENTS.inc(added)
        self._library.runner.wake()
        return pb.ObserveEventResponse(added=bool(added))

    def Learn(self, request: pb.LearnRequest, context: Context) -> Iterator[pb.LearnResponse]:
        if request.method not in _METHODS:
            raise BadInput("BAD_METHOD", f"{request.method} is not a method")
        lexicon = self._library.find(_lexicon(request.lexicon))
        work = self._library.runner.run_now(lexicon, _METHODS[request.method])
        with contextlib.closing(work):
            try:
                while True:
                    stage, fraction = next(work)
                    progress = common_pb2.Progress(stage=stage, fraction=fraction)
                    yield pb.LearnResponse(progress=progress)
            except StopIteration as finished:
                advice = finished.value
        words = self._listed(lexicon.name, lambda word: not word.taught)
        yield pb.LearnResponse(learned=pb.Learned(words=words, advice="" if words else advice))

    def GetLearning(
        self, request: pb.GetLearningRequest, context: Context
    ) -> pb.GetLearningResponse:
        with self._database.read() as db:
            lexicon = store.find(db, _lexicon(request.lexicon))
            job, count = jobs.status(db, lexicon), events.count(db, lexicon)
        if job.asked > job.answered:
            self._library.runner.wake()
        return replies.learning(job, count, lexicon.revision)

    def Teach(self, request: pb.TeachRequest, context: Context) -> pb.TeachResponse:
        name, skips = _lexicon(request.lexicon), Skips(request.skip_bad)
        messages.check_range(len(request.examples), 1, MAX_EXAMPLES, "the number of examples")
        labels = [messages.name(example.word, "a word") for example in request.examples]
        with self._library.intake(name, request.encoder, afresh=True) as intake:

            def take(n: int) -> tutoring.Given:
                example, unnamed = request.examples[n], f"an example of {labels[n]!r}"
                messages.check_count(len(example.pictures), MAX_PROTOTYPES, "pictures")
                recording = _recording(intake, example, unnamed, MAX_EXAMPLE_SECONDS, skips)
                pictures = intake.pictures(example.pictures, skips)
                return tutoring.Given(labels[n], recording, list(filter(None, pictures)))

            given = list(calls.overlap(take, range(len(labels))))
            skips.check_left(sum(bool(example.recording) for example in given))
            silent, warnings = tutoring.teach(
                self._database, name, given, intake.encoder, self._ears
            )
        order = {label: n for n, label in enumerate(dict.fromkeys(labels))}
        words = self._listed(name, lambda word: word.taught and word.name in order)
        words.sort(key=lambda word: order[word.word])
        return pb.TeachResponse(
            words=words,
            silent_examples=silent,
            warnings=warnings[:MAX_WARNINGS],
            skipped=skips.listed(),
        )

    def Calibrate(self, request: pb.CalibrateRequest, context: Context) -> pb.CalibrateResponse:
        name, skips = _lexicon(request.lexicon), Skips(request.skip_bad)
        word = request.word and messages.name(request.word, "a word")
        messages.check_range(
            len(request.recordings), not request.clear, 1000, "the number of recordings"
        )
        words = self._library.ready(name, [word] if word else [], check=True).words
        before = {w.name: w.narrowed_radius for w in words}
        limit = MAX_EXAMPLE_SECONDS if word else guarding.MAX_BACKGROUND_SECONDS
        with self._library.intake(name, afresh=True) as intake:
            found = calls.overlap(
                lambda item: _recording(intake, item, "a recording", limit, skips),
                request.recordings,
            )
            skips.check_left(len(sources := list(filter(None, found))))
            guarding.add(self._database, name, word, sources, request.clear)
        warnings = guarding.settle(self._database, name, self._ears)
        after = self._library.latest(name).words
        narrowed = (w.name for w in after if w.narrowed_radius < before.get(w.name, 0))
        return pb.CalibrateResponse(
            narrowed=narrowed, warnings=warnings[:MAX_WARNINGS], skipped=skips.listed()
        )

    def Listen(self, request: pb.ListenRequest, context: Context) -> pb.ListenResponse:
        name, only = _lexicon(request.lexicon), _words(request.words)
        heard = self._library.listen(name, request.audio, request.best, only)
        metrics.WORDS_HEARD.inc(len(heard))
        return pb.ListenResponse(words=map(replies.heard, heard))

    def StreamingListen(
        self, requests: Iterator[pb.StreamingListenRequest], context: Context
    ) -> Iterator[pb.StreamingListenResponse]:
        config = messages.first(requests, "config")
        name, only = _lexicon(config.lexicon), _words(config.words)
        first = self._library.ready(name, only, check=True)
        listener = Listener(self._library.following(name), only)
        calls.reached(0)
        for news in listener.listen(
            self._ears, first, config.format, messages.audio_chunks(requests)
        ):
            if isinstance(news, float):
                calls.reached(news)
                if config.progress:
                    yield pb.StreamingListenResponse(settled=wire.duration(news))
            else:
                metrics.WORDS_HEARD.inc()
                yield pb.StreamingListenResponse(word=replies.heard(news))

    def Look(self, request: pb.LookRequest, context: Context) -> pb.LookResponse:
        name, reply = _lexicon(request.lexicon), pb.LookResponse()
        channels, encoded = self._library.see(name, request.images)
        seen = iter(looking.look(channels, _views(encoded)))
        for image in encoded:
            if image.HasField("failure"):
                reply.results.add(failure=image.failure)
            else:
                reply.results.add(words=[pb.SeenWord(word=w, score=s) for w, s in next(seen)])
        if request.include_sounds:
            wanted = {word.word for result in reply.results for word in result.words}
            with self._database.read() as db:
                for word in store.words(db, store.find(db, name), wanted):
                    (reply.sounds[word.name],) = replies.sounds(db, word.examples[:1])
        return reply

    def Which(self, request: pb.WhichRequest, context: Context) -> pb.WhichResponse:
        name = _lexicon(request.lexicon)
        messages.check_range(len(request.images), 1, math.inf, "the number of images")
        channels, encoded = self._library.see(name, request.images)
        for n, image in enumerate(encoded):
            if image.HasField("failure") and image.failure.reason != "NO_OBJECT":
                raise BadInput(image.failure.reason, f"image {n + 1}: {image.failure.message}")
        heard = self._library.listen(name, request.audio, False, set())
        fits = iter(looking.fit(channels, _views(encoded), {word.word for word in heard}))
        scores = [next(fits) if image.HasField("features") else 0 for image in encoded]
        best = scores.index(max(scores)) if max(scores) >= 0.5 else None
        return pb.WhichResponse(best=best, scores=scores, words=map(replies.heard, heard))

    def GetWord(self, request: pb.GetWordRequest, context: Context) -> pb.GetWordResponse:
        limit = request.limit if request.HasField("limit") else _USUAL_LIMIT
        messages.check_range(limit, 0, 100, "the limit")
        name, word = _lexicon(request.lexicon), messages.name(request.word, "a word")
        with self._database.read() as db:
            found = store.words(db, store.find(db, name), [word])
            return replies.in_full(db, [named(found, word)], limit)[0]

    def BatchGetWords(
        self, request: pb.BatchGetWordsRequest, context: Context
    ) -> pb.BatchGetWordsResponse:
        messages.check_count(len(request.words), MAX_BATCH_WORDS, "words")
        names = [messages.name(word, "a word") for word in request.words]
        with self._database.read() as db:
            found = store.words(db, store.find(db, _lexicon(request.lexicon)), names)
            found.sort(key=lambda word: names.index(word.name))
            return pb.BatchGetWordsResponse(words=replies.in_full(db, found, _USUAL_LIMIT))

    def ListWords(self, request: pb.ListWordsRequest, context: Context) -> pb.ListWordsResponse:
        return pb.ListWordsResponse(words=self._listed(_lexicon(request.lexicon), lambda _: True))

    def UpdateWord(self, request: pb.UpdateWordRequest, context: Context) -> pb.UpdateWordResponse:
        changes: dict[str, Any] = {}
        if request.HasField("label"):
            changes["name"] = messages.name(request.label, "a label")
        if request.HasField("threshold"):
            changes["threshold"] = round(request.threshold, 6)
            messages.check_range(changes["threshold"], 0.05, 1, "the threshold")
        if request.HasField("confirmed"):
            changes["confirmed"] = request.confirmed
        word = messages.name(request.word, "a word")
        editing.update(self._database, _lexicon(request.lexicon), word, changes)
        return pb.UpdateWordResponse()

    def DeleteWord(self, request: pb.DeleteWordRequest, context: Context) -> pb.DeleteWordResponse:
        word = messages.name(request.word, "a word")
        editing.delete(self._database, _lexicon(request.lexicon), word)
        self._library.forget()
        return pb.DeleteWordResponse()

    def DeleteEvents(
        self, request: pb.DeleteEventsRequest, context: Context
    ) -> pb.DeleteEventsResponse:
        if not (
            request.HasField("source") or request.HasField("since") or request.HasField("until")
        ):
            raise BadInput("NO_CONDITION", "say which events: give a source, or times")
        source = messages.source(request.source) if request.HasField("source") else None
        since = observing.seconds_of(request.since)
        until = observing.seconds_of(request.until) if request.HasField("until") else 1e12
        lexicon = self._library.find(_lexicon(request.lexicon))
        with self._library.runner.paused(lexicon):
            with self._database.write() as db:
                count, lost = events.erase(db, store.same(db, lexicon), source, since, until)
            self._library.forget(lexicon)
        with contextlib.suppress(Unavailable):  # They are deleted, and any later call can do this.
            self._library.ready(lexicon.name)
        return pb.DeleteEventsResponse(events=count, words=lost)

    def Export(self, request: pb.ExportRequest, context: Context) -> Iterator[pb.ExportResponse]:
        with files.scratch() as file:
            with self._database.read() as db:
                archive.write(db, store.find(db, _lexicon(request.lexicon)), file)
            file.seek(0)
            while data := file.read(_PIECE_BYTES):
                yield pb.ExportResponse(data=data)

    def Import(
        self, requests: Iterator[pb.ImportRequest], context: Context
    ) -> Iterator[pb.ImportResponse]:
        name = _lexicon(messages.first(requests, "begin"))
        with self._database.read() as db:
            _check_unused(store.present(db, name))
        with files.uploaded(_until_commit(requests)) as file:
            reading = archive.Reading(file)
            with self._library.intake(name, reading.encoder, afresh=True) as intake:
                for fraction in reading.take(intake):
                    progress = common_pb2.Progress(stage="listening", fraction=fraction)
                    yield pb.ImportResponse(progress=progress)
                with self._database.write() as db:
                    _check_unused(store.present(db, name))
                    reading.commit(db, store.find_or_create(db, name))

    def ListLexicons(
        self, request: pb.ListLexiconsRequest, context: Context
    ) -> pb.ListLexiconsResponse:
        reply = pb.ListLexiconsResponse()
        with self._database.read() as db:
            for name, count, words in store.summaries(db):
                if calls.grant().allows("lexicons", name):
                    reply.lexicons.add(name=name, events=count, words=words)
        return reply

    def DeleteLexicon(
        self, request: pb.DeleteLexiconRequest, context: Context
    ) -> pb.DeleteLexiconResponse:
        with self._database.write() as db:
            lexicon = store.find(db, _lexicon(request.lexicon))
            store.delete(db, lexicon)
        self._library.forget(lexicon)
        return pb.DeleteLexiconResponse()

    def _listed(self, name: str, wanted: Callable[[Word], bool]) -> list[pb.Word]:
        with self._database.read() as db:
            every = store.words(db, store.find(db, name))
            return replies.words(db, [word for word in every if wanted(word) and not word.rejected])


def _lexicon(name: str) -> str:
    return calls.grant().check("lexicons", messages.name(name, "a lexicon's name"))


def _words(names: Sequence[str]) -> set[str]:
    return {messages.name(name, "a word") for name in names}


def _recording(
    intake: Intake, item: Any, unnamed: str, max_seconds: float, skips: Skips
) -> store.Source | None:
    samples = None
    with skips.trying(item.source, unnamed):
        samples = sound.whole(item.audio, max_seconds)
    return None if samples is None else intake.recording(samples, item.source)


def _views(encoded: Sequence[Any]) -> list[bytes]:
    return [image.features.SerializeToString() for image in encoded if image.HasField("features")]


def _until_commit(requests: Iterator[pb.ImportRequest]) -> Iterator[bytes]:
    for request in requests:
        if request.HasField("commit"):
            return
        yield request.data
    raise BadInput("NO_COMMIT", "the file ended without a commit, so nothing was stored")


def _check_unused(lexicon: store.Lexicon | None) -> None:
    if lexicon:
        raise Conflict("NAME_TAKEN", f"there is a lexicon {lexicon.name!r}; give another name")
