"""Calls to the phoneme service."""

import itertools
from collections.abc import Iterable, Iterator

from ostend import inputs, wire
from ostend.connection import Connection
from ostend.results import Alternative, Analysis, Phone, Recognition, Update, Utterance
from ostend.v1 import common_pb2
from ostend.v1 import phoneme_pb2 as pb
from ostend.v1.phoneme_pb2_grpc import PhonemeServiceStub

_PIECE_BYTES = 1 << 20
"""Anything longer is streamed, which keeps the memory of both ends flat."""


def recognize(connection: Connection, audio: inputs.Audio, model: str) -> Recognition:
    if isinstance(audio, inputs.Pcm):
        pcm = inputs.pcm_message(audio)
        data = pcm.data
        if len(data) <= _PIECE_BYTES:
            return _unary(connection, common_pb2.Audio(pcm=pcm), model)
        pieces = (data[n : n + _PIECE_BYTES] for n in range(0, len(data), _PIECE_BYTES))
        return _joined(
            _stream(connection, pb.StreamingConfig(format=pcm.format, model=model), pieces)
        )
    with inputs.opened(audio) as file:
        reads = iter(lambda: file.read(_PIECE_BYTES), b"")
        first, second = next(reads, b""), next(reads, b"")
        if not second:
            return _unary(connection, common_pb2.Audio(file=first), model)
        config = pb.StreamingConfig(whole_file=True, model=model)
        return _joined(_stream(connection, config, itertools.chain([first, second], reads)))


def analyse(connection: Connection, audio: inputs.Audio, model: str) -> Analysis:
    stub = connection.stub(PhonemeServiceStub)
    request = pb.RecognizeRequest(
        audio=inputs.audio_message(audio),
        model=model,
        include_posteriors=True,
        include_spectrogram=True,
    )
    reply = connection.call(stub.Recognize, request)
    symbols = list(connection.call(stub.Describe, pb.PhonemeServiceDescribeRequest()).phones)
    tensors = (wire.unpack(reply.posteriors), wire.unpack(reply.spectrogram))
    return Analysis(_recognition(reply), symbols, *tensors)


def stream(
    connection: Connection, chunks: Iterable[inputs.Pcm], model: str, interim: bool
) -> Iterator[Update]:
    layout, pieces = inputs.live(chunks)
    yield from _stream(
        connection, pb.StreamingConfig(format=layout, model=model, interim=interim), pieces
    )


def _unary(connection: Connection, audio: common_pb2.Audio, model: str) -> Recognition:
    method = connection.stub(PhonemeServiceStub).Recognize
    return _recognition(connection.call(method, pb.RecognizeRequest(audio=audio, model=model)))


def _stream(
    connection: Connection, config: pb.StreamingConfig, pieces: Iterable[bytes]
) -> Iterator[Update]:
    requests = itertools.chain(
        [pb.StreamingRecognizeRequest(config=config)],
        (pb.StreamingRecognizeRequest(audio=piece) for piece in pieces),
    )
    for reply in connection.converse(
        connection.stub(PhonemeServiceStub).StreamingRecognize, requests
    ):
        received = wire.seconds(reply.received)
        yield Update(
            received, _phones(reply.phones), _phones(reply.interim), _utterances(reply.utterances)
        )


def _joined(updates: Iterable[Update]) -> Recognition:
    duration, phones, utterances = 0.0, [], []
    for update in updates:
        duration = update.received
        phones += update.phones
        utterances += [u for u in update.utterances if u.end is not None]
    return Recognition(duration, phones, utterances)


def _recognition(reply: pb.RecognizeResponse) -> Recognition:
    duration = wire.seconds(reply.duration)
    return Recognition(duration, _phones(reply.phones), _utterances(reply.utterances))


def _phones(messages: Iterable[pb.Phone]) -> list[Phone]:
    return [
        Phone(
            m.phone,
            wire.seconds(m.start),
            wire.seconds(m.end),
            round(m.confidence, 3),
            tuple([Alternative(a.phone, round(a.confidence, 3)) for a in m.alternatives]),
        )
        for m in messages
    ]


def _utterances(messages: Iterable[pb.Utterance]) -> list[Utterance]:
    return [
        Utterance(wire.seconds(m.start), wire.seconds(m.end) if m.HasField("end") else None)
        for m in messages
    ]
