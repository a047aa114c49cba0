"""The default net and its small sibling: two convolutions, then recurrent blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ostend_services.phoneme.features import STRIDE
from ostend_services.phoneme.mel import BANDS, WIDTH
from ostend_services.phoneme.phones import PHONES, STATES
from ostend_services.phoneme.training.network import Network, cross_entropy

TAPS = 2
"""The last blocks, whose outputs are in step with each other and feed the embedding."""
_KERNEL = 5
_PAST_FRAMES = 6


class Block(nn.Module):
    """An LSTM, then a convolution in time and a two-layer perceptron, each with a bypass."""

    def __init__(self, width: int, look_ahead: int) -> None:
        super().__init__()
        self.look_ahead = look_ahead
        self.before_lstm = nn.LayerNorm(width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.mix = nn.Conv2d(width, width, (_KERNEL, 1), groups=width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )

    def forward(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`memory` is (batch, 6, width): the LSTM's two vectors, and the convolution's past."""
        state = (memory[None, :, 0].contiguous(), memory[None, :, 1].contiguous())
        heard, (hidden, cell) = self.lstm(self.before_lstm(x), state)
        x = torch.cat([memory[:, 2:], x + self._drop(heard)], dim=1)
        memory = torch.cat([hidden[0, :, None], cell[0, :, None], x[:, 1 - _KERNEL :]], dim=1)
        mixed = self.mix(x[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, :, 0]
        x = x[:, _KERNEL - 1 - self.look_ahead : -self.look_ahead or None]
        return x + self._drop(self.perceptron(x + mixed)), memory

    def _drop(self, x: Tensor) -> Tensor:
        """Dropout with one mask for a whole row, which costs next to nothing on a CPU."""
        return x * functional.dropout(torch.ones_like(x[:, :1]), 0.05) if self.training else x


class DefaultNetwork(Network):
    front_end = "mel"
    decoding = (0.8, 3.0)
    batched = True

    def __init__(
        self, width: int = 192, look_aheads: tuple[int, ...] = (2, 2, 2, 0), channels: int = 32
    ) -> None:
        """Each block delays the stream by its look-ahead, so its convolution sees the future."""
        super().__init__()
        self.width, self.delay = width, 1 + sum(look_aheads)
        self.front = nn.Sequential(
            nn.Conv2d(1, channels, (4, 5), stride=(STRIDE, 2), padding=(0, 2)),
            nn.ReLU(),
            nn.Conv2d(channels, channels, (3, 3), stride=(1, 2), padding=(0, 1)),
            nn.ReLU(),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.spectrum = nn.Linear(channels * BANDS // 4, width)
        self.rise = nn.Linear(_PAST_FRAMES + STRIDE, width)
        self.blocks = nn.ModuleList(Block(width, ahead) for ahead in look_aheads)
        self.states = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, STRIDE * STATES))
        self.neighbours = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * len(PHONES)))

    def at_rest(self, batch: int) -> tuple[Tensor, Tensor]:
        return (
            torch.zeros(batch, _PAST_FRAMES, WIDTH),
            torch.zeros(batch, len(self.blocks), _KERNEL + 1, self.width),
        )

    def forward(
        self, features: Tensor, past: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        features = torch.cat([past, features], dim=1)
        x = self.front(features[:, None, :, :BANDS]).permute(0, 2, 3, 1).flatten(2)
        # Not a convolution: with one channel, that rounds a lone step differently from many.
        rises = features[:, :, BANDS]
        window = range(-_PAST_FRAMES - STRIDE, 0)
        lagged = [rises[:, n - window[0] : n + 1 or None : STRIDE] for n in window]
        x = self.spectrum(x) + self.rise(torch.stack(lagged, dim=2))
        outputs, memories = [], []
        for index, block in enumerate(self.blocks):
            x, kept = block(x, memory[:, index].to(x.dtype))
            outputs.append(x)
            memories.append(kept)
        hidden = torch.cat(outputs[-TAPS:], dim=2)
        return hidden, features[:, -_PAST_FRAMES:], torch.stack(memories, dim=1)

    def log_states(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.states(hidden[..., -self.width :])
        return logits.reshape(hidden.shape[0], -1, STATES).float().log_softmax(2)

    def loss(self, hidden: Tensor, labels: Tensor) -> Tensor:
        """Each frame's state and, so that the net keeps the context, the phones on either side."""
        sides = self.neighbours(hidden[..., -self.width :]).reshape(-1, len(PHONES))
        states = cross_entropy(self.log_states(hidden), labels[..., 0])
        return states + 0.5 * cross_entropy(sides, labels[:, ::STRIDE, 1:])

    def hidden_matrices(self) -> list[Tensor]:
        return [p for p in (*self.blocks.parameters(), self.spectrum.weight) if p.ndim == 2]


def small_network() -> DefaultNetwork:
    return DefaultNetwork(128, (4, 0), 16)
