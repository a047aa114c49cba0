"""Events, from their messages to rows in one transaction."""

import functools
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import sqlalchemy as sa
from google.protobuf.timestamp_pb2 import Timestamp

from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb
from ostend_services.errors import BadInput, OverLimit, about
from ostend_services.lexicon import events, narration, schema, store
from ostend_services.lexicon.cuts import MAX_EVENT_SECONDS, Cut, cuts_of
from ostend_services.lexicon.intake import Intake
from ostend_services.lexicon.store import Source
from ostend_services.media import audio
from ostend_services.runtime import calls, messages, sound
from ostend_services.runtime.skipping import Skips

MAX_PICTURES, MAX_EVENT_PICTURES = 50_000, 100
_BATCH_PICTURES, _BATCH_BYTES = 48, 16 << 20
_YEAR_9999 = 253_370_764_800

_Sources = list[Source | None]
"""None for one that was skipped."""
_Job = Callable[[], _Sources]


class Observation:
    def __init__(self, intake: Intake, skips: Skips) -> None:
        self._intake, self._skips = intake, skips
        self._pictures: _Sources = []
        self._recordings: _Sources = []
        self._shown: list[events.Event] = []
        """By their places in those two lists."""
        self._seconds, self._counting = 0.0, threading.Lock()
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
        whole = [
            (event, recording, shown)
            for event, recording in zip(self._shown, self._recordings, strict=True)
            if recording and (shown := [p for n in event.pictures if (p := self._pictures[n])])
        ]
        self._skips.check_left(len(whole))
        used = sorted({n for event, _, _ in whole for n in event.pictures})
        pictures = store.add_pictures(
            db, lexicon, [p for n in used if (p := self._pictures[n])], self._intake.encoder
        )
        recordings = store.add_sources(db, schema.recordings, lexicon, [r for _, r, _ in whole])
        stored = (
            events.Event(
                recordings[recording.digest],
                [pictures[picture.digest] for picture in shown],
                event.source,
                event.time,
                passing,
            )
            for event, recording, shown in whole
        )
        added = events.add(db, lexicon, stored)
        events.check_size(db, lexicon)
        return added

    def _show(self, pictures: Sequence[int], event: pb.Event) -> None:
        when = seconds_of(event.time) if event.HasField("time") else time.time()
        source = messages.source(event.source)
        self._shown.append(events.Event(len(self._shown), pictures, source, when))

    def _jobs(self, requests: Iterator[pb.ObserveRequest]) -> Iterator[tuple[_Sources, _Job]]:
        batch: list[pb.Picture] = []
        sent = size = 0
        for request in requests:
            step = request.WhichOneof("step")
            if step == "picture":
                batch.append(request.picture)
                sent, size = sent + 1, size + request.picture.ByteSize()
                messages.check_count(sent, MAX_PICTURES, "pictures")
            if batch and (step == "commit" or len(batch) == _BATCH_PICTURES or size > _BATCH_BYTES):
                yield self._pictures, functools.partial(self._intake.pictures, batch, self._skips)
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
        samples, before = sound.whole(film.audio, narration.MAX_SECONDS), len(self._shown)
        utterances = self._intake.utterances(samples)
        if not utterances:
            raise BadInput("NO_SPEECH", "no speech is heard in it")
        if max(end - start for start, end in utterances) > MAX_EVENT_SECONDS - 1:
            raise OverLimit(
                "AUDIO_TOO_LONG", f"its speech goes on for {MAX_EVENT_SECONDS} s with no pause"
            )

        def encode(scene: tuple[narration.Span, list[pb.Picture]]) -> tuple[Source, list[Source]]:
            frames = self._intake.pictures(scene[1], Skips(allowed=True))
            first, last = (round(seconds * audio.RATE) for seconds in scene[0])
            said = self._intake.recording(samples[first:last], film.source, scene[0][0])
            return said, list(filter(None, frames))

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

    def _cut(self, recording: pb.ObservedAudio) -> _Sources:
        def encode(cut: Cut) -> tuple[int, Source]:
            return cut[0], self._intake.recording(cut[2], recording.source, cut[1])

        def counted() -> Iterator[Cut]:
            for cut in cuts_of(recording, self._skips):
                with self._counting:
                    self._seconds += len(cut[2]) / audio.RATE
                events.check_seconds(self._seconds)
                yield cut

        several = len(recording.events) > 1
        encoded = dict((calls.overlap if several else map)(encode, counted()))
        return list(map(encoded.get, range(len(recording.events))))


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
