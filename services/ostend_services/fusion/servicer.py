"""The fusion service's gRPC face."""

import dataclasses
import functools
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

import cv2
import grpc
import numpy as np

from ostend import wire
from ostend.v1 import common_pb2, fusion_pb2_grpc, phoneme_pb2, phoneme_pb2_grpc
from ostend.v1 import fusion_pb2 as pb
from ostend_services.errors import BadInput
from ostend_services.fusion import builtin, decisions, intake, replies, rules, store, streams
from ostend_services.fusion.clips import Clip
from ostend_services.fusion.model import Model
from ostend_services.fusion.streams import Stream
from ostend_services.fusion.training import material
from ostend_services.media import audio, video
from ostend_services.runtime import calls, messages, sound
from ostend_services.runtime.peers import Peer
from ostend_services.runtime.settings import Settings
from ostend_services.runtime.skipping import Skips
from ostend_services.runtime.storage import Database

Context = grpc.ServicerContext
Result = TypeVar("Result")


class Servicer(fusion_pb2_grpc.FusionServiceServicer):
    def __init__(self, settings: Settings) -> None:
        cv2.setNumThreads(0)  # Clips are spread over the cores already.
        self._phoneme = Peer("phoneme", settings, phoneme_pb2_grpc.PhonemeServiceStub)
        """Needed only by the built-in model."""
        self._database = Database(settings, "fusion", store.MIGRATIONS, store.HEAD)
        self._loaded = functools.lru_cache(maxsize=8)(self._load)

    def Train(
        self, requests: Iterator[pb.TrainRequest], context: Context
    ) -> Iterator[pb.TrainResponse]:
        config = messages.first(requests, "begin")
        name, system = _name(config.model), config.system or rules.DEFAULT
        rules.check_system(system)
        table, skips = intake.table_of(config.table), Skips(config.skip_bad)
        if not config.replace:
            with self._database.read() as db:
                store.check_free(db, name)

        def train(clips: list[Clip], run: material.Mapper) -> tuple[dict[str, Any], bytes]:
            from ostend_services.fusion.training import default, paper  # Slow to import.

            columns = intake.columns_for(table, material.labels_of(clips)[0], system)
            if system == rules.DEFAULT:
                file = default.train(given := default.gather(clips, run), columns, run)
            else:
                file = paper.train(given := paper.gather(clips, run), columns, [system], run)
            summary = {"system": system, "labels": given.labels, "features": list(columns)}
            return summary | {
                "tokens": len(given.truth),
                "unheard_tokens": int((~given.audio.present).sum()),
                "unseen_tokens": int((~given.video.present).sum()),
            }, file

        summary, file = yield from _on_clips(requests, skips, train, pb.TrainResponse)
        calls.check()
        with self._database.write() as db:
            store.put(db, name, summary, file, config.replace)
        yield pb.TrainResponse(model=pb.FusionModel(name=name, **summary), skipped=skips.listed())

    def Classify(self, request: pb.ClassifyRequest, context: Context) -> pb.ClassifyResponse:
        model, samples = self._model(request.model), intake.samples_of(request.clip)
        wanted, by_phones = list(request.clip.tokens), model.audio_kind == builtin.KINDS[0]
        if by_phones:
            heard = self._recognize(samples)
            if not wanted and not len(samples):
                raise BadInput(
                    "NO_SOUND_TRACK", "consonants are found by their sound, and there is none"
                )
            consonants = (p for p in heard.phones if p.phone.lower() in builtin.LABELS)
            wanted = wanted or [pb.Token(start=p.start, end=p.end) for p in consonants]
        else:
            wanted = wanted or [pb.Token()]
        clip, failures = intake.read(request.clip, samples, wanted)
        kinds = (model.audio_kind, model.video_kind)
        if material.kinds_of([clip], *kinds) != kinds:
            raise BadInput(
                "BAD_TENSOR", "the model was not trained on features of the caller's own"
            )
        if by_phones:
            sounds = builtin.hear(clip, wire.unpack(heard.posteriors), self._phones)
        else:
            sounds = streams.hear(clip, model.audio_kind, [samples])
        found: Iterator[pb.Decision] = iter(())
        if clip.tokens:
            decided = model.decide(
                Stream.of(sounds), Stream.of(streams.see(clip, model.video_kind))
            )
            found = replies.decisions(decided, model.labels, model.columns, clip.tokens)
        results = (
            replies.failed(failures[n]) if n in failures else next(found)
            for n in range(len(wanted))
        )
        return pb.ClassifyResponse(labels=model.labels, decisions=results)

    def Fuse(self, request: pb.FuseRequest, context: Context) -> pb.FuseResponse:
        system = request.system or "weighted-late"
        rules.check_system(system)
        if system in (rules.DEFAULT, "early"):
            raise BadInput("NO_SYSTEM", f"{system} must be trained, and cannot fuse posteriors")
        messages.check_range(len(request.labels), 2, material.MAX_LABELS, "the number of labels")
        labels = [messages.name(label, "a label") for label in request.labels]
        given = [messages.floats(getattr(request, name), name, 2) for name in decisions.STREAMS]
        shape = (len(given[0]), len(set(labels)))
        messages.check_count(shape[0], intake.MAX_TOKENS, "tokens")
        if len(labels) > shape[1] or any(g.shape != shape or g.min(initial=0) < 0 for g in given):
            message = (
                "audio and video must each have a probability for every token and distinct label"
            )
            raise BadInput("BAD_TENSOR", message)
        snr_db = np.array(request.snr_db or [math.inf] * shape[0])
        if len(snr_db) != shape[0] or np.isnan(snr_db).any():
            raise BadInput("BAD_TENSOR", "snr_db must have a number for every token")
        columns = intake.columns_for(intake.table_of(request.table), labels, system)
        decided = decisions.from_posteriors(system, np.stack(given, axis=1), columns, snr_db)
        return pb.FuseResponse(decisions=replies.decisions(decided, labels, columns))

    def Evaluate(
        self, requests: Iterator[pb.EvaluateRequest], context: Context
    ) -> Iterator[pb.EvaluateResponse]:
        from ostend_services.fusion.training import evaluation  # Slow to import.

        config = messages.first(requests, "begin")
        table, (levels, noise, folds, repeats) = intake.table_of(config.table), _conditions(config)

        def evaluate(clips: list[Clip], run: material.Mapper) -> list[evaluation.Accuracy]:
            labels = material.labels_of(clips)[0]
            columns_for = functools.partial(intake.columns_for, table, labels)
            for system in config.systems:
                columns_for(system)
            allowed = (s for s in rules.SYSTEMS if rules.table_suits(s, columns_for("late")))
            noisy = material.kinds_of(clips, "", "")[0] != streams.GIVEN
            if config.snr_db and not noisy:
                raise BadInput("BAD_TENSOR", "noise cannot be added to audio features")
            systems = list(config.systems or allowed)
            plan = evaluation.Plan(
                systems, columns_for, [*levels * noisy, math.inf], noise, folds, repeats
            )
            return evaluation.evaluate(clips, plan, run)

        skips = Skips(config.skip_bad)
        found = yield from _on_clips(requests, skips, evaluate, pb.EvaluateResponse)
        accuracies = (pb.Accuracy(**dataclasses.asdict(accuracy)) for accuracy in found)
        yield pb.EvaluateResponse(
            evaluation=pb.Evaluation(accuracies=accuracies), skipped=skips.listed()
        )

    def ListModels(self, request: pb.ListModelsRequest, context: Context) -> pb.ListModelsResponse:
        with self._database.read() as db:
            found = [pb.FusionModel(name=name, **summary) for name, summary in store.summaries(db)]
        return pb.ListModelsResponse(
            models=(m for m in found if calls.grant().allows("models", m.name))
        )

    def ExportModel(
        self, request: pb.ExportModelRequest, context: Context
    ) -> pb.ExportModelResponse:
        return pb.ExportModelResponse(file=self._model(request.model).file)

    def DeleteModel(
        self, request: pb.DeleteModelRequest, context: Context
    ) -> pb.DeleteModelResponse:
        with self._database.write() as db:
            store.delete(db, _name(request.model))
        self._loaded.cache_clear()
        self._database.scrub()
        return pb.DeleteModelResponse()

    def _model(self, name: str) -> Model:
        if not name:
            return self._loaded("", "")
        with self._database.read() as db:
            revision = store.get(db, _name(name), "revision")
        return self._loaded(_name(name), revision)

    def _load(self, name: str, revision: str) -> Model:
        """`revision` is only a key for the cache."""
        if not name:
            return Model(builtin.FILE.read_bytes())
        with self._database.read() as db:
            return Model(store.get(db, name, "file"))

    def _recognize(self, samples: audio.Samples) -> phoneme_pb2.RecognizeResponse:
        layout = common_pb2.PcmFormat(sample_type=common_pb2.SAMPLE_TYPE_FLOAT32)
        pcm = common_pb2.Audio(pcm=common_pb2.Pcm(data=samples.tobytes(), format=layout))
        request = phoneme_pb2.RecognizeRequest(audio=pcm, include_posteriors=True)
        return self._phoneme.call(self._phoneme.stub.Recognize, request)

    @functools.cached_property
    def _phones(self) -> list[str]:
        request = phoneme_pb2.PhonemeServiceDescribeRequest()
        return list(self._phoneme.call(self._phoneme.stub.Describe, request).phones)


