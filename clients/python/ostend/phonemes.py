"""Calls to the phoneme service."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ostend import inputs, resuming, wire
from ostend.connection import Connection
from ostend.results import Alternative, Analysis, Phone, Recognition, Update, Utterance
from ostend.v1 import common_pb2
from ostend.v1 import phoneme_pb2 as pb
from ostend.v1.phoneme_pb2_grpc import PhonemeServiceStub

_PIECE_BYTES = 1 << 20
"""Anything longer is streamed, which keeps the memory of both ends flat."""


def recognize(connection: Connection, audio: inputs.Audio, model: str) -> Recognition:
    if isinstance(audio, inputs.Pcm):
        if np.asarray(audio.samples).nbytes <= _PIECE_BYTES:
            return _unary(connection, inputs.audio_message(audio), model)
        return _joined(stream(connection, [audio], model, interim=False))
    with inputs.opened(audio) as file:
        reads = iter(lambda: file.read(_PIECE_BYTES), b"")
        first, second = next(reads, b""), next(reads, b"")
        if not second:
            return _unary(connection, common_pb2.Audio(file=first), model)
        config = pb.StreamingConfig(whole_file=True, model=model)
        requests = _requests(config, itertools.chain([first, second], reads))
        method = connection.stub(PhonemeServiceStub).StreamingRecognize
        return _joined(map(_update, connection.converse(method, requests)))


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
    sound, seam = resuming.Stream(connection, chunks), _Seam()
    config = pb.StreamingConfig(format=sound.layout, model=model, interim=interim)
    method = connection.stub(PhonemeServiceStub).StreamingRecognize
    for began, resumed, reply in sound.replies(method, functools.partial(_requests, config)):
        update = _update(reply, began)
        update = seam.trimmed(update) if resumed else update
        if update.received >= seam.received:
            seam.note(update)
            sound.settle(seam.phones_end)
            yield update


class _Seam:
    """Makes a stream that has been opened again follow on from what was given before."""

    def __init__(self) -> None:
        self.received = self.phones_end = self._utterances_end = 0.0
        self._open: float | None = None

    def note(self, update: Update) -> None:
        self.received = update.received
        self.phones_end = update.phones[-1].end if update.phones else self.phones_end
        for utterance in update.utterances:
            self._open = utterance.start if utterance.end is None else None
            self._utterances_end = utterance.end or self._utterances_end

    def trimmed(self, update: Update) -> Update:
        phones, interim = (
            [p for p in some if p.end > self.phones_end + (0 if p.phone == "SIL" else 0.02)]
            for some in (update.phones, update.interim)
        )
        if phones:
            phones[0] = dataclasses.replace(phones[0], start=self.phones_end)
        utterances, start = [], self._open
        for u in update.utterances:
            if u.end is None and start is None and u.start > self._utterances_end:
                utterances.append(u)
                start = u.start
            elif u.end is not None and u.end > self._utterances_end + 0.2:
                utterances.append(Utterance(u.start if start is None else start, u.end))
                start = None
        news = bool(phones or utterances)
        received = max(update.received, self.received) if news else update.received
        return Update(received, phones, interim, utterances)


def _unary(connection: Connection, audio: common_pb2.Audio, model: str) -> Recognition:
    method = connection.stub(PhonemeServiceStub).Recognize
    return _recognition(connection.call(method, pb.RecognizeRequest(audio=audio, model=model)))


def _requests(
    config: pb.StreamingConfig, pieces: Iterable[bytes]
) -> Iterator[pb.StreamingRecognizeRequest]:
    yield pb.StreamingRecognizeRequest(config=config)
    yield from (pb.StreamingRecognizeRequest(audio=piece) for piece in pieces)


def _update(reply: pb.StreamingRecognizeResponse, began: int = 0) -> Update:
    timed: list[Any] = [*reply.phones, *reply.interim, *reply.utterances] if began else []
    for item in timed:
        item.start.seconds += began
        if item.HasField("end"):
            item.end.seconds += began
    phones, interim = _phones(reply.phones), _phones(reply.interim)
    received = round(began + wire.seconds(reply.received), 6)
    return Update(received, phones, interim, _utterances(reply.utterances))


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
