"""What the recipe asks of a net."""

import abc

from torch import Tensor, nn
from torch.nn import functional

from ostend_services.phoneme.training.align import UNKNOWN


class Network(nn.Module, abc.ABC):
    """A causal net, which answers for a 20 ms step `delay` steps after hearing it."""

    front_end: str
    delay: int
    decoding: tuple[float, float]
    """The bigram's weight and the bonus for each phone that did best on held-out talkers."""
    batched: bool
    """Whether, once exported, it rounds a stream alone exactly as it does in a batch."""

    @abc.abstractmethod
    def at_rest(self, batch: int) -> tuple[Tensor, Tensor]:
        """The `past` frames and the four-axis `memory` that a recording starts with: all zeros."""

    @abc.abstractmethod
    def forward(
        self, features: Tensor, past: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A hidden vector for each step, and the `past` and `memory` to go on from."""

    @abc.abstractmethod
    def log_states(self, hidden: Tensor) -> Tensor:
        """(row, 10 ms frame, state) log posteriors."""

    @abc.abstractmethod
    def loss(self, hidden: Tensor, labels: Tensor) -> Tensor:
        """`labels` are as Batches.draw gives them."""

    @abc.abstractmethod
    def hidden_matrices(self) -> list[Tensor]:
        """The weights between hidden layers, which have an optimiser of their own."""


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    flat = logits.reshape(-1, logits.shape[-1]).float()
    return functional.cross_entropy(flat, labels.flatten(), ignore_index=UNKNOWN)
