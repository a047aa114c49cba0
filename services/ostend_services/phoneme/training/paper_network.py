"""The paper's net: 12 inputs, 176 units fed back through a time delay, and 40 outputs."""

import math

import torch
from torch import Tensor, nn

from ostend_services.phoneme.features import STRIDE
from ostend_services.phoneme.phones import PHONES, STATES_PER_PHONE
from ostend_services.phoneme.rasta_plp import WIDTH
from ostend_services.phoneme.training.network import Network, cross_entropy

UNITS = 176


class PaperNetwork(Network):
    front_end = "rasta-plp"
    delay = 3  # The paper gives none. The RASTA filter alone lags by one step.
    decoding = (1.5, 0.0)
    batched = False  # ONNX Runtime has no 8-bit form of a plain recurrent layer.

    def __init__(self) -> None:
        super().__init__()
        self.recurrent = nn.RNN(WIDTH, UNITS, batch_first=True)
        self.phones = nn.Linear(UNITS, len(PHONES))

    def at_rest(self, batch: int) -> tuple[Tensor, Tensor]:
        return torch.zeros(batch, 1, WIDTH), torch.zeros(batch, 1, 1, UNITS)

    def forward(
        self, features: Tensor, past: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        units, last = self.recurrent(features, memory[None, :, 0, 0].float())
        return units.reshape(units.shape[0], -1, STRIDE * UNITS), past, last[0, :, None, None]

    def log_states(self, hidden: Tensor) -> Tensor:
        """The three states of a phone share its probability."""
        logs = self._logits(hidden).float().log_softmax(2) - math.log(STATES_PER_PHONE)
        return torch.stack([logs] * STATES_PER_PHONE, dim=3).flatten(2)

    def loss(self, hidden: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(self._logits(hidden), labels[..., 0] // STATES_PER_PHONE)

    def hidden_matrices(self) -> list[Tensor]:
        return [self.get_parameter("recurrent.weight_hh_l0")]

    def _logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.phones(hidden.reshape(hidden.shape[0], -1, UNITS))
        return logits
