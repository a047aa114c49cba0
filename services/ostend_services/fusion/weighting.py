"""The default fusion: each stream's evidence on each feature, weighted by its reliability.

A label's score is its log prior plus, for each stream and feature, a weight times the log of how
much likelier the stream finds the label's value of that feature. The label itself counts as one
more feature. A weight is `exp(base - slopes @ faults)`, with faults measured in the stream.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend_services.fusion.clips import Flags, Floats, Ints
from ostend_services.fusion.lips import LOOK_PARTS
from ostend_services.fusion.nets import log_softmax
from ostend_services.fusion.table import membership

_SUREST = 1e-7
"""No stream rules a value out with more confidence than this."""
_PRIOR_BASE, _PRIOR_SLOPE, _RIDGE = -1.2, 0.3, 0.15
_LEAST_SPREAD = 0.03
_CASES, _ALONE = 20_000, 0.1


def evidence(
    log_posteriors: Floats, log_prior: Floats, columns: Mapping[str, Sequence[str]]
) -> Floats:
    """(..., feature, label), with the label itself as the last feature."""
    posteriors, prior = np.exp(log_posteriors.astype(float)), np.exp(log_prior)
    alike = [(m := membership(values)) @ m.T for values in columns.values()]
    ratios = [posteriors @ same / (prior @ same) for same in alike] + [posteriors / prior]
    return np.asarray(np.log(np.stack(ratios, axis=-2) + _SUREST), np.float32)


def noise_faults(signs: Floats) -> Floats:
    """(..., 3): how loud the noise is, and that again where it wavers, which misleads more."""
    loud, unsteady = ((20 - signs[..., 0]) / 20).clip(0, 1.5), signs[..., 1]
    return np.stack([loud**2, loud * unsteady, loud**4 * unsteady], axis=-1)


@dataclass(frozen=True)
class Familiar:
    """The looks of the mouths that a model was trained on."""

    mean: Floats
    whitening: Floats
    """For each part of a look on its own, scaled so that nineteen in twenty come within 1."""

    @staticmethod
    def of(looks: Floats) -> "Familiar":
        mean, whitening = looks.mean(axis=0), np.zeros((looks.shape[1],) * 2)
        for part in LOOK_PARTS if looks.shape[1] else ():
            offsets = (looks - mean)[:, part].astype(float)
            count, size = offsets.shape
            floor = (0.02 + size / count) * (offsets.var() + _LEAST_SPREAD**2)
            root = np.linalg.cholesky(offsets.T @ offsets / count + floor * np.eye(size))
            strays = np.sqrt((np.linalg.solve(root, offsets.T) ** 2).mean(axis=0))
            whitening[part, part] = np.linalg.inv(root).T / max(1, np.quantile(strays, 0.95))
        return Familiar(mean, whitening)

    def faults(self, looks: Floats) -> Floats:
        """(..., part): how far beyond the usual each part of the look lies. 0 is within it."""
        if not len(self.mean):
            return np.zeros((*looks.shape[:-1], 0))
        squares = ((looks - self.mean) @ self.whitening) ** 2
        strays = np.stack([squares[..., part].mean(axis=-1) for part in LOOK_PARTS], axis=-1)
        logs = 0.5 * np.log(strays.clip(1))
        return np.asarray(logs + logs**2)  # Far out, a classifier is often sure and wrong.


def weights(terms: Floats, faults: Floats) -> Floats:
    """(token, feature). Row 0 of `terms` is the bases, and the rest the slopes."""
    return np.asarray(np.exp(terms[0] - faults @ terms[1:]))


def support(weights: Floats, evidence: Floats) -> Floats:
    return np.asarray(np.einsum("nf,nfk->nk", weights, evidence))


@dataclass(frozen=True)
class Trial:
    """What a stream made of tokens that its classifier was not trained on."""

    evidence: Floats
    """(version, token, feature, label)."""
    faults: Floats
    present: Flags
    least_slopes: Any = 0.0
    most_base: Any = 2.0


def fit(trials: Sequence[Trial], truth: Ints, log_prior: Floats) -> list[Floats]:
    """Each stream's terms, for the least cross-entropy over random pairings of their versions."""
    from scipy.optimize import minimize

    rng, features = np.random.default_rng(0), trials[0].evidence.shape[2]
    count = min(_CASES, 40 * len(truth), 4_000_000 // (features * len(log_prior)))
    tokens, dropped = np.resize(rng.permutation(len(truth)), count), rng.random(count) // _ALONE
    cases, limits = [], []
    for n, trial in enumerate(trials):
        versions = rng.integers(len(trial.evidence), size=count)
        there = trial.present[tokens] & (dropped != n)  # Each must also do well alone.
        cases.append(
            (
                trial.evidence[versions, tokens] * there[:, None, None],
                trial.faults[versions, tokens],
            )
        )
        own = np.empty((3, 1 + trial.faults.shape[2], features))  # Its start, least and most.
        own[0, 0], own[1, 0], own[2, 0] = _PRIOR_BASE, -30, trial.most_base
        own[0, 1:], own[1, 1:], own[2, 1:] = (
            _PRIOR_SLOPE,
            np.reshape(trial.least_slopes, (-1, 1)),
            20,
        )
        limits.append(own)
    start, least, most = np.concatenate(limits, axis=1).reshape(3, -1)
    right = np.eye(len(log_prior))[truth[tokens]]
    share = len(truth) / count  # A token counts once against the ridge, however often it is drawn.

    def parted(flat: Floats) -> list[Floats]:
        return np.split(
            flat.reshape(-1, features), np.cumsum([own.shape[1] for own in limits])[:-1]
        )

    def loss(flat: Floats) -> tuple[float, Floats]:
        found = [
            weights(terms, faults) for terms, (_, faults) in zip(parted(flat), cases, strict=True)
        ]
        logs = log_softmax(log_prior + sum(map(support, found, (given for given, _ in cases))))
        rows, errors = [], np.exp(logs) - right
        for weight, (given, faults) in zip(found, cases, strict=True):
            by_log_weight = np.einsum("nk,nfk->nf", errors, given) * weight
            rows += [by_log_weight.sum(axis=0), -faults.T @ by_log_weight]
        drift = flat - start
        value = -share * (logs * right).sum() + _RIDGE * drift @ drift / 2
        return float(value), share * np.vstack(rows).ravel() + _RIDGE * drift

    bounds = np.column_stack([least, most])
    found = minimize(
        loss, start.clip(least, most), jac=True, bounds=bounds, options={"maxiter": 60}
    )
    return parted(found.x)
