"""One lexicon: what it is shown and taught, and what it then hears and sees."""

import itertools
import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ostend import bulk, inputs, wire
from ostend.connection import Connection
from ostend.errors import InputError
from ostend.results import Calibrated, HeardWord, Learned, SeenWord, Taught, Word
from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb
from ostend.v1.lexicon_pb2_grpc import LexiconServiceStub


@dataclass(frozen=True)
class Event:
    """Something said, and one or more pictures of the thing that was shown meanwhile."""

    audio: inputs.Audio
    images: Sequence[inputs.Image]
    start: float | None = None
    """Seconds into the audio, like `end`. By default the event is all of it."""
    end: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.images, str | bytes | os.PathLike | inputs.Photo):
            object.__setattr__(self, "images", [self.images])
        inputs.check_times(self.start, self.end)


@dataclass(frozen=True)
class Narration:
    """A video in which things are shown, one at a time, and talked about."""

    video: inputs.File


class Lexicon:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name = connection, inputs.text(name)

    def observe(
        self,
        events: Iterable[Event | Narration],
        progress: bulk.Progress = bulk.quiet,
        *,
        encoder: str = "",
    ) -> int:
        """Store the events, all or none, and count those that were new.

        The first lesson may choose the `encoder` for pictures: outline, paper, dinov2 or given.
        """
        given, added = list(events), 0
        plain = [event for event in given if isinstance(event, Event)]
        films = [film for film in given if isinstance(film, Narration)]
        total = len(plain) + len({inputs.identity(i) for event in plain for i in event.images})
        lesson = _lesson(self.name, encoder, plain, films)
        for reply in self._connection.converse(self._stub.Observe, lesson):
            # How much a video holds is not known beforehand.
            progress(
                "listening and looking", reply.encoded / (reply.encoded + 1000 if films else total)
            )
            added = reply.new_events
        return added

    def learn(
        self,
        events: Iterable[Event | Narration] | None = None,
        progress: bulk.Progress = bulk.quiet,
        *,
        encoder: str = "",
    ) -> Learned:
        """Observe the events, if any, and find the words in all that has been observed."""
        if events is not None:
            self.observe(events, progress, encoder=encoder)
        for reply in self._connection.stream(self._stub.Learn, pb.LearnRequest(lexicon=self.name)):
            if reply.HasField("progress"):
                progress(reply.progress.stage, reply.progress.fraction)
        return Learned(_words(reply.learned.words), reply.learned.advice)

    def teach(self, examples: Iterable[tuple[str, inputs.Audio]]) -> Taught:
        """Add words from pairs of a word and a recording of it alone."""
        request = pb.TeachRequest(lexicon=self.name)
        for word, audio in examples:
            message, source = inputs.audio_message(audio), inputs.source_of(audio)
            request.examples.add(word=inputs.text(word), audio=message, source=source)
        reply = self._connection.call(self._stub.Teach, request)
        return Taught(_words(reply.words), list(reply.silent_examples), list(reply.warnings))

    def calibrate(
        self, recordings: Iterable[inputs.Audio], *, word: str = "", clear: bool = False
    ) -> Calibrated:
        """Give sound in which `word`, or with none any word, must not be heard from now on."""
        request = pb.CalibrateRequest(lexicon=self.name, word=inputs.text(word), clear=clear)
        for audio in recordings:
            request.recordings.add(
                audio=inputs.audio_message(audio), source=inputs.source_of(audio)
            )
        reply = self._connection.call(self._stub.Calibrate, request)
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
        return bulk.each(lambda audio: self.listen(audio, best=best, words=names), recordings)

    def listen_live(
        self, chunks: Iterable[inputs.Pcm], *, words: Iterable[str] = ()
    ) -> Iterator[HeardWord]:
        """Words as the sound arrives. `chunks` is read on another thread."""
        layout, pieces = inputs.live(chunks)
        config = pb.StreamingListenConfig(lexicon=self.name, format=layout, words=_names(words))
        requests = itertools.chain(
            [pb.StreamingListenRequest(config=config)],
            (pb.StreamingListenRequest(audio=piece) for piece in pieces),
        )
        for reply in self._connection.converse(self._stub.StreamingListen, requests):
            yield _heard(reply.word)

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

    def words(self) -> list[Word]:
        request = pb.ListWordsRequest(lexicon=self.name)
        return _words(self._connection.call(self._stub.ListWords, request).words)

    def label(self, word: str, label: str) -> None:
        """Give a word another name, which it keeps when the lexicon learns again."""
        self._update(word, label=inputs.text(label))

    def set_threshold(self, word: str, threshold: float) -> None:
        """The score at which a word is heard: 0.5 at first, and higher for fewer false alarms."""
        self._update(word, threshold=threshold)

    def forget(self, word: str) -> None:
        """Delete a taught word with its recordings, or reject a learned one for good."""
        request = pb.DeleteWordRequest(lexicon=self.name, word=inputs.text(word))
        self._connection.call(self._stub.DeleteWord, request)

    def delete(self) -> None:
        """Delete the lexicon with all its words, recordings and pictures."""
        self._connection.call(self._stub.DeleteLexicon, pb.DeleteLexiconRequest(lexicon=self.name))

    def _update(self, word: str, **changes: Any) -> None:
        request = pb.UpdateWordRequest(lexicon=self.name, word=inputs.text(word), **changes)
        self._connection.call(self._stub.UpdateWord, request)

    @property
    def _stub(self) -> Any:
        return self._connection.stub(LexiconServiceStub)


def _lesson(
    name: str, encoder: str, events: Sequence[Event], films: Sequence[Narration]
) -> Iterator[pb.ObserveRequest]:
    """Each picture and each recording is sent once, however many events have it."""
    yield pb.ObserveRequest(begin=name, encoder=encoder)
    by_audio: dict[Hashable, list[Event]] = {}
    for event in events:
        by_audio.setdefault(inputs.identity(event.audio), []).append(event)
    numbers: dict[Hashable, int] = {}
    for some in by_audio.values():
        audio = some[0].audio
        recording = pb.ObservedAudio(
            audio=inputs.audio_message(audio), source=inputs.source_of(audio)
        )
        for event in some:
            for image in event.images:
                if inputs.identity(image) not in numbers:
                    numbers[inputs.identity(image)] = len(numbers)
                    message, source = inputs.image_message(image), inputs.source_of(image)
                    yield pb.ObserveRequest(picture=pb.Picture(image=message, source=source))
            start, end = (None if t is None else wire.duration(t) for t in (event.start, event.end))
            pictures = [numbers[inputs.identity(image)] for image in event.images]
            recording.events.add(start=start, end=end, pictures=pictures)
        yield pb.ObserveRequest(recording=recording)
    for film in films:
        video = pb.Recording(
            audio=inputs.audio_message(film.video), source=inputs.source_of(film.video)
        )
        yield pb.ObserveRequest(narration=video)
    yield pb.ObserveRequest(commit=common_pb2.Commit())


def _names(words: Iterable[str]) -> list[str]:
    return list(map(inputs.text, [words] if isinstance(words, str) else words))


def _heard(m: pb.HeardWord) -> HeardWord:
    return HeardWord(m.word, wire.seconds(m.start), wire.seconds(m.end), round(m.score, 4))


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
        )
        for m in messages
    ]
