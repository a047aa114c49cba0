"""One lexicon: what it is shown and taught, and what it then hears and sees."""

import datetime
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ostend import bulk, inputs, lessons, outputs, results, resuming, spreading, wire
from ostend.connection import Connection
from ostend.errors import InputError, ServerError
from ostend.lessons import Event, Example, Narration
from ostend.results import Calibrated, HeardWord, Learned, SeenWord, Taught, Word
from ostend.skipping import OnBad, Skips
from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb
from ostend.v1.lexicon_pb2_grpc import LexiconServiceStub

_METHODS = {
    "default": pb.METHOD_DEFAULT,
    "cell": pb.METHOD_CELL,
    "audio-only": pb.METHOD_AUDIO_ONLY,
}
_STATES = dict(enumerate(("idle", "queued", "running", "done", "failed")))
_PIECE_BYTES, _BATCH_WORDS = 1 << 20, 32
_DRIFT_SECONDS = 0.2
"""How far a word's end may move when its sound is heard again."""


class Lexicon:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name = connection, inputs.text(name)

    def observe(
        self,
        events: Iterable[Event | Narration],
        progress: bulk.Progress = bulk.quiet,
        *,
        encoder: str = "",
        on_bad: OnBad = None,
    ) -> int:
        """Store the events in one step, and count those that were new.

        The first lesson may choose the `encoder` for pictures: outline, paper, dinov2 or given.
        """
        given = list(events)
        plain = [event for event in given if isinstance(event, Event)]
        films = [film for film in given if isinstance(film, Narration)]
        total = len(plain) + len({inputs.identity(i) for event in plain for i in event.images})
        with Skips(on_bad) as skips:
            lesson = lessons.requests(self.name, encoder, plain, films, skips)
            for reply in self._connection.converse(self._stub.Observe, lesson):
                # How much a video holds is not known beforehand.
                share = reply.encoded / (reply.encoded + 1000 if films else total)
                progress("listening and looking", share)
            skips.add(reply.skipped)
        return int(reply.new_events)

    def observe_event(
        self,
        audio: inputs.Audio,
        images: inputs.Image | Sequence[inputs.Image],
        *,
        source: str = "",
        time: datetime.datetime | None = None,
        encoder: str = "",
    ) -> bool:
        """Store one event, and tell if it was new. The lexicon then learns in the background."""
        request = pb.ObserveEventRequest(
            lexicon=self.name,
            recording=lessons.recording(audio),
            pictures=map(lessons.picture, lessons.listed(images)),
            source=inputs.text(source),
            time=lessons.timestamp(time),
            encoder=encoder,
        )
        return bool(self._connection.call(self._stub.ObserveEvent, request).added)

    def learning(self) -> results.Learning:
        """How far its latest learning has come."""
        m = self._connection.call(self._stub.GetLearning, pb.GetLearningRequest(lexicon=self.name))
        stage, fraction = m.progress.stage, round(m.progress.fraction, 3)
        return results.Learning(_STATES[m.state], stage, fraction, m.message, m.events, m.revision)

    def wait(self, timeout: float = 600) -> results.Learning:
        """`learning`, once the words take in every event so far."""
        deadline = time.monotonic() + timeout
        while (learning := self.learning()).state in ("queued", "running"):
            if time.monotonic() > deadline:
                raise ServerError("DEADLINE_EXCEEDED", "the lexicon is still learning")
            time.sleep(0.05)
        return learning

    def learn(
        self,
        events: Iterable[Event | Narration] | None = None,
        progress: bulk.Progress = bulk.quiet,
        *,
        encoder: str = "",
        method: str = "default",
        on_bad: OnBad = None,
    ) -> Learned:
        """Observe the events, if any, and find the words in all that has been observed."""
        if method not in _METHODS:
            message = f"there is no method {method!r}, only default, cell and audio-only"
            raise InputError("BAD_METHOD", message)
        request = pb.LearnRequest(lexicon=self.name, method=_METHODS[method])
        if events is not None:
            self.observe(events, progress, encoder=encoder, on_bad=on_bad)
        for reply in self._connection.stream(self._stub.Learn, request):
            if reply.HasField("progress"):
                progress(reply.progress.stage, reply.progress.fraction)
        return Learned(_words(reply.learned.words), reply.learned.advice)

    def teach(
        self, examples: Iterable[Example], *, encoder: str = "", on_bad: OnBad = None
    ) -> Taught:
        """Add words from pairs of a word and a recording of it alone. Pictures may come third."""
        with Skips(on_bad) as skips:
            given = lessons.examples(examples, skips)
            skips.check_left(len(given))
            request = pb.TeachRequest(
                lexicon=self.name, examples=given.values(), encoder=encoder, skip_bad=skips.allowed
            )
            reply = self._connection.call(self._stub.Teach, request)
            skips.add(reply.skipped)
        places = list(given)
        silent = [places[n] for n in reply.silent_examples]
        return Taught(_words(reply.words), silent, list(reply.warnings))

    def calibrate(
        self,
        recordings: Iterable[inputs.Audio],
        *,
        word: str = "",
        clear: bool = False,
        on_bad: OnBad = None,
    ) -> Calibrated:
        """Give sound in which `word`, or with none any word, must not be heard from now on."""
        with Skips(on_bad) as skips:
            request = pb.CalibrateRequest(
                lexicon=self.name,
                word=inputs.text(word),
                recordings=lessons.readable(lessons.recording, recordings, skips),
                clear=clear,
                skip_bad=skips.allowed,
            )
            skips.check_left(len(request.recordings))
            reply = self._connection.call(self._stub.Calibrate, request)
            skips.add(reply.skipped)
        return Calibrated(list(reply.narrowed), list(reply.warnings))

    def listen(
        self, audio: inputs.Audio, *, best: bool = False, words: Iterable[str] = ()
    ) -> list[HeardWord]:
        """The words in a recording, or only those of `words`. With `best`, the nearest even if none
        reaches its threshold."""
        request = pb.ListenRequest(
            lexicon=self.name, audio=inputs.audio_message(audio), best=best, words=_names(words)
        )
        return list(map(_heard, self._connection.call(self._stub.Listen, request).words))

    def listen_each(
        self, recordings: Iterable[inputs.Audio], *, best: bool = False, words: Iterable[str] = ()
    ) -> Iterator[list[HeardWord] | InputError]:
        """`listen` for many recordings at once. A bad one gives its error in its place."""
        names = _names(words)

        def heard(via: Connection, audio: inputs.Audio) -> list[HeardWord]:
            return Lexicon(via, self.name).listen(audio, best=best, words=names)

        services = ["phoneme", "segment", "lexicon"]
        return spreading.each(self._connection, services, heard, recordings)

    def listen_live(
        self, chunks: Iterable[inputs.Pcm], *, words: Iterable[str] = ()
    ) -> Iterator[HeardWord]:
        """Words as the sound arrives. `chunks` is read on another thread."""
        stream, settled, last = resuming.Stream(self._connection, chunks), 0.0, 0.0
        config = pb.StreamingListenConfig(
            lexicon=self.name, format=stream.layout, words=_names(words), progress=True
        )

        def requests(pieces: Iterator[bytes]) -> Iterator[pb.StreamingListenRequest]:
            yield pb.StreamingListenRequest(config=config)
            yield from (pb.StreamingListenRequest(audio=piece) for piece in pieces)

        for began, resumed, reply in stream.replies(self._stub.StreamingListen, requests):
            if reply.HasField("settled"):
                settled = max(settled, began + wire.seconds(reply.settled))
                stream.settle(settled)
                continue
            heard = _heard(reply.word, began)
            told = heard.end < settled - _DRIFT_SECONDS or (heard.start + heard.end) / 2 < last
            if not (resumed and told):
                last = max(last, heard.end)
                yield heard

    def look(self, image: inputs.Image) -> list[SeenWord]:
        """The names for the thing in a picture, best first."""
        (result,) = self.look_each([image])
        if isinstance(result, InputError):
            raise result
        return result

    def look_each(self, images: Iterable[inputs.Image]) -> Iterator[list[SeenWord] | InputError]:
        """`look` for many pictures at once. A bad one gives its error in its place."""

        def call(some: list[Any]) -> Any:
            request = pb.LookRequest(lexicon=self.name, images=some)
            return self._connection.call(self._stub.Look, request).results

        for seen in bulk.each_image(call, images):
            if isinstance(seen, InputError):
                yield seen
            else:
                yield [SeenWord(m.word, round(m.score, 4)) for m in seen.words]

    def which(self, audio: inputs.Audio, images: Iterable[inputs.Image]) -> results.Choice:
        """Which of the pictures an utterance means."""
        request = pb.WhichRequest(
            lexicon=self.name,
            audio=inputs.audio_message(audio),
            images=map(inputs.image_message, images),
        )
        reply = self._connection.call(self._stub.Which, request)
        best, scores = reply.best if reply.HasField("best") else None, reply.scores
        return results.Choice(best, [round(s, 4) for s in scores], list(map(_heard, reply.words)))

    def word(self, word: str, limit: int = 6) -> results.Evidence:
        """A word with up to `limit` of its sounds and of its pictures, and its surface."""
        request = pb.GetWordRequest(lexicon=self.name, word=inputs.text(word), limit=limit)
        return _evidence(self._connection.call(self._stub.GetWord, request))

    def report(self) -> str:
        """A self-contained HTML page of its words."""
        from ostend import report

        names = [word.word for word in self.words()]
        found: list[results.Evidence] = []
        for n in range(0, len(names), _BATCH_WORDS):
            request = pb.BatchGetWordsRequest(lexicon=self.name, words=names[n : n + _BATCH_WORDS])
            found += map(_evidence, self._connection.call(self._stub.BatchGetWords, request).words)
        return report.page(self.name, found)

    def words(self) -> list[Word]:
        request = pb.ListWordsRequest(lexicon=self.name)
        return _words(self._connection.call(self._stub.ListWords, request).words)

    def label(self, word: str, label: str) -> None:
        """Give a word another name, which it keeps when the lexicon learns again."""
        self._update(word, label=inputs.text(label))

    def confirm(self, word: str) -> None:
        """Vouch for a learned word. It is then kept, and learning asks less of new ones."""
        self._update(word, confirmed=True)

    def set_threshold(self, word: str, threshold: float) -> None:
        """The score at which a word is heard: 0.5 at first, and higher for fewer false alarms."""
        self._update(word, threshold=threshold)

    def forget(self, word: str) -> None:
        """Delete a taught word with its recordings, or reject a learned one for good."""
        request = pb.DeleteWordRequest(lexicon=self.name, word=inputs.text(word))
        self._connection.call(self._stub.DeleteWord, request)

    def erase(
        self,
        *,
        source: str | None = None,
        since: datetime.datetime | None = None,
        until: datetime.datetime | None = None,
    ) -> results.Erased:
        """Delete the events that meet all the conditions, with their recordings and pictures."""
        request = pb.DeleteEventsRequest(
            lexicon=self.name,
            source=source and inputs.text(source),
            since=lessons.timestamp(since),
            until=lessons.timestamp(until),
        )
        reply = self._connection.call(self._stub.DeleteEvents, request)
        return results.Erased(reply.events, list(reply.words))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Export it, with its recordings and pictures, to a file that only its owner can read."""
        replies = self._connection.stream(self._stub.Export, pb.ExportRequest(lexicon=self.name))
        outputs.write(path, (reply.data for reply in replies))

    def load(self, file: inputs.File, progress: bulk.Progress = bulk.quiet) -> None:
        """Import what `save` wrote. The lexicon must not exist yet."""

        def requests() -> Iterator[pb.ImportRequest]:
            yield pb.ImportRequest(begin=self.name)
            with inputs.opened(file) as stream:
                while data := stream.read(_PIECE_BYTES):
                    yield pb.ImportRequest(data=data)
            yield pb.ImportRequest(commit=common_pb2.Commit())

        for reply in self._connection.converse(self._stub.Import, requests()):
            progress(reply.progress.stage, reply.progress.fraction)

    def delete(self) -> None:
        """Delete the lexicon with all its words, recordings and pictures."""
        self._connection.call(self._stub.DeleteLexicon, pb.DeleteLexiconRequest(lexicon=self.name))

    def _update(self, word: str, **changes: Any) -> None:
        request = pb.UpdateWordRequest(lexicon=self.name, word=inputs.text(word), **changes)
        self._connection.call(self._stub.UpdateWord, request)

    @property
    def _stub(self) -> Any:
        return self._connection.stub(LexiconServiceStub)


def _names(words: Iterable[str]) -> list[str]:
    return list(map(inputs.text, [words] if isinstance(words, str) else words))


def _heard(m: pb.HeardWord, began: float = 0) -> HeardWord:
    start, end = (round(began + wire.seconds(time), 2) for time in (m.start, m.end))
    return HeardWord(m.word, start, end, round(m.score, 4), m.image)


def _evidence(m: pb.GetWordResponse) -> results.Evidence:
    tensors = (m.surface.acoustic_radii, m.surface.visual_radii, m.surface.bits)
    surface = results.Surface(*map(wire.unpack, tensors)) if m.HasField("surface") else None
    return results.Evidence(_words([m.word])[0], list(m.sounds), list(m.pictures), surface)


def _words(messages: Iterable[pb.Word]) -> list[Word]:
    return [
        Word(
            m.word,
            list(m.phones),
            round(m.score, 4),
            m.audio,
            wire.seconds(m.start),
            wire.seconds(m.end),
            list(m.images),
            m.examples,
            m.taught,
            round(m.threshold, 4),
            m.id,
            m.colour,
            m.confirmed,
        )
        for m in messages
    ]
