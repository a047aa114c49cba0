"""Events, and the messages that carry them."""

import datetime
import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from ostend import inputs, wire
from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb


@dataclass(frozen=True)
class Event:
    """Something said, and one or more pictures of the thing that was shown meanwhile."""

    audio: inputs.Audio
    images: Sequence[inputs.Image]
    start: float | None = None
    """Seconds into the audio, like `end`. By default the event is all of it."""
    end: float | None = None
    source: str = ""
    """Who or what observed it, to erase it by."""
    time: datetime.datetime | None = None
    """When it happened. By default, when it is stored."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", listed(self.images))
        inputs.check_times(self.start, self.end)


@dataclass(frozen=True)
class Narration:
    """A video in which things are shown, one at a time, and talked about."""

    video: inputs.File


def listed(images: inputs.Image | Sequence[inputs.Image]) -> Sequence[inputs.Image]:
    """One picture stands for a list of one. An array may be a stack of pictures or embeddings."""
    if isinstance(images, np.ndarray):
        stacked = images.ndim == 4 or (images.ndim == 2 and images.dtype.kind == "f")
        return list(images) if stacked else [images]
    one = isinstance(images, str | bytes | os.PathLike | inputs.Photo) or hasattr(images, "read")
    given: Any = images
    return [given] if one else given if isinstance(given, Sequence) else list(given)


def picture(image: inputs.Image) -> pb.Picture:
    return pb.Picture(image=inputs.image_message(image), source=inputs.source_of(image))


def recording(audio: inputs.Audio) -> pb.Recording:
    return pb.Recording(audio=inputs.audio_message(audio), source=inputs.source_of(audio))


def timestamp(moment: datetime.datetime | None) -> Timestamp | None:
    """A time with no zone is local, as everywhere in Python."""
    if moment is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(moment.astimezone())
    return stamp


def requests(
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
        observed = pb.ObservedAudio(
            audio=inputs.audio_message(audio), source=inputs.source_of(audio)
        )
        for event in some:
            for image in event.images:
                if inputs.identity(image) not in numbers:
                    numbers[inputs.identity(image)] = len(numbers)
                    yield pb.ObserveRequest(picture=picture(image))
            start, end = (None if t is None else wire.duration(t) for t in (event.start, event.end))
            pictures = [numbers[inputs.identity(image)] for image in event.images]
            observed.events.add(
                start=start,
                end=end,
                pictures=pictures,
                source=inputs.text(event.source),
                time=timestamp(event.time),
            )
        yield pb.ObserveRequest(recording=observed)
    for film in films:
        yield pb.ObserveRequest(narration=recording(film.video))
    yield pb.ObserveRequest(commit=common_pb2.Commit())
