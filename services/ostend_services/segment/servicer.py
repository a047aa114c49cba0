"""The segment service's gRPC face."""

import functools
import itertools
from collections.abc import Sequence

import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2, phoneme_pb2_grpc, segment_pb2_grpc
from ostend.v1 import segment_pb2 as pb
from ostend_services.errors import BadInput, Conflict, OverLimit
from ostend_services.runtime import calls, messages
from ostend_services.runtime.peers import Peer
from ostend_services.runtime.settings import Settings
from ostend_services.segment import averaging, recurrence, search
from ostend_services.segment.cache import FeatureCache
from ostend_services.segment.frames import FRAME_SECONDS, Floats, Frames, Ints, Segment

MIN_SEGMENT_FRAMES, MAX_SEGMENT_FRAMES = 3, 1500
MAX_UTTERANCE_FRAMES = 6000
MAX_MATCHES = 5_000_000
_PAIRS_A_JOB = 64


class Servicer(segment_pb2_grpc.SegmentServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cache = FeatureCache()

    def Search(self, request: pb.SearchRequest, context: grpc.ServicerContext) -> pb.SearchResponse:
        max_matches = request.max_matches if request.HasField("max_matches") else 1
        max_distance = request.max_distance if request.HasField("max_distance") else 2.0
        messages.check_range(max_matches, 1, np.inf, "max_matches")
        messages.check_range(max_distance, 0, 2, "max_distance")
        messages.check_indices(request.recordings, "recordings", len(request.speech))
        speech = self._speech(request.speech)
        queries = [_segment(query, speech).window() for query in request.queries]
        recordings = [speech[n] for n in request.recordings]
        blocks = search.blocks(
            *([f.embeddings[f.unpaused] for f in some] for some in (queries, recordings))
        )
        found, count = [(np.zeros((0, 4), np.int32), np.zeros(0, np.float32))], 0
        for part in calls.compute(lambda b: search.search(b, max_matches, max_distance), blocks):
            found.append(part)
            count += len(part[0])
            messages.check_count(count, MAX_MATCHES, "matches")
        matches, distances = map(np.concatenate, zip(*found, strict=True))
        order = matches[:, 0].argsort(kind="stable")
        return pb.SearchResponse(
            pairs=wire.pack(matches[order, :2], "<i4"),
            seconds=wire.pack(search.with_pauses(matches[order], recordings) * FRAME_SECONDS),
            distances=wire.pack(distances[order]),
        )

    def FindRecurrences(
        self, request: pb.FindRecurrencesRequest, context: grpc.ServicerContext
    ) -> pb.FindRecurrencesResponse:
        max_matches = request.max_matches if request.HasField("max_matches") else 3
        messages.check_range(max_matches, 1, 100, "max_matches")
        pairs = messages.indices(request.pairs, "pairs", 2, len(request.speech))
        if pairs.shape[1] != 2:
            raise BadInput("BAD_TENSOR", "pairs must have two columns")
        messages.check_count(len(pairs) * max_matches, MAX_MATCHES, "possible matches")
        speech = self._speech(request.speech)
        if max(map(len, speech), default=0) > MAX_UTTERANCE_FRAMES:
            raise OverLimit("AUDIO_TOO_LONG", "recurrences are found in speech of up to 2 minutes")

        def some(rows: Ints) -> list[Floats]:
            return [recurrence.shared_stretches(speech[a], speech[b], max_matches) for a, b in rows]

        jobs = np.array_split(pairs, 1 + len(pairs) // _PAIRS_A_JOB)
        found = list(itertools.chain.from_iterable(calls.compute(some, jobs)))
        rows = np.concatenate([np.zeros((0, 5), np.float32), *found])
        return pb.FindRecurrencesResponse(
            pairs=wire.pack(np.repeat(np.arange(len(found)), [len(f) for f in found]), "<i4"),
            seconds=wire.pack(rows[:, :4] * FRAME_SECONDS),
            scores=wire.pack(rows[:, 4]),
        )

    def Align(self, request: pb.AlignRequest, context: grpc.ServicerContext) -> pb.AlignResponse:
        speech = self._speech(request.speech)
        return pb.AlignResponse(
            alignments=calls.compute(lambda group: _align(group, speech), request.groups)
        )

    def _speech(self, items: Sequence[pb.Speech]) -> list[Frames]:
        known = [None if item.HasField("audio") else self._features(item) for item in items]
        plain = [item.audio for item in items if item.HasField("audio")]
        encoded = iter(list(calls.overlap(self._encode, plain)))
        speech = [next(encoded) if frames is None else frames for frames in known]
        messages.check_one_model({frames.model_id for frames in speech})
        if len({frames.embeddings.shape[1] for frames in speech}) > 1:
            raise BadInput("BAD_TENSOR", "the embeddings differ in their number of dimensions")
        return speech

    def _features(self, item: pb.Speech) -> Frames:
        if item.HasField("features"):
            frames = _frames(item.features)
            self._cache.put(messages.digest_of(item.features), frames)
            return frames
        if not item.HasField("digest"):
            raise BadInput("NO_SPEECH", "a speech item has no audio, features or digest")
        cached = self._cache.get(item.digest)
        if cached is None:
            raise Conflict("FEATURES_NOT_CACHED", "these features are not cached; send them again")
        return cached

    def _encode(self, audio: common_pb2.Audio) -> Frames:
        peer, stub = self._phoneme
        request = phoneme_pb2.RecognizeRequest(audio=audio, include_features=True)
        return _frames(peer.call(stub.Recognize, request).features)

    @functools.cached_property
    def _phoneme(self) -> tuple[Peer, phoneme_pb2_grpc.PhonemeServiceStub]:
        """Needed only by callers who send plain audio."""
        peer = Peer("phoneme", self._settings)
        return peer, phoneme_pb2_grpc.PhonemeServiceStub(peer.channel)


def _frames(features: common_pb2.SpeechFeatures) -> Frames:
    embeddings = messages.floats(features.embeddings, "embeddings", 2)
    speech = messages.floats(features.speech, "speech", 1)
    if len(speech) != len(embeddings):
        raise BadInput("BAD_TENSOR", "embeddings and speech differ in their number of frames")
    return Frames(features.model_id, embeddings, speech)


def _segment(message: pb.Segment, speech: list[Frames]) -> Segment:
    messages.check_indices([message.speech], "a segment's speech", len(speech))
    frames = speech[message.speech]
    start, end = (round(wire.seconds(t) / FRAME_SECONDS) for t in (message.start, message.end))
    if not (message.HasField("start") and message.HasField("end")):
        spoken = np.flatnonzero(frames.speech > 0.5)
        if not len(spoken):
            raise BadInput("NO_SPEECH", "the query holds no speech")
        start = start if message.HasField("start") else int(spoken[0])
        end = end if message.HasField("end") else int(spoken[-1]) + 1
    if start < 0 or end > len(frames):
        raise BadInput("BAD_SPAN", "a segment lies outside its speech")
    if end - start < MIN_SEGMENT_FRAMES:
        raise BadInput("TOO_SHORT", "a segment is shorter than 60 ms")
    if end - start > MAX_SEGMENT_FRAMES:
        raise OverLimit("AUDIO_TOO_LONG", "a segment is longer than 30 seconds")
    return Segment(frames, start, end)


def _align(group: pb.AlignGroup, speech: list[Frames]) -> pb.Alignment:
    messages.check_range(len(group.members), 1, 1000, "the number of members")
    messages.check_count(len(group.rivals), 1000, "rivals")
    messages.check_range(wire.seconds(group.context), 0, 2, "context")
    found = averaging.align(
        _segment(group.template, speech),
        [_segment(member, speech) for member in group.members],
        round(wire.seconds(group.context) / FRAME_SECONDS),
        [_segment(rival, speech) for rival in group.rivals],
    )
    average = common_pb2.SpeechFeatures(
        model_id=found.average.model_id,
        embeddings=wire.pack(found.average.embeddings, "<f2"),
        speech=wire.pack(found.average.speech, "<f2"),
    )
    return pb.Alignment(
        average=average,
        seconds=wire.pack(found.edges * FRAME_SECONDS),
        agreement=wire.pack(found.agreement),
    )
