"""Trains the default system: classifiers that have met noise, then how far to trust each."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from sklearn.neural_network import MLPClassifier

from ostend_services.fusion import rules, streams, weighting
from ostend_services.fusion.clips import Clip, Floats, Ints
from ostend_services.fusion.decisions import STREAMS, Columns
from ostend_services.fusion.nets import Net, log_softmax, standardiser, to_onnx
from ostend_services.fusion.streams import Stream
from ostend_services.fusion.training import material
from ostend_services.fusion.training.material import Mapper, Material

FOLDS = 4
_UNITS, _EPOCHS, _SHRINKAGE, _RIDGE = 128, 10, 0.1, 10
_HARMS = (0, 0, 0.3, 1)
"""By turns. The classifier does not learn from the worst, but its weights do."""
_LEAST_SLOPES = {"audio": (0, 0, 0.7), "video": 0.25}
"""Real babble and real bad pictures mislead more than those made here, to which the nets adapt."""


def gather(clips: Sequence[Clip], run: Mapper) -> Material:
    labels, truth = material.labels_of(clips)
    kinds, noises = material.kinds_of(clips, "spectra", "motion"), material.backgrounds(clips)
    count = int(np.clip(50_000 // len(truth), 6, 40))
    audio = material.over(
        "hearing it in noise",
        clips,
        lambda c, rng: streams.hear(c, kinds[0], material.noisy(c, count, noises, rng)),
        run,
    )
    return Material(labels, truth, audio, sights(clips, kinds[1], count // 2, run), kinds)


def sights(clips: Sequence[Clip], kind: str, count: int, run: Mapper) -> Stream:
    harms = np.resize(_HARMS, max(count, len(_HARMS))).tolist()
    return material.over(
        "watching the lips", clips, lambda clip, rng: streams.see(clip, kind, harms, rng), run
    )


def train(given: Material, columns: Columns, run: Mapper, seed: int = 0) -> bytes:
    log_prior = np.log(np.bincount(given.truth) / len(given.truth))
    familiar = weighting.Familiar.of(given.video.signs[0, given.video.present])
    faults = (weighting.noise_faults(given.audio.signs), familiar.faults(given.video.signs))
    nets, trials = {}, []
    for name, stream, fault in zip(STREAMS, (given.audio, given.video), faults, strict=True):
        nets[name, rules.LABEL], logs = classifier(stream, given.truth, name == "video", run, seed)
        evidence = weighting.evidence(logs, log_prior, columns)
        trials.append(weighting.Trial(evidence, fault, stream.present, _LEAST_SLOPES[name]))
    terms = weighting.fit(trials, given.truth, log_prior)
    return export(nets, given.labels, columns, given.kinds, log_prior, familiar, terms)


def export(
    nets: dict[tuple[str, str], Net],
    labels: list[str],
    columns: Columns,
    kinds: tuple[str, str],
    log_prior: Floats,
    familiar: weighting.Familiar,
    terms: list[Floats],
) -> bytes:
    config = {
        "system": rules.DEFAULT,
        "labels": labels,
        "columns": columns,
        **dict(zip(STREAMS, kinds, strict=True)),
        "log_prior": log_prior.tolist(),
        "familiar": [familiar.mean.tolist(), familiar.whitening.round(4).tolist()],
        "terms": [some.tolist() for some in terms],
    }
    return to_onnx(nets, config)


def classifier(
    stream: Stream, truth: Ints, harmed: bool, run: Mapper, seed: int = 0
) -> tuple[Net, Floats]:
    """A blend of a discriminant and a perceptron from each fold, and held-out log posteriors."""
    versions, classes = np.arange(len(stream.features)), int(truth.max()) + 1
    if harmed:
        versions = versions[(versions == 0) | (versions % len(_HARMS) != 0)]
    usual = np.ix_(versions, np.flatnonzero(stream.present))
    mean, scale = standardiser(np.concatenate(list(stream.features[usual])))
    folds = deal(truth + classes * stream.present, FOLDS, np.random.default_rng(seed))
    held_out = np.zeros((2, *stream.features.shape[:2], classes))

    def fold(number: int) -> list[Net]:
        tokens = np.flatnonzero((folds != number) & stream.present)
        x = ((stream.features[np.ix_(versions, tokens)] - mean) / scale).reshape(-1, len(mean))
        y = np.tile(truth[tokens], len(versions))
        pair = [_discriminant(x, y), _perceptron(x, y, seed * FOLDS + number)]
        x = (stream.features[:, folds == number] - mean) / scale
        for logits, net in zip(held_out, pair, strict=True):
            hidden = (x @ net.inner + net.inner_bias).clip(0)
            logits[:, folds == number] = x @ net.direct + hidden @ net.outer + net.bias
        return pair

    stage = f"training on the {'lips' if harmed else 'sound'}"
    nets = [net for pair in run(stage, fold, range(FOLDS)) for net in pair]
    weights = _blend(held_out[:, usual[0], usual[1]], truth[stream.present])
    whole = Net.sum(nets, [weight / FOLDS for weight in weights] * FOLDS)
    return whole.on_raw(mean, scale), log_softmax(np.tensordot(weights, held_out, 1))


def deal(groups: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """A fold for each token, with every group spread evenly."""
    return np.lexsort((rng.random(len(groups)), groups)).argsort() % folds


def _discriminant(x: Floats, y: Ints) -> Net:
    members = np.eye(y.max() + 1, dtype=np.float32)[y]
    counts = members.sum(axis=0)
    means = members.T @ x / counts[:, None]
    within = (x.T @ x - (means.T * counts) @ means).astype(float) / len(x)
    direct = np.linalg.solve(within + _SHRINKAGE * np.eye(len(within)), means.T).astype("f")
    return Net.linear(direct, np.log(counts / len(y)) - (means * direct.T).sum(axis=1) / 2)


def _perceptron(x: Floats, y: Ints, seed: int) -> Net:
    size, classes = int(np.clip(len(x) // 16, 1, 256)), np.arange(y.max() + 1)
    rng = np.random.RandomState(seed)  # Given a number, it would shuffle each epoch alike.
    net = MLPClassifier(
        (_UNITS,), alpha=0.1, batch_size=size, learning_rate_init=2e-3, random_state=rng
    )
    late: list[list[Floats]] = []  # The mean of the last epochs' weights beats any one's.
    for _ in range(_EPOCHS):
        net.partial_fit(x, y, classes=classes)
        late = [*late, [part.copy() for part in net.coefs_ + net.intercepts_]][-_EPOCHS // 2 :]
    inner, outer, inner_bias, bias = (np.mean(part, axis=0) for part in zip(*late, strict=True))
    if len(classes) == 2:  # It then has one logistic output.
        outer, bias = outer * [-0.5, 0.5], bias * [-0.5, 0.5]
    return Net(np.zeros((len(inner), len(classes)), "f"), bias, inner, inner_bias, outer)


def _blend(logits: Floats, truth: Ints) -> Floats:
    """The factors for (member, version, token, label) logits whose sum is best calibrated."""
    right = np.eye(logits.shape[-1])[truth]

    def loss(factors: Floats) -> tuple[float, Floats]:
        logs, pull = log_softmax(np.tensordot(factors, logits, 1)), _RIDGE * (factors - 0.3)
        slopes = np.tensordot(logits, np.exp(logs) - right, 3) / len(logs) + pull
        return float(pull @ (factors - 0.3) / 2 - (logs * right).sum() / len(logs)), slopes

    return np.asarray(minimize(loss, np.full(2, 0.3), jac=True, bounds=[(0.01, 2)] * 2).x)
