"""The lexicon's calls to the phoneme and segment services."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2, phoneme_pb2_grpc, segment_pb2, segment_pb2_grpc
from ostend_services.errors import Conflict
from ostend_services.lexicon.speech import FRAME_SECONDS, Average, Floats, Ints, Span, Speech
from ostend_services.runtime import calls, messages
from ostend_services.runtime.peers import Peer
from ostend_services.runtime.settings import Settings

_MATCHES_A_CALL, _LONGEST_TEMPLATE = 500_000, 500


class Hearing:
    def __init__(self, settings: Settings) -> None:
        self._phoneme_peer, self._segment_peer = (
            Peer("phoneme", settings),
            Peer("segment", settings),
        )
        self._phoneme = phoneme_pb2_grpc.PhonemeServiceStub(self._phoneme_peer.channel)
        self._segment = segment_pb2_grpc.SegmentServiceStub(self._segment_peer.channel)
        self._background: Speech | None = None

    def model_id(self) -> str:
        request = phoneme_pb2.PhonemeServiceDescribeRequest()
        return self._phoneme_peer.call(self._phoneme.Describe, request).models[0].model_id

    def background(self, model_id: str) -> Speech:
        if self._background is None or self._background.model_id != model_id:
            request = phoneme_pb2.PhonemeServiceDescribeRequest(include_background=True)
            self._background = _speech(
                self._phoneme_peer.call(self._phoneme.Describe, request).background
            )
        return self._background

    def encode(self, pcm: bytes, model_id: str) -> bytes:
        """The encoding of 16-bit, 16 kHz sound, as it is stored. `recording` reads it."""
        audio = common_pb2.Audio(pcm=common_pb2.Pcm(data=pcm))
        request = phoneme_pb2.RecognizeRequest(audio=audio, include_features=True, model=model_id)
        return self._phoneme_peer.call(self._phoneme.Recognize, request).SerializeToString()

    def utterances(self, audio: common_pb2.Audio) -> list[tuple[float, float]]:
        reply = self._phoneme_peer.call(
            self._phoneme.Recognize, phoneme_pb2.RecognizeRequest(audio=audio)
        )
        return [(wire.seconds(u.start), wire.seconds(u.end)) for u in reply.utterances]

    def nearest(
        self, queries: Sequence[Span], recordings: Sequence[Speech]
    ) -> tuple[Floats, Floats]:
        distances = np.full((len(queries), len(recordings)), 2, np.float32)
        seconds = np.zeros((*distances.shape, 2), np.float32)
        step = max(1, _MATCHES_A_CALL // max(1, len(queries)))

        def block(first: int) -> None:
            listed = _Listed()
            request = segment_pb2.SearchRequest(
                queries=map(listed.segment, queries),
                recordings=map(listed.index, recordings[first : first + step]),
            )
            reply = self._call(self._segment.Search, request, listed)
            query, recording = wire.unpack(reply.pairs).T
            distances[query, first + recording] = wire.unpack(reply.distances)
            seconds[query, first + recording] = wire.unpack(reply.seconds)

        list(calls.overlap(block, range(0, len(recordings), step)))
        return distances, seconds

    def several(
        self, queries: Sequence[Span], recording: Speech, count: int
    ) -> list[list[tuple[float, Span]]]:
        listed = _Listed()
        request = segment_pb2.SearchRequest(
            queries=map(listed.segment, queries),
            recordings=[listed.index(recording)],
            max_matches=count,
        )
        reply = self._call(self._segment.Search, request, listed)
        found: list[list[tuple[float, Span]]] = [[] for _ in queries]
        columns = (
            wire.unpack(tensor).tolist() for tensor in (reply.pairs, reply.distances, reply.seconds)
        )
        for (query, _), distance, times in zip(*columns, strict=True):
            found[query].append((distance, Span(recording, *times)))
        return found

    def spot_live(
        self,
        layout: common_pb2.PcmFormat,
        parts: Iterable[bytes | Mapping[str, tuple[Speech, float]]],
    ) -> Iterator[Sequence[segment_pb2.LiveMatch]]:
        """Groups of matches. A part is sound, or templates by id with the distance allowed."""

        def requests() -> Iterator[segment_pb2.StreamingSearchRequest]:
            yield segment_pb2.StreamingSearchRequest(
                config=segment_pb2.StreamingSearchConfig(format=layout)
            )
            for part in parts:
                if isinstance(part, bytes):
                    yield segment_pb2.StreamingSearchRequest(audio=part)
                    continue
                listed, wanted = _Listed(), segment_pb2.LiveQueries()
                for name, (speech, reach) in part.items():
                    wanted.queries.add(
                        id=name, segment=listed.segment(speech.whole()), max_distance=reach
                    )
                for speech in listed.items:
                    wanted.speech.add().features.ParseFromString(speech.features)
                yield segment_pb2.StreamingSearchRequest(queries=wanted)

        replies = self._segment_peer.converse(self._segment.StreamingSearch, requests())
        return (reply.matches for reply in replies)

    def spot(
        self, templates: Sequence[Speech], audio: common_pb2.Audio, max_distance: float
    ) -> tuple[Ints, Floats, Floats]:
        """Every match in new audio: each one's template, its times, and its distance."""
        listed = _Listed()
        request = segment_pb2.SearchRequest(
            speech=[segment_pb2.Speech(audio=audio)],
            recordings=[0],
            max_matches=2**31 - 1,
            max_distance=max_distance,
        )
        request.queries.extend(listed.segment(t.whole(), after=1) for t in templates)
        reply = self._call(self._segment.Search, request, listed)
        return (
            wire.unpack(reply.pairs)[:, 0],
            wire.unpack(reply.seconds),
            wire.unpack(reply.distances),
        )

    def recurrences(self, recordings: Sequence[Speech], pairs: Ints) -> tuple[Ints, Floats, Floats]:
        listed = _Listed()
        indices = np.array([listed.index(speech) for speech in recordings])
        request = segment_pb2.FindRecurrencesRequest(pairs=wire.pack(indices[pairs], "<i4"))
        reply = self._call(self._segment.FindRecurrences, request, listed)
        return wire.unpack(reply.pairs), wire.unpack(reply.seconds), wire.unpack(reply.scores)

    def average(
        self,
        groups: Sequence[Sequence[Span]],
        context: float = 0,
        rivals: Sequence[Sequence[Span]] = (),
    ) -> list[Average]:
        listed, request = _Listed(), segment_pb2.AlignRequest()
        for group, others in itertools.zip_longest(groups, rivals, fillvalue=()):
            members = [listed.segment(span) for span in group]
            request.groups.add(
                template=members[0],
                members=members,
                context=wire.duration(context),
                rivals=map(listed.segment, others),
            )
        return [
            Average(
                _speech(found.average),
                wire.unpack(found.average.speech),
                wire.unpack(found.seconds),
                wire.unpack(found.agreement),
            )
            for found in self._call(self._segment.Align, request, listed).alignments
        ]

    def _call(self, method: Any, request: Any, listed: "_Listed") -> Any:
        """Name recordings by digest, and send their features only if those are not cached."""
        before = len(request.speech)
        for speech in listed.items:
            if speech.phones or speech.frames > _LONGEST_TEMPLATE:
                request.speech.add(digest=speech.digest)
            else:  # An average is small, and usually new.
                request.speech.add().features.ParseFromString(speech.features)
        try:
            return self._segment_peer.call(method, request)
        except Conflict as error:
            if error.reason != "FEATURES_NOT_CACHED":
                raise
        for item, speech in zip(request.speech[before:], listed.items, strict=True):
            item.features.ParseFromString(speech.features)
        return self._segment_peer.call(method, request)


class _Listed:
    """The speech of one request, each item once."""

    def __init__(self) -> None:
        self.items: dict[Speech, int] = {}

    def index(self, speech: Speech) -> int:
        return self.items.setdefault(speech, len(self.items))

    def segment(self, span: Span, after: int = 0) -> segment_pb2.Segment:
        end = min(span.end, span.speech.frames * FRAME_SECONDS)
        return segment_pb2.Segment(
            speech=after + self.index(span.speech),
            start=wire.duration(span.start),
            end=wire.duration(end),
        )


def recording(encoding: bytes) -> Speech:
    heard = phoneme_pb2.RecognizeResponse.FromString(encoding)
    spoken = (p for p in heard.phones if p.phone != "SIL")
    phones = tuple((p.phone, wire.seconds(p.start), wire.seconds(p.end)) for p in spoken)
    return _speech(heard.features, phones)


def template(features: bytes) -> Speech:
    return _speech(common_pb2.SpeechFeatures.FromString(features))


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
