"""Events and examples, and the messages that carry them."""

import datetime
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from ostend import inputs, wire
from ostend.skipping import Skips
from ostend.v1 import common_pb2
from ostend.v1 import lexicon_pb2 as pb

Message = TypeVar("Message")
Example: TypeAlias = tuple[str, inputs.Audio] | tuple[str, inputs.Audio, Sequence[inputs.Image]]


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


def readable(read: Callable[[Any], Message], items: Iterable[Any], skips: Skips) -> list[Message]:
    found = []
    for item in items:
        with skips.trying(inputs.source_of(item)):
            found.append(read(item))
    return found


def timestamp(moment: datetime.datetime | None) -> Timestamp | None:
    """A time with no zone is local, as everywhere in Python."""
    if moment is None:
        return None
    stamp = Timestamp()
    stamp.FromDatetime(moment.astimezone())
    return stamp


def requests(
    name: str, encoder: str, events: Sequence[Event], films: Sequence[Narration], skips: Skips
) -> Iterator[pb.ObserveRequest]:
    """Each picture and each recording is sent once, however many events have it."""
    yield pb.ObserveRequest(begin=name, encoder=encoder, skip_bad=skips.allowed)
    by_audio: dict[Hashable, list[Event]] = {}
    for event in events:
        by_audio.setdefault(inputs.identity(event.audio), []).append(event)
    tried: set[Hashable] = set()
    numbers: dict[Hashable, int] = {}
    sent = len(films)
    for some in by_audio.values():
        observed = pb.ObservedAudio(source=inputs.source_of(some[0].audio))
        for event in some:
            keys = list(map(inputs.identity, event.images))
            for key, image in zip(keys, event.images, strict=True):
                if key not in tried:
                    tried.add(key)
                    for message in readable(picture, [image], skips):
                        numbers[key] = len(numbers)
                        yield pb.ObserveRequest(picture=message)
            if (pictures := [numbers[key] for key in keys if key in numbers]) or not keys:
                observed.events.append(_event(event, pictures))
        for audio in readable(inputs.audio_message, [some[0].audio], skips):
            if observed.events:
                observed.audio.CopyFrom(audio)
                sent += 1
                yield pb.ObserveRequest(recording=observed)
    skips.check_left(sent)
    for film in films:
        yield pb.ObserveRequest(narration=recording(film.video))
    yield pb.ObserveRequest(commit=common_pb2.Commit())


def _event(event: Event, pictures: list[int]) -> pb.Event:
    start, end = (None if t is None else wire.duration(t) for t in (event.start, event.end))
    source, time = inputs.text(event.source), timestamp(event.time)
    return pb.Event(start=start, end=end, pictures=pictures, source=source, time=time)


def examples(given: Iterable[Example], skips: Skips) -> dict[int, pb.Example]:
    """By their places. The pictures of one that is left out go with its word's next example."""
    messages: dict[int, pb.Example] = {}
    shown: dict[str, list[pb.Picture]] = defaultdict(list)
    for n, (word, audio, *images) in enumerate(given):
        shown[word] += readable(picture, listed(images[0]) if images else (), skips)
        for said in readable(recording, [audio], skips):
            messages[n] = pb.Example(
                word=inputs.text(word),
                audio=said.audio,
                source=said.source,
                pictures=shown.pop(word),
            )
    return messages
