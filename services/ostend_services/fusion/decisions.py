"""From each stream's posteriors to decisions, by the default fusion or one of the paper's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ostend_services.fusion import rules, weighting
from ostend_services.fusion.clips import Flags, Floats
from ostend_services.fusion.nets import log_softmax
from ostend_services.fusion.table import membership

STREAMS = ("audio", "video")
Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Decisions:
    fused: Floats
    """(token, label) probabilities."""
    alone: Floats
    """(token, stream, label): what each stream would decide by itself."""
    weights: Floats
    """(token, stream, feature), with the label itself last. 0 for a missing stream."""
    present: Flags
    """(token, stream)."""
    snr_db: Floats
    """NaN where there is no sound."""


def by_reliability(
    logs: rules.Logs,
    columns: Columns,
    log_prior: Floats,
    weights: Floats,
    present: Flags,
    snr_db: Floats,
) -> Decisions:
    weights = weights * present[:, :, None]
    found = (weighting.evidence(logs[name, rules.LABEL], log_prior, columns) for name in STREAMS)
    support = np.stack(list(map(weighting.support, weights.swapaxes(0, 1), found)), axis=1)
    fused, alone = (np.exp(log_softmax(log_prior + s)) for s in (support.sum(axis=1), support))
    # Evidence on the label is evidence on each of its features too.
    features = weights[..., :-1] + weights[..., -1:]
    overall = features.mean(axis=2, keepdims=True) if columns else weights
    return Decisions(fused, alone, np.concatenate([features, overall], axis=2), present, snr_db)


def by_rule(
    system: str, logs: rules.Logs, columns: Columns, present: Flags, snr_db: Floats
) -> Decisions:
    """The paper always has both streams. Where one is missing, the other's classifier decides."""
    alone = np.exp(np.stack([logs[name, rules.LABEL] for name in STREAMS], axis=1))
    known, both = np.nan_to_num(snr_db, nan=np.inf), present[:, :1] & present[:, 1:]
    only = alone[np.arange(len(alone)), present.argmax(axis=1)]
    fused = np.where(both, rules.fuse(system, logs, columns, known), only)
    used = np.stack([rules.exponents(system, t, known) for t in rules.targets(system, columns)], 2)
    weights = np.empty((*present.shape, len(columns) + 1))
    weights[..., :-1], weights[..., -1] = used, used.mean(axis=2)
    return Decisions(
        fused, alone, np.where(both[..., None], weights, present[..., None]), present, snr_db
    )


def from_posteriors(system: str, posteriors: Floats, columns: Columns, snr_db: Floats) -> Decisions:
    """`posteriors` is (token, stream, label), and all 0 where a stream is missing."""
    present = posteriors.sum(axis=2) > 0
    logs = {}
    for name, given in zip(STREAMS, posteriors.swapaxes(0, 1).astype(float), strict=True):
        logs[name, rules.LABEL] = log_softmax(np.log(given + 1e-30))
        for feature, values in columns.items():
            logs[name, feature] = log_softmax(np.log(given @ membership(values) + 1e-30))
    return by_rule(system, logs, columns, present, snr_db)
