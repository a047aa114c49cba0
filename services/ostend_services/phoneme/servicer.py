"""The phoneme service's gRPC face."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, phoneme_pb2_grpc
from ostend.v1 import phoneme_pb2 as pb
from ostend_services.errors import Conflict
from ostend_services.media.audio import MAX_SECONDS, RATE, Samples, decode_file
from ostend_services.phoneme.batcher import Batcher
from ostend_services.phoneme.features import STRIDE, spectrogram
from ostend_services.phoneme.model import BUNDLED, Model
from ostend_services.phoneme.phones import PHONES, SILENCE
from ostend_services.phoneme.recognizer import Heard, Recognizer
from ostend_services.phoneme.spectrum import HOP
from ostend_services.phoneme.utterances import Utterance
from ostend_services.phoneme.viterbi import Phone
from ostend_services.runtime import calls, files, messages, metrics, sound
from ostend_services.runtime.settings import Settings

_ALTERNATIVES, _LEAST_ALTERNATIVE = 3, 0.05
_BLOCKS_AHEAD = 10
_MAX_SECONDS_IN_DETAIL = 3600  # More would not fit in a message beside the features.


class Servicer(phoneme_pb2_grpc.PhonemeServiceServicer):
    def __init__(self, settings: Settings) -> None:
        folders = [settings.phoneme_model, *sorted(BUNDLED.iterdir()), settings.previous_model]
        self._models = {model: Batcher(model) for model in map(Model, filter(None, folders))}
        for model in self._models:
            metrics.MODELS.labels(model.name, model.model_id).set(1)
        # The first call should not wait for the net to load or the loops to compile.
        Recognizer(self._model("")).finish(np.zeros(RATE // 10, np.float32))

    def Recognize(
        self, request: pb.RecognizeRequest, context: grpc.ServicerContext
    ) -> pb.RecognizeResponse:
        model = self._model(request.model)
        recognizer, reply = Recognizer(model), pb.RecognizeResponse(model_id=model.model_id)
        detailed = (
            request.include_posteriors or request.include_spectrogram or request.include_detail
        )
        limit: float = _MAX_SECONDS_IN_DETAIL if detailed else MAX_SECONDS
        if request.HasField("max_duration"):
            limit = min(limit, wire.seconds(request.max_duration))
        posteriors, embeddings, speech, path = [], [], [], []
        for heard in _whole(recognizer, sound.decode(request.audio, limit)):
            _add_phones(reply.phones, heard.phones)
            reply.utterances.extend(_utterance(u) for u in heard.utterances if u.end is not None)
            if detailed:
                posteriors.append(heard.posteriors)
                path += [(phone.index, phone.start, phone.end) for phone in heard.phones]
            if request.include_features:
                embeddings.append(heard.embeddings.astype(np.float16))
                speech.append(_speech(heard))
        metrics.AUDIO_SECONDS.inc(recognizer.samples / RATE)
        reply.duration.CopyFrom(wire.duration(recognizer.samples / RATE))
        if request.include_posteriors:
            reply.posteriors.CopyFrom(wire.pack(np.concatenate(posteriors)))
        if request.include_spectrogram:
            reply.spectrogram.CopyFrom(wire.pack(spectrogram(sound.decode(request.audio)), "<f2"))
        if request.include_features:
            reply.features.CopyFrom(
                wire.features(model.model_id, *map(np.concatenate, (embeddings, speech)))
            )
        if request.include_features and request.include_detail:
            detail = common_pb2.PhoneDetail(
                posteriors=wire.pack(np.concatenate(posteriors)),
                path=wire.pack(np.reshape(path, (-1, 3)), "<i4"),
                stay=wire.pack(model.loop.stay_in_phone()),
            )
            reply.features.detail.CopyFrom(detail)
        return reply

    def StreamingRecognize(
        self, requests: Iterator[pb.StreamingRecognizeRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.StreamingRecognizeResponse]:
        config = messages.first(requests, "config")
        model, chunks = self._model(config.model), messages.audio_chunks(requests)
        recognizer = Recognizer(model)

        def news(heard: Heard, interim: bool = False) -> pb.StreamingRecognizeResponse:
            reply = pb.StreamingRecognizeResponse(
                utterances=map(_utterance, heard.utterances),
                received=wire.duration(recognizer.samples / RATE),
            )
            _add_phones(reply.phones, heard.phones)
            _add_phones(reply.interim, recognizer.guess() if interim else [])
            if config.include_features:
                reply.features.CopyFrom(
                    wire.features(model.model_id, heard.embeddings, _speech(heard))
                )
            return reply

        if config.whole_file:
            with files.uploaded(chunks) as file:
                yield from map(news, _whole(recognizer, decode_file(file)))
            metrics.AUDIO_SECONDS.inc(recognizer.samples / RATE)
            return

        def if_news(heard: Heard) -> pb.StreamingRecognizeResponse | None:
            wanted = heard.phones or heard.utterances or config.interim or config.include_features
            return news(heard, config.interim) if wanted else None

        calls.reached(0)
        for samples in sound.decode_pcm(chunks, config.format, math.inf):
            metrics.AUDIO_SECONDS.inc(len(samples) / RATE)
            if reply := self._models[model].push(recognizer, samples, if_news):
                yield reply
                calls.reached(recognizer.settled * HOP / RATE)
        yield news(recognizer.finish(np.zeros(0, np.float32)))

    def Describe(
        self, request: pb.PhonemeServiceDescribeRequest, context: grpc.ServicerContext
    ) -> pb.PhonemeServiceDescribeResponse:
        reply = pb.PhonemeServiceDescribeResponse(phones=PHONES)
        for model in self._models:
            look_ahead = wire.duration(model.delay_steps * STRIDE * HOP / RATE)
            reply.models.add(name=model.name, model_id=model.model_id, look_ahead=look_ahead)
        if request.include_background:
            model = self._model(request.model)
            frames = model.background()
            reply.background.CopyFrom(wire.features(model.model_id, frames, np.ones(len(frames))))
        return reply

    def _model(self, wanted: str) -> Model:
        for model in self._models:
            if wanted in ("", model.name, model.model_id):
                return model
        names = ", ".join(f"{model.name} ({model.model_id})" for model in self._models)
        raise Conflict("MODEL_MISMATCH", f"there is no phoneme model {wanted!r}, only {names}")


def _whole(recognizer: Recognizer, blocks: Iterator[Samples]) -> Iterator[Heard]:
    return calls.in_turns(recognizer.whole(calls.ahead(blocks, _BLOCKS_AHEAD)))


def _speech(heard: Heard) -> np.ndarray:
    silence = heard.posteriors[: STRIDE * len(heard.embeddings), SILENCE]
    return np.asarray(1 - silence.reshape(-1, STRIDE).mean(axis=1)).clip(0, 1)


def _add_phones(field: Any, phones: Sequence[Phone]) -> None:
    """Filled in place, which is several times quicker than building messages and copying them."""
    if not phones:
        return
    lengths = np.array([[phone.end - phone.start] for phone in phones])
    shares = np.minimum(1, np.array([phone.mass for phone in phones]) / lengths)
    likely: list[list[tuple[float, int]]] = [[] for _ in phones]
    rows, columns = (shares >= _LEAST_ALTERNATIVE).nonzero()
    for n, index, share in zip(
        *(a.tolist() for a in (rows, columns, shares[rows, columns])), strict=True
    ):
        if index != phones[n].index:
            likely[n].append((share, index))
    for n, phone in enumerate(phones):
        added = field.add(phone=PHONES[phone.index], confidence=shares.item(n, phone.index))
        _set_time(added.start, phone.start)
        _set_time(added.end, phone.end)
        for share, index in sorted(likely[n], reverse=True)[:_ALTERNATIVES]:
            added.alternatives.add(phone=PHONES[index], confidence=share)


def _utterance(utterance: Utterance) -> pb.Utterance:
    message = pb.Utterance()
    _set_time(message.start, utterance.start)
    if utterance.end is not None:
        _set_time(message.end, utterance.end)
    return message


def _set_time(field: Any, frames: int) -> None:
    field.seconds, field.nanos = frames // 100, frames % 100 * 10_000_000
