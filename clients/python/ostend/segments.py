"""Calls to the segment service."""

from collections.abc import Iterable, Iterator

import numpy as np

from ostend import inputs, spreading, wire
from ostend.connection import Connection
from ostend.errors import InputError
from ostend.results import Match
from ostend.v1 import segment_pb2 as pb
from ostend.v1.segment_pb2_grpc import SegmentServiceStub

_DISTANCES = {"warped": pb.DISTANCE_WARPED, "hmm": pb.DISTANCE_HMM, "edit": pb.DISTANCE_EDIT}


def search(
    connection: Connection, query: inputs.Audio, recordings: Iterable[inputs.Audio], count: int
) -> Iterator[list[Match] | InputError]:
    stub, whole = connection.stub(SegmentServiceStub), pb.Segment()
    # The average of the query alone is the query, trimmed and encoded once for all the calls.
    request = pb.AlignRequest(
        speech=[_speech(query)], groups=[pb.AlignGroup(template=whole, members=[whole])]
    )
    template = connection.call(stub.Align, request).alignments[0].average

    def matches(via: Connection, audio: inputs.Audio) -> list[Match]:
        speech = [pb.Speech(features=template), _speech(audio)]
        request = pb.SearchRequest(
            speech=speech, queries=[whole], recordings=[1], max_matches=count
        )
        reply = via.call(via.stub(SegmentServiceStub).Search, request)
        found = np.column_stack([wire.unpack(reply.seconds), 1 - wire.unpack(reply.distances)])
        return [Match(*row) for row in found.astype(float).round(3).tolist()]

    return spreading.each(connection, ["phoneme", "segment"], matches, recordings)


def compare(
    connection: Connection, recordings: Iterable[inputs.Audio], distance: str
) -> np.ndarray:
    if distance not in _DISTANCES:
        raise InputError(
            "BAD_DISTANCE", f"there is no distance {distance!r}, only warped, hmm and edit"
        )
    speech = list(map(_speech, recordings))
    request = pb.SegmentServiceCompareRequest(
        speech=speech,
        segments=[pb.Segment(speech=n) for n in range(len(speech))],
        distance=_DISTANCES[distance],
    )
    return wire.unpack(
        connection.call(connection.stub(SegmentServiceStub).Compare, request).distances
    )


def _speech(audio: inputs.Audio) -> pb.Speech:
    return pb.Speech(audio=inputs.audio_message(audio), source=inputs.source_of(audio))
