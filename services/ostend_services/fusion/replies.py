"""Decisions as messages."""

from collections.abc import Iterator, Sequence

import numpy as np

from ostend import wire
from ostend.v1 import common_pb2
from ostend.v1 import fusion_pb2 as pb
from ostend_services.errors import BadInput, Refusal
from ostend_services.fusion.clips import Token
from ostend_services.fusion.decisions import Columns, Decisions


def failed(error: Refusal) -> pb.Decision:
    return pb.Decision(failure=common_pb2.Failure(reason=error.reason, message=error.message))


def decisions(
    decided: Decisions, labels: Sequence[str], columns: Columns, tokens: Sequence[Token] = ()
) -> Iterator[pb.Decision]:
    values = {name: np.array(column) for name, column in columns.items()}
    for n, (fused, present) in enumerate(zip(decided.fused, decided.present, strict=True)):
        if not present.any():
            yield failed(BadInput("NO_STREAMS", "the token has neither sound nor a mouth in view"))
            continue
        best, (by_ear, by_eye) = int(fused.argmax()), decided.alone[n].argmax(axis=1)
        *weights, overall = (
            {"audio_weight": a, "video_weight": v} for a, v in decided.weights[n].T
        )
        message = pb.Decision(
            label=labels[best],
            probabilities=fused.tolist(),
            audio_label=labels[by_ear] if present[0] else None,
            video_label=labels[by_eye] if present[1] else None,
            snr_db=decided.snr_db[n] if present[0] and np.isfinite(decided.snr_db[n]) else None,
            start=wire.duration(tokens[n].start) if tokens else None,
            end=wire.duration(tokens[n].end) if tokens else None,
            **overall,
        )
        for (name, column), weight in zip(values.items(), weights, strict=True):
            probability = min(1, fused[column == column[best]].sum())
            message.features.add(name=name, value=column[best], probability=probability, **weight)
        yield message
