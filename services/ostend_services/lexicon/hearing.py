"""The lexicon's calls to the phoneme and segment services."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2, phoneme_pb2_grpc, segment_pb2, segment_pb2_grpc
from ostend_services.errors import Conflict
from ostend_services.lexicon.queries import Listed, Wanted
from ostend_services.lexicon.speech import Average, Floats, Ints, Span, Speech
from ostend_services.runtime import calls, messages
from ostend_services.runtime.peers import Peer
from ostend_services.runtime.settings import Settings

NO_TEMPLATE = wire.features("", np.zeros((0, 1)), []).SerializeToString()
"""Stands in for one that must be made again."""
_MATCHES_A_CALL, _PAIRS_A_CALL = 100_000, 2500
"""A large job goes in blocks, which any replica can take."""
_REPLICAS_ASKED = 12


class Hearing:
    def __init__(self, settings: Settings) -> None:
        self._phoneme = Peer("phoneme", settings, phoneme_pb2_grpc.PhonemeServiceStub).require()
        self._segment = Peer("segment", settings, segment_pb2_grpc.SegmentServiceStub).require()
        self._background: Speech | None = None
        self._missed = False

    def model_id(self, present: str = "") -> str:
        """The default model. While replicas differ in that: `present`, or one that they share."""
        request, answers = phoneme_pb2.PhonemeServiceDescribeRequest(), []
        for _ in range(_REPLICAS_ASKED):
            reply = self._phoneme.call(self._phoneme.stub.Describe, request)
            answers.append([model.model_id for model in reply.models])
            if answers[-1][0] == present:
                return present
        return max((ids[0] for ids in answers), key=lambda one: sum(one in ids for ids in answers))

    def background(self, model_id: str) -> Speech:
        if self._background is None or self._background.model_id != model_id:
            request = phoneme_pb2.PhonemeServiceDescribeRequest(
                include_background=True, model=model_id
            )
            self._background = _speech(
                self._phoneme.call(self._phoneme.stub.Describe, request).background
            )
        return self._background

    def encode(self, pcm: bytes, model_id: str, detail: bool = False) -> bytes:
        """The encoding of 16-bit, 16 kHz sound, as it is stored. `recording` reads it."""
        audio = common_pb2.Audio(pcm=common_pb2.Pcm(data=pcm))
        request = phoneme_pb2.RecognizeRequest(
            audio=audio, include_features=True, model=model_id, include_detail=detail
        )
        return self._phoneme.call(self._phoneme.stub.Recognize, request).SerializeToString()

    def utterances(self, pcm: bytes) -> list[tuple[float, float]]:
        audio = common_pb2.Audio(pcm=common_pb2.Pcm(data=pcm))
        reply = self._phoneme.call(
            self._phoneme.stub.Recognize, phoneme_pb2.RecognizeRequest(audio=audio)
        )
        return [(wire.seconds(u.start), wire.seconds(u.end)) for u in reply.utterances]

    def nearest(
        self, queries: Sequence[Span], recordings: Sequence[Speech]
    ) -> tuple[Floats, Floats]:
        distances = np.full((len(queries), len(recordings)), 2, np.float32)
        seconds = np.zeros((*distances.shape, 2), np.float32)
        step = max(1, _MATCHES_A_CALL // max(1, len(queries)))

        def block(first: int) -> None:
            listed = Listed()
            request = segment_pb2.SearchRequest(
                queries=map(listed.segment, queries),
                recordings=map(listed.index, recordings[first : first + step]),
            )
            reply = self._call(self._segment.stub.Search, request, listed)
            query, recording = wire.unpack(reply.pairs).T
            distances[query, first + recording] = wire.unpack(reply.distances)
            seconds[query, first + recording] = wire.unpack(reply.seconds)

        list(calls.overlap(block, range(0, len(recordings), step)))
        return distances, seconds

    def several(
        self, queries: Sequence[Span], recording: Speech, count: int
    ) -> list[list[tuple[float, Span]]]:
        listed = Listed()
        request = segment_pb2.SearchRequest(
            queries=map(listed.segment, queries),
            recordings=[listed.index(recording)],
            max_matches=count,
        )
        reply = self._call(self._segment.stub.Search, request, listed)
        found: list[list[tuple[float, Span]]] = [[] for _ in queries]
        columns = (
            wire.unpack(tensor).tolist() for tensor in (reply.pairs, reply.distances, reply.seconds)
        )
        for (query, _), distance, times in zip(*columns, strict=True):
            found[query].append((distance, Span(recording, *times)))
        return found

    def spot_live(
        self, layout: common_pb2.PcmFormat, first: Wanted, parts: Iterable[bytes | Wanted]
    ) -> Iterator[segment_pb2.StreamingSearchResponse]:
        """A part is sound, or templates to look for in place of the `first`."""
        config = segment_pb2.StreamingSearchConfig(format=layout, progress=True)
        opening = segment_pb2.StreamingSearchRequest(config=config)
        opening.config.queries.CopyFrom(first.live)
        requests = (
            segment_pb2.StreamingSearchRequest(audio=part)
            if isinstance(part, bytes)
            else segment_pb2.StreamingSearchRequest(queries=part.live)
            for part in parts
        )
        return self._segment.converse(
            self._segment.stub.StreamingSearch,
            itertools.chain(iter([opening]), requests),
        )

    def spot(
        self, wanted: Wanted, audio: common_pb2.Audio, max_distance: float
    ) -> tuple[Ints, Floats, Floats]:
        """Every match in new audio: each one's template, its times, and its distance."""
        (made, listed), request = wanted.in_recording, segment_pb2.SearchRequest()
        request.CopyFrom(made)
        request.speech.add(audio=audio)
        request.max_distance = max_distance
        reply = self._send(self._segment.stub.Search, request, listed)
        pairs, seconds, distances = map(wire.unpack, (reply.pairs, reply.seconds, reply.distances))
        return pairs[:, 0], seconds, distances

    def recurrences(
        self,
        recordings: Sequence[Speech],
        pairs: Ints,
        distance: segment_pb2.Distance.ValueType = segment_pb2.DISTANCE_WARPED,
    ) -> tuple[Ints, Floats, Floats]:
        def block(first: int) -> tuple[Ints, Floats, Floats]:
            listed, some = Listed(), pairs[first : first + _PAIRS_A_CALL].ravel().tolist()
            indices = np.reshape([listed.index(recordings[n]) for n in some], (-1, 2))
            request = segment_pb2.FindRecurrencesRequest(
                pairs=wire.pack(indices, "<i4"), distance=distance
            )
            by_phones = distance == segment_pb2.DISTANCE_HMM
            reply = self._call(self._segment.stub.FindRecurrences, request, listed, by_phones)
            pair, seconds, scores = map(wire.unpack, (reply.pairs, reply.seconds, reply.scores))
            return first + pair, seconds, scores

        blocks = calls.overlap(block, range(0, max(1, len(pairs)), _PAIRS_A_CALL))
        pair, seconds, scores = map(np.concatenate, zip(*blocks, strict=True))
        return pair, seconds, scores

    def phrases(self, recordings: Sequence[Speech], pairs: Ints) -> tuple[Ints, Floats, Floats]:
        """This and `distances` need speech that was encoded with its detail."""
        return self.recurrences(recordings, pairs, segment_pb2.DISTANCE_HMM)

    def distances(self, spans: Sequence[Span]) -> Floats:
        listed = Listed()
        request = segment_pb2.SegmentServiceCompareRequest(
            segments=map(listed.segment, spans), distance=segment_pb2.DISTANCE_HMM
        )
        return wire.unpack(self._call(self._segment.stub.Compare, request, listed, True).distances)

    def average(
        self,
        groups: Sequence[Sequence[Span]],
        context: float = 0,
        rivals: Sequence[Sequence[Span]] = (),
        exacting: bool = False,
    ) -> list[Average]:
        listed, request = Listed(), segment_pb2.AlignRequest()
        for group, others in itertools.zip_longest(groups, rivals, fillvalue=()):
            members = [listed.segment(span) for span in group]
            request.groups.add(
                template=members[0],
                members=members,
                context=wire.duration(context),
                rivals=map(listed.segment, others),
                exacting=exacting,
            )
        return [
            Average(
                _speech(found.average),
                wire.unpack(found.average.speech),
                wire.unpack(found.seconds),
                wire.unpack(found.agreement),
                wire.unpack(found.consensus),
            )
            for found in self._call(self._segment.stub.Align, request, listed).alignments
        ]

    def _call(self, method: Any, request: Any, listed: Listed, whole: bool = False) -> Any:
        listed.add_to(request)
        return self._send(method, request, listed, whole)

    def _send(self, method: Any, request: Any, listed: Listed, whole: bool = False) -> Any:
        """Speech that is named by its digest goes `whole` only if that is not cached.

        Calls go to the replicas in turn, so the call after a miss fills another one's cache.
        """
        whole, self._missed = whole or self._missed, False
        if not whole:
            try:
                return self._segment.call(method, request)
            except Conflict as error:
                if error.reason != "FEATURES_NOT_CACHED":
                    raise
            self._missed = True
        for item, speech in zip(request.speech, listed.items, strict=False):
            item.features.ParseFromString(speech.features)
        return self._segment.call(method, request)


def recording(encoding: bytes) -> Speech:
    heard = messages.stored(phoneme_pb2.RecognizeResponse, encoding, "features.speech")
    spoken = (p for p in heard.phones if p.phone != "SIL")
    phones = tuple((p.phone, wire.seconds(p.start), wire.seconds(p.end)) for p in spoken)
    return _speech(heard.features, phones)


def template(features: bytes) -> Speech:
    return _speech(messages.stored(common_pb2.SpeechFeatures, features, "speech"))


def _speech(
    features: common_pb2.SpeechFeatures, phones: tuple[tuple[str, float, float], ...] = ()
) -> Speech:
    return Speech(
        features.SerializeToString(),
        messages.digest_of(features),
        features.model_id,
        features.speech.shape[0],
        phones,
    )
