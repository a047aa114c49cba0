"""Trains the paper's nets, on clean sound."""

import itertools
from collections.abc import Sequence

import numpy as np

from ostend_services.fusion import rules, streams
from ostend_services.fusion.clips import Clip, Floats, Ints
from ostend_services.fusion.decisions import STREAMS, Columns
from ostend_services.fusion.nets import Net, log_softmax, standardiser, to_onnx
from ostend_services.fusion.table import membership
from ostend_services.fusion.training import material
from ostend_services.fusion.training.material import Mapper, Material

HIDDEN_UNITS, EPOCHS, FIRST_RATE, MOMENTUM = 10, 1000, 0.001, 0.9
_FASTER, _SLOWER, _WORSE = 1.05, 0.7, 1.04
"""The paper says only that the rate adapts."""


def gather(clips: Sequence[Clip], run: Mapper) -> Material:
    labels, truth = material.labels_of(clips)
    kinds = material.kinds_of(clips, "mfcc", "measures")
    audio = material.over(
        "hearing", clips, lambda clip, _: streams.hear(clip, kinds[0], [clip.samples]), run
    )
    video = material.over(
        "watching the lips", clips, lambda clip, _: streams.see(clip, kinds[1]), run
    )
    return Material(labels, truth, audio, video, kinds)


def train(
    given: Material, columns: Columns, systems: Sequence[str], run: Mapper, seed: int = 0
) -> bytes:
    """A model of the first system, with the nets for all of them."""
    audio, video = given.audio, given.video
    inputs = {
        "audio": (audio.features[0], audio.present),
        "video": (video.features[0], video.present),
        "both": (np.hstack([audio.features[0], video.features[0]]), audio.present & video.present),
    }
    targets = dict.fromkeys([rules.LABEL, *(t for s in systems for t in rules.targets(s, columns))])
    wanted = [(source, target) for source in STREAMS for target in targets]
    wanted += [("both", rules.LABEL)] * ("early" in systems)

    def net(key: tuple[str, str]) -> Net:
        features, present = inputs[key[0]]
        values = np.eye(len(given.labels)) if key[1] == rules.LABEL else membership(columns[key[1]])
        mean, scale = standardiser(features[present])
        x, y = (features[present] - mean) / scale, values[given.truth[present]].astype("f")
        return descend(x, y, 0 if key[0] == "audio" else HIDDEN_UNITS, seed).on_raw(mean, scale)

    config = {"system": systems[0], "labels": given.labels, "columns": columns}
    nets = dict(zip(wanted, run("training", net, wanted), strict=True))
    return to_onnx(nets, config | dict(zip(STREAMS, given.kinds, strict=True)))


def descend(x: Floats, y: Floats | Ints, units: int, seed: int) -> Net:
    """Full-batch gradient descent with momentum, whose rate grows until a step does harm."""
    rng, sizes = np.random.default_rng(seed), [x.shape[1], *[units] * bool(units), y.shape[1]]
    weights = []
    for inputs, outputs in itertools.pairwise(sizes):
        weights += [rng.normal(0, 0.1 / np.sqrt(inputs), (inputs, outputs)).astype("f")]
        weights += [np.zeros(outputs, "f")]
    rate, steps = FIRST_RATE, [0 * w for w in weights]
    loss, slopes = _loss_and_slopes(weights, x, y)
    for _ in range(EPOCHS):
        steps = [
            MOMENTUM * s - (1 - MOMENTUM) * rate * g for s, g in zip(steps, slopes, strict=True)
        ]
        tried = list(map(np.add, weights, steps))
        new_loss, new_slopes = _loss_and_slopes(tried, x, y)
        if not new_loss <= _WORSE * loss:
            rate, steps = rate * _SLOWER, [0 * step for step in steps]
            continue
        rate *= _FASTER if new_loss < loss else 1
        weights, loss, slopes = tried, new_loss, new_slopes
        if loss < 0.01:  # Further steps would only make its outputs 0 and 1.
            break
    if not units:
        return Net.linear(*weights)
    inner, inner_bias, outer, bias = weights
    return Net(np.zeros((x.shape[1], y.shape[1])), bias, inner, inner_bias, outer, "Tanh")


def _loss_and_slopes(weights: list[Floats], x: Floats, y: np.ndarray) -> tuple[float, list[Floats]]:
    """Of the cross-entropy of softmax outputs."""
    hidden = np.tanh(x @ weights[0] + weights[1]) if len(weights) > 2 else x
    logs = log_softmax(hidden @ weights[-2] + weights[-1])
    back = (np.exp(logs) - y) / len(x)
    slopes = [hidden.T @ back, back.sum(axis=0)]
    if len(weights) > 2:
        back = back @ weights[2].T * (1 - hidden**2)
        slopes = [x.T @ back, back.sum(axis=0), *slopes]
    return -float((logs * y).sum() / len(x)), slopes
