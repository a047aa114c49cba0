"""The segment service's gRPC face."""

import hashlib
import itertools
import threading
import weakref
from collections.abc import Iterable, Iterator

import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2, segment_pb2_grpc
from ostend.v1 import segment_pb2 as pb
from ostend_services.errors import BadInput, OverLimit
from ostend_services.runtime import calls, messages
from ostend_services.runtime.settings import Settings
from ostend_services.segment import averaging, distances, finding, live, phrases, recurrence
from ostend_services.segment.bank import Bank, Query
from ostend_services.segment.finding import MAX_MATCHES
from ostend_services.segment.frames import FRAME_SECONDS, Floats, Frames, Ints
from ostend_services.segment.speech import (
    Reader,
    check_alike,
    frames_of,
    is_long,
    limits_of,
    segment_of,
    segments_of,
)

MAX_UTTERANCE_FRAMES = 6000
MAX_DIMENSIONS = 1024
"""Where the work takes far more memory than the features do."""
_PAIRS_A_JOB, _PROGRESS_FRAMES = 64, 50
_MEASURES: dict[int, type[distances.Warped | distances.Hmm | distances.Edit]] = {
    pb.DISTANCE_UNSPECIFIED: distances.Warped,
    pb.DISTANCE_WARPED: distances.Warped,
    pb.DISTANCE_HMM: distances.Hmm,
    pb.DISTANCE_EDIT: distances.Edit,
}


