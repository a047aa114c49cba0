"""Calls to the fusion service: lips and sound together."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from ostend import bulk, inputs, wire
from ostend.connection import Connection
from ostend.errors import InputError
from ostend.results import Accuracy, Decision, Feature, FusionModel
from ostend.skipping import OnBad, Skips
from ostend.v1 import fusion_pb2 as pb
from ostend.v1.fusion_pb2_grpc import FusionServiceStub

Table = str | Mapping[str, Mapping[str, str]]
""""paper", "english", or each label's value of each feature."""


@dataclass(frozen=True, eq=False)
class Mouths:
    """Pictures that are centred on the lips, and half as wide as the face."""

    images: Sequence[inputs.Image]
    frame_rate_hz: float = 25


@dataclass(frozen=True, eq=False)
class Token:
    """A stretch of a clip, in seconds. By default it runs from the first speech to the last."""

    video: inputs.File | Mouths | None = None
    start: float | None = None
    end: float | None = None
    label: str = ""
    audio: inputs.Audio | None = None
    """In place of the video's sound track."""
    fold: str = ""
    snr_db: float | None = None
    audio_features: ArrayLike | None = None
    """A vector of your own in place of the sound, like `video_features` for the picture."""
    video_features: ArrayLike | None = None

    def __post_init__(self) -> None:
        inputs.check_times(self.start, self.end)


class Fusion:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def train(
        self,
        tokens: Iterable[Token],
        model: str,
        *,
        system: str = "default",
        table: Table = "",
        replace: bool = False,
        progress: bulk.Progress = bulk.quiet,
        on_bad: OnBad = None,
    ) -> FusionModel:
        """Train on labelled tokens, and store the model under that name."""
        begin = pb.TrainConfig(
            model=inputs.text(model), system=system, table=_table(table), replace=replace
        )
        return _model(self._upload("Train", pb.TrainRequest, begin, tokens, progress, on_bad).model)

    def classify(self, tokens: Iterable[Token], model: str = "") -> Iterator[Decision | InputError]:
        """A decision for each token, in order. A bad one gives its error in its place."""
        tokens = list(tokens)
        groups = _by_clip(tokens)
        results = bulk.each(
            lambda places: self._classify([tokens[n] for n in places], model), groups
        )
        ready: dict[int, Decision | InputError] = {}
        given = 0
        for places, found in zip(groups, results, strict=True):
            ready |= zip(
                places,
                [found] * len(places) if isinstance(found, InputError) else found,
                strict=True,
            )
            while given in ready:
                yield ready.pop(given)
                given += 1

    def consonants(
        self, video: inputs.File | Mouths, audio: inputs.Audio | None = None
    ) -> list[Decision]:
        """Every consonant in a clip, by the built-in model."""
        request = pb.ClassifyRequest(clip=_clip(Token(video, audio=audio), []))
        reply = self._connection.call(self._stub.Classify, request)
        return [d for d in _decisions(reply.decisions, reply.labels) if isinstance(d, Decision)]

    def fuse(
        self,
        labels: Sequence[str],
        audio: ArrayLike,
        video: ArrayLike,
        *,
        snr_db: Sequence[float] = (),
        system: str = "weighted-late",
        table: Table = "",
    ) -> list[Decision | InputError]:
        """Fuse your own classifiers' (token, label) posteriors, by one of the paper's rules."""
        request = pb.FuseRequest(
            labels=map(inputs.text, labels),
            audio=wire.pack(audio),
            video=wire.pack(video),
            snr_db=snr_db,
            system=system,
            table=_table(table),
        )
        return _decisions(self._connection.call(self._stub.Fuse, request).decisions, labels)

    def evaluate(
        self,
        tokens: Iterable[Token],
        *,
        systems: Sequence[str] = (),
        table: Table = "",
        snr_db: Sequence[float] = (),
        noise: inputs.Audio | None = None,
        folds: int | None = None,
        repeats: int | None = None,
        progress: bulk.Progress = bulk.quiet,
        on_bad: OnBad = None,
    ) -> list[Accuracy]:
        """Cross-validate systems in noise. As many folds as tokens is leave-one-out."""
        begin = pb.EvaluateConfig(
            systems=systems,
            table=_table(table),
            snr_db=snr_db,
            noise=None if noise is None else inputs.audio_message(noise),
            folds=folds,
            repeats=repeats,
        )
        reply = self._upload("Evaluate", pb.EvaluateRequest, begin, tokens, progress, on_bad)
        return [
            Accuracy(
                m.system,
                _snr(m),
                round(m.mean, 4),
                round(m.deviation, 4),
                m.best,
                m.near_best,
                m.catastrophic,
            )
            for m in reply.evaluation.accuracies
        ]

    def models(self) -> list[FusionModel]:
        return list(
            map(_model, self._connection.call(self._stub.ListModels, pb.ListModelsRequest()).models)
        )

    def export(self, model: str = "") -> bytes:
        """The model as an ONNX file."""
        request = pb.ExportModelRequest(model=inputs.text(model))
        return bytes(self._connection.call(self._stub.ExportModel, request).file)

    def delete(self, model: str) -> None:
        self._connection.call(
            self._stub.DeleteModel, pb.DeleteModelRequest(model=inputs.text(model))
        )

    @property
    def _stub(self) -> Any:
        return self._connection.stub(FusionServiceStub)

    def _classify(self, tokens: list[Token], model: str) -> list[Decision | InputError]:
        request = pb.ClassifyRequest(model=inputs.text(model), clip=_clip(tokens[0], tokens))
        reply = self._connection.call(self._stub.Classify, request)
        return _decisions(reply.decisions, reply.labels)

    def _upload(
        self,
        method: str,
        request: Any,
        begin: Any,
        tokens: Iterable[Token],
        progress: bulk.Progress,
        on_bad: OnBad,
    ) -> Any:
        """The last reply. The first ones each tell of a clip that has been read."""
        tokens = list(tokens)
        groups, skips = _by_clip(tokens), Skips(on_bad)
        begin.skip_bad = skips.allowed

        def requests() -> Iterator[Any]:
            yield request(begin=begin)
            sent = 0
            for places in groups:
                with skips.trying(_source(first := tokens[places[0]])):
                    yield request(clip=_clip(first, [tokens[n] for n in places]))
                    sent += 1
            skips.check_left(sent)
            yield request(commit={})

        with skips:
            replies = self._connection.converse(getattr(self._stub, method), requests())
            for count, reply in enumerate(replies, 1):
                if reply.HasField("progress"):
                    progress(reply.progress.stage, reply.progress.fraction or count / len(groups))
            skips.add(reply.skipped)
        return reply


