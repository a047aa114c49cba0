"""Small classifiers, and the ONNX file that holds a model's."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ostend_services.fusion.clips import Floats

FORMAT = 1


@dataclass(frozen=True)
class Net:
    """Logits are `x @ direct + activation(x @ inner + inner_bias) @ outer + bias`."""

    direct: Floats
    bias: Floats
    inner: Floats
    inner_bias: Floats
    outer: Floats
    activation: str = "Relu"

    @staticmethod
    def linear(direct: Floats, bias: Floats) -> "Net":
        inputs, outputs = direct.shape
        return Net(direct, bias, np.zeros((inputs, 0)), np.zeros(0), np.zeros((0, outputs)))

    @staticmethod
    def sum(nets: Sequence["Net"], weights: Sequence[float]) -> "Net":
        """One net whose logits are the weighted sum of theirs."""
        return Net(
            np.tensordot(weights, [net.direct for net in nets], 1),
            np.tensordot(weights, [net.bias for net in nets], 1),
            np.hstack([net.inner for net in nets]),
            np.hstack([net.inner_bias for net in nets]),
            np.vstack([weight * net.outer for weight, net in zip(weights, nets, strict=True)]),
        )

    def on_raw(self, mean: Floats, scale: Floats) -> "Net":
        """The same net for `x`, if this one takes `(x - mean) / scale`."""
        direct, inner = self.direct / scale[:, None], self.inner / scale[:, None]
        bias, inner_bias = self.bias - mean @ direct, self.inner_bias - mean @ inner
        return Net(direct, bias, inner, inner_bias, self.outer, self.activation)

    def outputs(self, mixing: Floats, shift: Floats) -> "Net":
        """A net whose logits are these `@ mixing + shift`."""
        direct, bias, outer = (part @ mixing for part in (self.direct, self.bias, self.outer))
        return Net(direct, bias + shift, self.inner, self.inner_bias, outer, self.activation)


def to_onnx(nets: Mapping[tuple[str, str], Net], config: Mapping[str, Any]) -> bytes:
    """`nets` are by input and target. Each gives an output "input/target" of log posteriors."""
    from onnx import TensorProto, helper, numpy_helper

    nodes, weights, inputs = [], [], {}
    outputs: list[Any] = []

    def constant(name: str, values: Floats) -> str:
        weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def node(kind: str, name: str, *given: str) -> str:
        nodes.append(helper.make_node(kind, given, [name]))
        return name

    def declared(name: str, width: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["token", width])

    for (source, target), net in nets.items():
        name = f"{source}/{target}"
        at = f"{len(outputs)}:"  # A target is a caller's text, which must not meet these names.
        inputs[source] = declared(source, len(net.direct))
        outputs.append(declared(name, len(net.bias)))
        direct, bias = constant(f"{at}direct", net.direct), constant(f"{at}bias", net.bias)
        logits = node("Gemm", f"{at}linear", source, direct, bias)
        if len(net.outer):
            inner = constant(f"{at}inner", net.inner), constant(f"{at}inner_bias", net.inner_bias)
            hidden = node(net.activation, f"{at}hidden", node("Gemm", f"{at}sums", source, *inner))
            logits = node("Gemm", f"{at}logits", hidden, constant(f"{at}outer", net.outer), logits)
        node("LogSoftmax", name, logits)
    graph = helper.make_graph(nodes, "ostend fusion", list(inputs.values()), outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"ostend": json.dumps({"format": FORMAT, **config})})
    return bytes(model.SerializeToString())


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def standardiser(features: Floats) -> tuple[Floats, Floats]:
    """The mean and scale of each feature. One that hardly varies is not blown up."""
    spread = features.std(axis=0, dtype=float)
    scale = np.where(spread > 1e-6 * np.abs(features).max(axis=0), spread, np.inf)
    return features.mean(axis=0, dtype=float).astype("f"), scale.astype("f")