class Servicer(segment_pb2_grpc.SegmentServiceServicer):
    def __init__(self, settings: Settings) -> None:
        self._reader = Reader(settings)
        self._banks: weakref.WeakValueDictionary[bytes, Bank] = weakref.WeakValueDictionary()
        self._building = [threading.Lock() for _ in range(256)]
        self._last_bank: Bank | None = None

    def Search(self, request: pb.SearchRequest, context: grpc.ServicerContext) -> pb.SearchResponse:
        max_matches = request.max_matches if request.HasField("max_matches") else 1
        max_distance = request.max_distance if request.HasField("max_distance") else 2.0
        messages.check_range(max_matches, 1, np.inf, "max_matches")
        messages.check_range(max_distance, 0, 2, "max_distance")
        messages.check_indices(request.recordings, "recordings", len(request.speech))
        asked = {query.speech for query in request.queries}
        messages.check_indices(list(asked), "a segment's speech", len(request.speech))
        long = {n for n in {*request.recordings} - asked if asked and is_long(request.speech[n])}
        speech = self._reader.read(request.speech, limits_of(request.queries), left=long)
        queries = [query.window() for query in segments_of(request.queries, speech)]
        finder = finding.Finder([query.spoken() for query in queries], max_matches, max_distance)

        def parts() -> Iterator[finding.Matches]:
            yield finder.in_whole([speech[n] for n in request.recordings])
            for place, n in enumerate(request.recordings):
                if n in long:
                    pieces = self._reader.pieces(request.speech[n], queries[0])
                    yield finder.in_passing(pieces, place)

        matches, nearness = finding.joined(parts())
        order = np.lexsort((matches[:, 1], matches[:, 0]))
        return pb.SearchResponse(
            pairs=wire.pack(matches[order, :2], "<i4"),
            seconds=wire.pack(matches[order, 2:] * FRAME_SECONDS),
            distances=wire.pack(nearness[order]),
        )

    def StreamingSearch(
        self, requests: Iterator[pb.StreamingSearchRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.StreamingSearchResponse]:
        config, spotter = messages.first(requests, "config"), live.Spotter()
        newest, current, told = [self._bank(config.queries)], None, 0
        settings = phoneme_pb2.StreamingConfig(
            format=config.format, include_features=True, model=newest[0].model_id
        )
        progress = config.progress
        del config  # Its queries may be megabytes, and a stream may last for days.

        def heeded() -> Iterator[pb.StreamingSearchRequest]:
            for request in requests:
                yield request
                if request.HasField("queries"):
                    newest[0] = self._bank(request.queries)

        onward = itertools.chain(
            [phoneme_pb2.StreamingRecognizeRequest(config=settings)],
            (
                phoneme_pb2.StreamingRecognizeRequest(audio=data)
                for data in messages.audio_chunks(heeded())
            ),
        )
        calls.reached(0)
        phoneme = self._reader.phoneme
        for reply in phoneme.converse(phoneme.stub.StreamingRecognize, onward):
            frames = frames_of(reply.features)
            if current is not newest[0]:
                current = newest[0]
                for query in current.queries[:1]:
                    check_alike([frames, Frames(current.model_id, query.embeddings, frames.speech)])
                spotter.look_for(current)
            yield from _live_matches(spotter.push(frames.embeddings, frames.speech))
            calls.reached(spotter.settled * FRAME_SECONDS)
            if progress and spotter.settled >= told + _PROGRESS_FRAMES:
                told = spotter.settled
                yield pb.StreamingSearchResponse(settled=wire.duration(told * FRAME_SECONDS))
        yield from _live_matches(spotter.finish())

    def Compare(
        self, request: pb.SegmentServiceCompareRequest, context: grpc.ServicerContext
    ) -> pb.SegmentServiceCompareResponse:
        if request.distance not in _MEASURES:
            raise BadInput("BAD_DISTANCE", f"{request.distance} is not a distance")
        count, listed = len(request.segments), request.HasField("pairs")
        messages.check_range(count, 1, np.inf, "the number of segments")
        messages.check_count(0 if listed else count * count, MAX_MATCHES, "distances")
        pairs = _pairs(request.pairs, count) if listed else np.argwhere(np.ones((count, count)))
        messages.check_count(len(pairs), MAX_MATCHES, "distances")
        kind = _MEASURES[request.distance]
        speech = self._reader.read(
            request.speech, limits_of(request.segments), kind is not distances.Warped
        )
        measure = kind(segments_of(request.segments, speech))
        # Each ordered pair is measured once, and all that begin with one segment together.
        keys, places = np.unique(pairs @ [[count, 1], [1, count]], return_inverse=True)
        runs: list[Ints] = (
            np.split(keys, np.flatnonzero(np.diff(keys // count)) + 1) if len(keys) else []
        )
        parts = calls.compute(lambda run: measure.from_one(run[0] // count, run % count), runs)
        found = np.concatenate([np.zeros(0), *parts])[places.reshape(-1, 2)].mean(axis=1)
        return pb.SegmentServiceCompareResponse(
            distances=wire.pack(found if listed else found.reshape(count, count))
        )

    def FindRecurrences(
        self, request: pb.FindRecurrencesRequest, context: grpc.ServicerContext
    ) -> pb.FindRecurrencesResponse:
        max_matches = request.max_matches if request.HasField("max_matches") else 3
        messages.check_range(max_matches, 1, 100, "max_matches")
        pairs = _pairs(request.pairs, len(request.speech))
        messages.check_count(len(pairs) * max_matches, MAX_MATCHES, "possible matches")
        if _MEASURES.get(request.distance) not in (distances.Warped, distances.Hmm):
            raise BadInput("BAD_DISTANCE", "recurrences are found by the warped or HMM distance")
        by_phones = request.distance == pb.DISTANCE_HMM
        shared = phrases.shared_phrases if by_phones else recurrence.shared_stretches
        limits = dict.fromkeys(range(len(request.speech)), MAX_UTTERANCE_FRAMES * FRAME_SECONDS)
        speech = self._reader.read(request.speech, limits, by_phones)
        if max(map(len, speech), default=0) > MAX_UTTERANCE_FRAMES:
            raise OverLimit("AUDIO_TOO_LONG", "recurrences are found in speech of up to 2 minutes")

        def some(rows: Ints) -> list[Floats]:
            return [shared(speech[a], speech[b], max_matches) for a, b in rows]

        jobs = np.array_split(pairs, 1 + len(pairs) // _PAIRS_A_JOB)
        found = list(itertools.chain.from_iterable(calls.compute(some, jobs)))
        rows = np.concatenate([np.zeros((0, 5), np.float32), *found])
        return pb.FindRecurrencesResponse(
            pairs=wire.pack(np.repeat(np.arange(len(found)), [len(f) for f in found]), "<i4"),
            seconds=wire.pack(rows[:, :4] * FRAME_SECONDS),
            scores=wire.pack(rows[:, 4]),
        )

    def Align(self, request: pb.AlignRequest, context: grpc.ServicerContext) -> pb.AlignResponse:
        parts = (s for g in request.groups for s in (g.template, *g.members, *g.rivals))
        speech = self._reader.read(request.speech, limits_of(parts))
        return pb.AlignResponse(
            alignments=calls.compute(lambda group: _align(group, speech), request.groups)
        )

    def _bank(self, message: pb.LiveQueries) -> Bank:
        """Streams with the same queries share one, which then stays in the processor's cache."""
        digest = hashlib.sha256(message.SerializeToString()).digest()
        with self._building[digest[0]]:  # A change of words reaches all its streams at once.
            bank = self._banks[digest] = self._banks.get(digest) or self._new_bank(message)
        self._last_bank = bank  # So that a caller who opens one stream after another finds it.
        return bank

    def _new_bank(self, message: pb.LiveQueries) -> Bank:
        if len({query.id for query in message.queries}) < len(message.queries):
            raise BadInput("BAD_NAME", "each query needs an id of its own")
        given, queries = [query.segment for query in message.queries], []
        segments = segments_of(given, speech := self._reader.read(message.speech, limits_of(given)))
        for query, segment in zip(message.queries, segments, strict=True):
            messages.check_range(query.max_distance, 0, 2, "max_distance")
            messages.check_count(segment.frames.embeddings.shape[1], MAX_DIMENSIONS, "dimensions")
            queries.append(Query(query.id, segment.window().spoken(), query.max_distance))
        return Bank(queries, speech[0].model_id if speech else "")


def _live_matches(groups: Iterable[list[live.Match]]) -> Iterator[pb.StreamingSearchResponse]:
    for group in groups:
        reply = pb.StreamingSearchResponse()
        for match in group:
            start, end = (wire.duration(n * FRAME_SECONDS) for n in (match.start, match.end))
            reply.matches.add(id=match.id, start=start, end=end, distance=match.distance)
        yield reply


def _pairs(tensor: common_pb2.Tensor, count: int) -> Ints:
    pairs = messages.indices(tensor, "pairs", 2, count)
    if pairs.shape[1] != 2:
        raise BadInput("BAD_TENSOR", "pairs must have two columns")
    return pairs


def _align(group: pb.AlignGroup, speech: list[Frames]) -> pb.Alignment:
    messages.check_range(len(group.members), 1, 1000, "the number of members")
    messages.check_count(len(group.rivals), 1000, "rivals")
    messages.check_range(wire.seconds(group.context), 0, 2, "context")
    template = segment_of(group.template, speech)
    messages.check_count(
        group.exacting * template.frames.embeddings.shape[1], MAX_DIMENSIONS, "dimensions"
    )
    found = averaging.align(
        template,
        segments_of(group.members, speech),
        round(wire.seconds(group.context) / FRAME_SECONDS),
        segments_of(group.rivals, speech),
        group.exacting,
    )
    return pb.Alignment(
        average=wire.features(
            found.average.model_id, found.average.embeddings, found.average.speech
        ),
        seconds=wire.pack(found.edges * FRAME_SECONDS),
        agreement=wire.pack(found.agreement),
        consensus=wire.pack(found.consensus),
    )
