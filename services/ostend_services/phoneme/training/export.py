"""Writes a model folder: the net as 8-bit ONNX, and its decoder."""

import copy
import dataclasses
import json
from pathlib import Path

import torch
from torch import Tensor, nn

from ostend_services.phoneme.model import FORMAT
from ostend_services.phoneme.training.network import Network
from ostend_services.phoneme.training.pinning import pin_ranges
from ostend_services.phoneme.viterbi import PhoneLoop
from ostend_services.quantising import export_8_bit

_INPUTS = ["features", "past", "memory"]
_OUTPUTS = ["log_states", "embeddings", "next_past", "next_memory"]


class Served(nn.Module):
    """The net with both of its heads, as the service runs it."""

    def __init__(self, network: Network, embedder: nn.Module) -> None:
        super().__init__()
        self.network, self.embedder = network, embedder

    def forward(self, features: Tensor, past: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        hidden, past, memory = self.network(features, past, memory)
        return self.network.log_states(hidden), self.embedder(hidden), past, memory


def export(served: Served, loop: PhoneLoop, calibration: Tensor, folder: Path) -> None:
    """`calibration` is a batch of features, from which the activations' ranges are measured."""
    served = copy.deepcopy(served).eval()
    with torch.no_grad():
        pin_ranges(served, lambda: served(calibration, *served.network.at_rest(len(calibration))))
    folder.mkdir(parents=True, exist_ok=True)
    axes = {name: {0: "batch"} for name in _INPUTS[1:] + _OUTPUTS[2:]}
    axes |= {name: {0: "batch", 1: f"{name}_time"} for name in _INPUTS[:1] + _OUTPUTS[:2]}
    example = (calibration[:2], *served.network.at_rest(2))
    export_8_bit(served, example, folder / "model.onnx", _INPUTS, _OUTPUTS, axes)
    config = {
        "format": FORMAT,
        "front_end": served.network.front_end,
        "delay_steps": served.network.delay,
        "batched": served.network.batched,
        "loop": {name: value.round(3).tolist() for name, value in dataclasses.asdict(loop).items()},
    }
    (folder / "model.json").write_text(json.dumps(config) + "\n", "utf-8")