def _name(text: str) -> str:
    return calls.grant().check("models", messages.name(text, "a model's name"))


def _conditions(
    config: pb.EvaluateConfig,
) -> tuple[list[float], audio.Samples | None, int | None, int]:
    """The levels of noise, the noise, the folds and the repeats."""
    for system in config.systems:
        rules.check_system(system)
    messages.check_count(len(config.snr_db), 12, "levels of noise")
    for level in config.snr_db:
        messages.check_range(level, -30, 60, "snr_db")
    folds = config.folds if config.HasField("folds") else None
    repeats = config.repeats if config.HasField("repeats") else 3
    messages.check_range(2 if folds is None else folds, 2, math.inf, "folds")
    messages.check_range(repeats, 1, 20, "repeats")
    noise = sound.whole(config.noise, video.MAX_SECONDS) if config.HasField("noise") else None
    if noise is not None and not noise.any():
        raise BadInput("EMPTY_AUDIO", "the noise is silent")
    return sorted(set(config.snr_db)) or [5, 10, 15, 20], noise, folds, repeats


def _on_clips(
    requests: Iterator[Any],
    skips: Skips,
    work: Callable[[list[Clip], material.Mapper], Result],
    reply: Callable[..., Any],
) -> Generator[Any, None, Result]:
    """Read a stream's clips and work on them, yielding replies that tell the progress."""
    clips: list[Clip] = []
    for _ in intake.labelled(requests, clips, skips):
        yield reply(progress=common_pb2.Progress(stage="following the mouth"))

    def reported(report: Callable[[Any], None]) -> Result:
        def run(stage: str, job: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
            for done, result in enumerate(calls.overlap(job, items), 1):
                report(reply(progress=common_pb2.Progress(stage=stage, fraction=done / len(items))))
                yield result

        return work(clips, run)

    return (yield from calls.reporting(reported))
