"""The phoneme service's gRPC face."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2_grpc
from ostend.v1 import phoneme_pb2 as pb
from ostend_services.errors import BadInput, Conflict
from ostend_services.media.audio import MAX_SECONDS, RATE
from ostend_services.phoneme.batcher import Batcher
from ostend_services.phoneme.features import STRIDE, spectrogram
from ostend_services.phoneme.model import BUNDLED, Model
from ostend_services.phoneme.phones import PHONES, SILENCE
from ostend_services.phoneme.recognizer import Heard, Recognizer
from ostend_services.phoneme.spectrum import HOP
from ostend_services.phoneme.utterances import Utterance
from ostend_services.phoneme.viterbi import Phone
from ostend_services.runtime import calls, sound
from ostend_services.runtime.settings import Settings

_ALTERNATIVES, _LEAST_ALTERNATIVE = 3, 0.05
_MAX_SECONDS_IN_DETAIL = 3600  # More would not fit in a message beside the features.


class Servicer(phoneme_pb2_grpc.PhonemeServiceServicer):
    def __init__(self, settings: Settings) -> None:
        folders = [settings.phoneme_model, *sorted(BUNDLED.iterdir())]
        self._models = {model: Batcher(model) for model in map(Model, filter(None, folders))}
        # The first call should not wait for the net to load or the loops to compile.
        Recognizer(self._model("")).finish(np.zeros(RATE // 10, np.float32))

    def Recognize(
        self, request: pb.RecognizeRequest, context: grpc.ServicerContext
    ) -> pb.RecognizeResponse:
        model = self._model(request.model)
        recognizer, reply = Recognizer(model), pb.RecognizeResponse(model_id=model.model_id)
        detailed = request.include_posteriors or request.include_spectrogram
        limit = _MAX_SECONDS_IN_DETAIL if detailed else MAX_SECONDS
        posteriors, embeddings, speech = [], [], []
        for heard in recognizer.whole(sound.decode(request.audio, limit)):
            calls.check()
            _add_phones(reply.phones, heard.phones)
            reply.utterances.extend(_utterance(u) for u in heard.utterances if u.end is not None)
            if request.include_posteriors:
                posteriors.append(heard.posteriors)
            if request.include_features:
                embeddings.append(heard.embeddings.astype(np.float16))
                silence = heard.posteriors[: STRIDE * len(heard.embeddings), SILENCE]
                speech.append((1 - silence.reshape(-1, STRIDE).mean(axis=1)).clip(0, 1))
        reply.duration.CopyFrom(wire.duration(recognizer.samples / RATE))
        if request.include_posteriors:
            reply.posteriors.CopyFrom(wire.pack(np.concatenate(posteriors)))
        if request.include_spectrogram:
            reply.spectrogram.CopyFrom(wire.pack(spectrogram(sound.decode(request.audio)), "<f2"))
        if request.include_features:
            features = common_pb2.SpeechFeatures(
                model_id=model.model_id,
                embeddings=wire.pack(np.concatenate(embeddings), "<f2"),
                speech=wire.pack(np.concatenate(speech), "<f2"),
            )
            reply.features.CopyFrom(features)
        return reply

    def StreamingRecognize(
        self, requests: Iterator[pb.StreamingRecognizeRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.StreamingRecognizeResponse]:
        first = next(requests, None)
        if first is None or not first.HasField("config"):
            raise BadInput("NO_CONFIG", "a stream must begin with its config")
        model = self._model(first.config.model)
        if first.config.whole_file:
            recognizer = Recognizer(model)
            for piece in recognizer.whole(sound.decode_upload(_chunks(requests))):
                yield _news(piece, [], recognizer)
            return
        recognizer = Recognizer(model, self._models[model].run)
        for samples in sound.decode_pcm(_chunks(requests), first.config.format, math.inf):
            heard = recognizer.push(samples)
            if heard and (heard.phones or heard.utterances or first.config.interim):
                yield _news(heard, recognizer.guess() if first.config.interim else [], recognizer)
        yield _news(recognizer.finish(np.zeros(0, np.float32)), [], recognizer)

    def Describe(
        self, request: pb.PhonemeServiceDescribeRequest, context: grpc.ServicerContext
    ) -> pb.PhonemeServiceDescribeResponse:
        reply = pb.PhonemeServiceDescribeResponse(phones=PHONES)
        for model in self._models:
            look_ahead = wire.duration(model.delay_steps * STRIDE * HOP / RATE)
            reply.models.add(name=model.name, model_id=model.model_id, look_ahead=look_ahead)
        return reply

    def _model(self, wanted: str) -> Model:
        for model in self._models:
            if wanted in ("", model.name, model.model_id):
                return model
        names = ", ".join(f"{model.name} ({model.model_id})" for model in self._models)
        raise Conflict("MODEL_MISMATCH", f"there is no phoneme model {wanted!r}, only {names}")


def _chunks(requests: Iterator[pb.StreamingRecognizeRequest]) -> Iterator[bytes]:
    for request in requests:
        if request.HasField("config"):
            raise BadInput("SECOND_CONFIG", "only a stream's first message may be a config")
        yield request.audio


def _news(
    heard: Heard, interim: list[Phone], recognizer: Recognizer
) -> pb.StreamingRecognizeResponse:
    reply = pb.StreamingRecognizeResponse(
        utterances=map(_utterance, heard.utterances),
        received=wire.duration(recognizer.samples / RATE),
    )
    _add_phones(reply.phones, heard.phones)
    _add_phones(reply.interim, interim)
    return reply


def _add_phones(field: Any, phones: Iterable[Phone]) -> None:
    """Filled in place, which is several times quicker than building messages and copying them."""
    for phone in phones:
        confidences = phone.mass / (phone.end - phone.start)
        added = field.add(phone=PHONES[phone.index], confidence=min(1, confidences[phone.index]))
        _set_time(added.start, phone.start)
        _set_time(added.end, phone.end)
        likely = (confidences >= _LEAST_ALTERNATIVE).nonzero()[0].tolist()
        others = sorted(((confidences[n], n) for n in likely if n != phone.index), reverse=True)
        for confidence, index in others[:_ALTERNATIVES]:
            added.alternatives.add(phone=PHONES[index], confidence=confidence)


def _utterance(utterance: Utterance) -> pb.Utterance:
    message = pb.Utterance()
    _set_time(message.start, utterance.start)
    if utterance.end is not None:
        _set_time(message.end, utterance.end)
    return message


def _set_time(field: Any, frames: int) -> None:
    field.seconds, field.nanos = frames // 100, frames % 100 * 10_000_000