def _by_clip(tokens: Sequence[Token]) -> list[list[int]]:
    """The places of the tokens that share each clip, which is then sent only once."""
    groups: dict[Hashable, list[int]] = {}
    for n, token in enumerate(tokens):
        groups.setdefault((inputs.identity(token.video), inputs.identity(token.audio)), []).append(
            n
        )
    return list(groups.values())


def _source(token: Token) -> str:
    return inputs.source_of(token.video) or inputs.source_of(token.audio)


def _clip(first: Token, tokens: Sequence[Token]) -> pb.Clip:
    clip = pb.Clip(
        audio=None if first.audio is None else inputs.audio_message(first.audio),
        source=_source(first),
    )
    if isinstance(first.video, Mouths):
        clip.mouths.frame_rate_hz = first.video.frame_rate_hz
        clip.mouths.images.extend(map(inputs.image_message, first.video.images))
    elif first.video is not None:
        clip.video = inputs.read(first.video)
    for t in tokens:
        start, end = (None if time is None else wire.duration(time) for time in (t.start, t.end))
        heard, seen = (
            None if f is None else wire.pack(f) for f in (t.audio_features, t.video_features)
        )
        names = {"label": inputs.text(t.label), "fold": inputs.text(t.fold)}
        clip.tokens.add(
            start=start,
            end=end,
            snr_db=t.snr_db,
            audio_features=heard,
            video_features=seen,
            **names,
        )
    return clip


def _table(table: Table) -> pb.FeatureTable:
    if isinstance(table, str):
        return pb.FeatureTable(name=table)
    features = list(dict.fromkeys(feature for row in table.values() for feature in row))
    rows = (
        pb.FeatureRow(label=label, values=[row.get(feature, "") for feature in features])
        for label, row in table.items()
    )
    return pb.FeatureTable(features=features, rows=rows)


def _decisions(
    messages: Iterable[pb.Decision], labels: Sequence[str]
) -> list[Decision | InputError]:
    def decision(m: pb.Decision) -> Decision:
        probabilities = {
            label: round(p, 4) for label, p in zip(labels, m.probabilities, strict=True)
        }
        return Decision(
            wire.seconds(m.start),
            wire.seconds(m.end),
            m.label,
            round(max(m.probabilities), 4),
            m.audio_label or None,
            m.video_label or None,
            _snr(m),
            *_weights(m),
            {f.name: Feature(f.value, round(f.probability, 4), *_weights(f)) for f in m.features},
            probabilities,
        )

    return [m if isinstance(m, InputError) else decision(m) for m in map(bulk.checked, messages)]


def _weights(message: pb.Decision | pb.FeatureDecision) -> tuple[float, float]:
    return round(message.audio_weight, 3), round(message.video_weight, 3)


def _snr(message: pb.Decision | pb.Accuracy) -> float | None:
    return round(message.snr_db, 1) if message.HasField("snr_db") else None


def _model(m: pb.FusionModel) -> FusionModel:
    return FusionModel(
        m.name,
        m.system,
        list(m.labels),
        list(m.features),
        m.tokens,
        m.unheard_tokens,
        m.unseen_tokens,
    )
