"""A request's speech as frames, from audio, from features or from the cache."""

import dataclasses
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2, phoneme_pb2_grpc
from ostend.v1 import segment_pb2 as pb
from ostend_services.errors import BadInput, Conflict, OverLimit, about
from ostend_services.runtime import calls, messages
from ostend_services.runtime.peers import Peer
from ostend_services.runtime.settings import Settings
from ostend_services.segment.cache import FeatureCache
from ostend_services.segment.frames import FRAME_SECONDS, Detail, Frames, Segment

MIN_SEGMENT_FRAMES, MAX_SEGMENT_FRAMES = 3, 1500
MAX_TOTAL_FRAMES = 6 * 180_000
_LONG_BYTES, _MAX_UNTRIMMED_SECONDS = 1 << 20, 600


class Reader:
    def __init__(self, settings: Settings) -> None:
        self.phoneme = Peer("phoneme", settings, phoneme_pb2_grpc.PhonemeServiceStub)
        """Needed only by callers who send plain audio."""
        self._cache = FeatureCache()

    def read(
        self,
        items: Sequence[pb.Speech],
        limits: Mapping[int, float],
        detail: bool = False,
        left: Collection[int] = (),
    ) -> list[Frames]:
        """`limits` are in seconds, by place. The audio in the places that are `left` is for
        `pieces`, and has no frames here."""
        speech = {n: self._features(i) for n, i in enumerate(items) if not i.HasField("audio")}
        model = next((frames.model_id for frames in speech.values()), "")
        plain = [n for n in range(len(items)) if n not in speech and n not in left]
        encoded = calls.overlap(
            lambda n: self._encode(items[n], detail, model, limits.get(n)), plain
        )
        speech |= zip(plain, encoded, strict=True)
        check_alike(read := list(speech.values()))
        return [read[0].window(0, 0) if n in left else speech[n] for n in range(len(items))]

    def pieces(self, item: pb.Speech, like: Frames) -> Iterator[Frames]:
        """A file's frames as they are encoded, by the model of `like`."""
        request, file = phoneme_pb2.StreamingRecognizeRequest, item.audio.file
        config = phoneme_pb2.StreamingConfig(
            whole_file=True, include_features=True, model=like.model_id
        )
        parts = (request(audio=file[n : n + _LONG_BYTES]) for n in range(0, len(file), _LONG_BYTES))
        with about(messages.source(item.source)):
            for reply in self.phoneme.converse(
                self.phoneme.stub.StreamingRecognize,
                itertools.chain([request(config=config)], parts),
            ):
                check_alike([like, frames := frames_of(reply.features)])
                yield frames

    def _features(self, item: pb.Speech) -> Frames:
        if item.HasField("features"):
            frames = frames_of(item.features)
            self._cache.put(
                messages.digest_of(item.features), dataclasses.replace(frames, detail=None)
            )
            return frames
        if not item.HasField("digest"):
            raise BadInput("NO_SPEECH", "a speech item has no audio, features or digest")
        cached = self._cache.get(item.digest)
        if cached is None:
            raise Conflict("FEATURES_NOT_CACHED", "these features are not cached; send them again")
        return cached

    def _encode(self, item: pb.Speech, detail: bool, model: str, limit: float | None) -> Frames:
        request = phoneme_pb2.RecognizeRequest(
            audio=item.audio,
            include_features=True,
            include_detail=detail,
            model=model,
            max_duration=wire.duration(limit) if limit else None,
        )
        with about(messages.source(item.source)):
            reply = self.phoneme.call(self.phoneme.stub.Recognize, request)
        return dataclasses.replace(frames_of(reply.features), source=item.source)


def limits_of(segments: Iterable[pb.Segment]) -> dict[int, float]:
    """A segment with no times is all of its recording's speech, so that cannot be very long."""
    whole = (s for s in segments if not (s.HasField("end") or s.HasField("start")))
    return {segment.speech: _MAX_UNTRIMMED_SECONDS for segment in whole}


def is_long(item: pb.Speech) -> bool:
    """Whether it is a file that may hold more frames than should be in memory at once."""
    return item.audio.HasField("file") and len(item.audio.file) > _LONG_BYTES


def frames_of(features: common_pb2.SpeechFeatures) -> Frames:
    embeddings = messages.floats(features.embeddings, "embeddings", 2)
    speech = messages.floats(features.speech, "speech", 1)
    if len(speech) != len(embeddings):
        raise BadInput("BAD_TENSOR", "embeddings and speech differ in their number of frames")
    detail = _detail(features.detail, len(speech)) if features.HasField("detail") else None
    return Frames(features.model_id, embeddings, speech, detail)


def segments_of(given: Sequence[pb.Segment], speech: list[Frames]) -> list[Segment]:
    segments = [segment_of(message, speech) for message in given]
    if sum(segment.end - segment.start for segment in segments) > MAX_TOTAL_FRAMES:
        raise OverLimit("AUDIO_TOO_LONG", "the segments come to more than 6 hours")
    return segments


def segment_of(message: pb.Segment, speech: list[Frames]) -> Segment:
    if not 0 <= (n := message.speech) < len(speech):
        raise messages.bad_index("a segment's speech", len(speech))
    try:
        return _segment(message, speech[n])
    except (BadInput, OverLimit):
        with about(speech[n].source):  # Only now, as a request may have thousands.
            raise


def _segment(message: pb.Segment, frames: Frames) -> Segment:
    start = round(wire.seconds(message.start) / FRAME_SECONDS)
    end = round(wire.seconds(message.end) / FRAME_SECONDS)
    if not (message.HasField("start") and message.HasField("end")):
        spoken = np.flatnonzero(frames.speech > 0.5)
        if not len(spoken):
            raise BadInput("NO_SPEECH", "no speech is heard in the query")
        start = start if message.HasField("start") else int(spoken[0])
        end = end if message.HasField("end") else int(spoken[-1]) + 1
    if start < 0 or end > len(frames):
        raise BadInput("BAD_SPAN", "a segment lies outside its speech")
    if end - start < MIN_SEGMENT_FRAMES:
        raise BadInput("TOO_SHORT", "a segment is shorter than 60 ms")
    if end - start > MAX_SEGMENT_FRAMES:
        raise OverLimit("AUDIO_TOO_LONG", "a segment is longer than 30 seconds")
    return Segment(frames, start, end)


def check_alike(speech: Sequence[Frames]) -> None:
    messages.check_one_model({frames.model_id for frames in speech})
    shapes = {(f.embeddings.shape[1], len(f.detail.stay) if f.detail else 0) for f in speech}
    if len({width for width, _ in shapes}) > 1 or len({phones for _, phones in shapes} - {0}) > 1:
        raise BadInput("BAD_TENSOR", "the features differ in their number of dimensions")


def _detail(message: common_pb2.PhoneDetail, frames: int) -> Detail | None:
    posteriors = messages.floats(message.posteriors, "posteriors", 2)
    path = messages.indices(message.path, "path", 2, max(len(posteriors) + 1, posteriors.shape[1]))
    stay = messages.floats(message.stay, "stay", 1).clip(0.001, 0.999)
    if not frames:
        return None
    if (
        len(posteriors) < 2 * frames
        or len(stay) != posteriors.shape[1]
        or path.shape[1] != 3
        or not len(path)
    ):
        raise BadInput("BAD_TENSOR", "the detail's tensors do not fit the features or each other")
    messages.check_indices(path[:, 0], "the path's phones", len(stay))
    return Detail(posteriors, path, stay)
