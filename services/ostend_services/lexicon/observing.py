"""Events, from their messages to rows in one transaction."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence

import sqlalchemy as sa
from google.protobuf.timestamp_pb2 import Timestamp

from ostend import wire
from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.errors import BadInput, OverLimit, about
from ostend_services.lexicon import events, narration, schema, store
from ostend_services.lexicon.intake import Intake
from ostend_services.lexicon.store import Source
from ostend_services.media import audio
from ostend_services.runtime import calls, messages, sound

MAX_PICTURES, MAX_EVENT_PICTURES, MAX_EVENT_SECONDS = 50_000, 100, 120
_BATCH_PICTURES, _BATCH_BYTES = 48, 16 << 20
_YEAR_9999 = 253_370_764_800

_Job = Callable[[], list[Source]]


class Observation:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._pictures: list[Source] = []
        self._recordings: list[Source] = []
        self._shown: list[events.Event] = []
        """By their places in those two lists."""
        self._seconds: list[float] = []
        self._narrations: list[pb.Recording] = []

    def take(self, requests: Iterator[pb.ObserveRequest]) -> Iterator[int]:
        """Encode the stream up to its commit, yielding the count of items done."""
        for into, sources in calls.overlap(lambda job: (job[0], job[1]()), self._jobs(requests)):
            into += sources
            yield len(self._pictures) + len(self._recordings)
        for film in self._narrations:
            with about(messages.source(film.source) or "a video"):
                yield from self._narrated(film)

    def commit(self, db: sa.Connection, lexicon: store.Lexicon, passing: bool = False) -> int:
        """Store it all, and count the events that were new."""
        used = [self._pictures[n] for n in sorted({n for e in self._shown for n in e.pictures})]
        pictures = store.add_pictures(db, lexicon, used, self._intake.encoder)
        recordings = store.add_sources(db, schema.recordings, lexicon, self._recordings)
        stored = (
            events.Event(
                recordings[self._recordings[event.recording].digest],
                [pictures[self._pictures[n].digest] for n in event.pictures],
                event.source,
                event.time,
                passing,
            )
            for event in self._shown
        )
        added = events.add(db, lexicon, stored)
        events.check_size(db, lexicon)
        return added

    def _show(self, pictures: Sequence[int], event: pb.Event) -> None:
        when = seconds_of(event.time) if event.HasField("time") else time.time()
        source = messages.source(event.source)
        self._shown.append(events.Event(len(self._shown), pictures, source, when))

    def _jobs(self, requests: Iterator[pb.ObserveRequest]) -> Iterator[tuple[list[Source], _Job]]:
        batch: list[pb.Picture] = []
        sent = size = 0
        for request in requests:
            step = request.WhichOneof("step")
            if step == "picture":
                batch.append(request.picture)
                sent, size = (
                    sent + 1,
                    size + request.picture.ByteSize(),
                )
                messages.check_count(sent, MAX_PICTURES, "pictures")
            if batch and (step == "commit" or len(batch) == _BATCH_PICTURES or size > _BATCH_BYTES):
                yield self._pictures, functools.partial(self._intake.pictures, batch)
                batch, size = [], 0
            if step == "recording":
                self._note(request.recording, sent)
                yield self._recordings, functools.partial(self._cut, request.recording)
            elif step == "narration":
                self._narrations.append(request.narration)
                messages.check_count(
                    sum(f.ByteSize() for f in self._narrations) >> 20, 1024, "MiB of video"
                )
            elif step == "commit":
                if not (self._shown or self._narrations):
                    raise BadInput("NO_EVENTS", "the lesson has no events")
                return
            elif step != "picture":
                raise BadInput(
                    "BAD_STEP", "after begin come only pictures, recordings, videos and commit"
                )
        raise BadInput("NO_COMMIT", "the lesson ended without a commit, so nothing was stored")

    def _narrated(self, film: pb.Recording) -> Iterator[int]:
        samples, before = (
            sound.whole(film.audio, narration.MAX_SECONDS),
            len(self._shown),
        )
        utterances = self._intake.utterances(samples)
        if not utterances:
            raise BadInput("NO_SPEECH", "no speech is heard in it")
        if max(end - start for start, end in utterances) > MAX_EVENT_SECONDS - 1:
            raise OverLimit(
                "AUDIO_TOO_LONG", f"its speech goes on for {MAX_EVENT_SECONDS} s with no pause"
            )

        def encode(scene: tuple[narration.Span, list[pb.Picture]]) -> tuple[Source, list[Source]]:
            return self._encoded(samples, scene[0], film.source), self._intake.pictures(
                scene[1], lenient=True
            )

        scenes = narration.scenes(
            film.audio.file, film.source, utterances, len(samples) / audio.RATE
        )
        for recording, pictures in calls.overlap(encode, scenes):
            if pictures:
                first = len(self._pictures)
                self._show(range(first, first + len(pictures)), pb.Event())
                self._pictures += pictures
                self._recordings.append(recording)
            messages.check_count(len(self._pictures), MAX_PICTURES, "pictures")
            yield len(self._pictures) + len(self._recordings)
        if len(self._shown) == before:
            message = (
                "no object is found in its frames; for a cluttered scene, use the dinov2 encoder"
            )
            raise BadInput("NO_OBJECT", message)

    def _note(self, recording: pb.ObservedAudio, pictures: int) -> None:
        with about(messages.source(recording.source) or "a recording"):
            if not recording.events or not all(event.pictures for event in recording.events):
                raise BadInput("NO_PICTURES", "it needs an event, and each event a picture")
            messages.check_count(
                len(self._shown) + len(recording.events), events.MAX_EVENTS, "events"
            )
            for event in recording.events:
                messages.check_indices(event.pictures, "an event's pictures", pictures)
                self._show(list(event.pictures), event)

    def _cut(self, recording: pb.ObservedAudio) -> list[Source]:
        with about(recording.source or "a recording"):
            samples = sound.whole(recording.audio)
            spans = [_span(event, len(samples) / audio.RATE) for event in recording.events]
        self._seconds.append(sum(end - start for start, end in spans))
        events.check_seconds(sum(self._seconds))
        encode = functools.partial(self._encoded, samples, source=recording.source)
        return list(calls.overlap(encode, spans))

    def _encoded(self, samples: audio.Samples, span: tuple[float, float], source: str) -> Source:
        first, last = (round(seconds * audio.RATE) for seconds in span)
        return self._intake.recording(samples[first:last], source, span[0])


def as_lesson(request: pb.ObserveEventRequest) -> Iterator[pb.ObserveRequest]:
    count, given = len(request.pictures), request.recording
    messages.check_range(count, 1, MAX_EVENT_PICTURES, "the number of pictures")
    when = request.time if request.HasField("time") else None
    event = pb.Event(pictures=range(count), source=request.source, time=when)
    yield from (pb.ObserveRequest(picture=picture) for picture in request.pictures)
    recording = pb.ObservedAudio(audio=given.audio, source=given.source, events=[event])
    yield pb.ObserveRequest(recording=recording)
    yield pb.ObserveRequest(commit=common_pb2.Commit())


def seconds_of(moment: Timestamp) -> float:
    messages.check_range(moment.seconds, 0, _YEAR_9999, "a time in seconds since 1970")
    messages.check_range(moment.nanos, 0, 999_999_999, "a time's nanoseconds")
    return moment.seconds + moment.nanos / 1e9


def _span(event: pb.Event, length: float) -> tuple[float, float]:
    end = wire.seconds(event.end) if event.HasField("end") else length
    start, end = messages.span(wire.seconds(event.start), end, length)
    if end - start > MAX_EVENT_SECONDS:
        message = (
            f"an event lasts {end - start:.0f} s; give a start and end within {MAX_EVENT_SECONDS} s"
        )
        raise OverLimit("AUDIO_TOO_LONG", message)
    return start, end
