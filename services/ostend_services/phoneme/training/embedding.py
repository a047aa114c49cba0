"""The embedding head, fitted on the finished net.

A contrastive loss draws together the frames at the same place in the same word, whoever says it
and whatever is said around it, and pushes all others apart. Synthetic speech adds the sounds of
other languages.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ostend_services.media.audio import Samples
from ostend_services.phoneme.features import STRIDE
from ostend_services.phoneme.phones import SILENCE, STATES, STATES_PER_PHONE
from ostend_services.phoneme.training.align import UNKNOWN, Aligned
from ostend_services.phoneme.training.batches import Batches
from ostend_services.phoneme.training.fit import FRAMES, ROWS, fast_arithmetic, learning_rate
from ostend_services.phoneme.training.network import Network

DIMENSIONS = 64
TEMPERATURE = 0.1
_PAIRS = 512


class Embedder(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, DIMENSIONS))

    def forward(self, hidden: Tensor) -> Tensor:
        return functional.normalize(self.project(hidden), dim=-1)


def labelled_by_word(corpus: Sequence[Aligned]) -> list[Aligned]:
    """The corpus with labels that tell apart the states of different words."""
    numbers: dict[str, int] = {}
    relabelled = []
    for item in corpus:
        labels = item.states.astype(np.int64)
        for word, (start, end) in zip(item.words, item.word_frames, strict=True):
            labels[start:end] += STATES * numbers.setdefault(word, len(numbers) + 1)
        relabelled.append(dataclasses.replace(item, states=labels))
    return relabelled


def hear(network: Network, batches: Batches) -> tuple[Tensor, Tensor]:
    """A batch's hidden vectors, (frame, unit), and their labels and rows, (frame, 2)."""
    inputs, labels = map(torch.from_numpy, batches.draw(ROWS, FRAMES))
    with torch.no_grad(), fast_arithmetic():
        hidden = network.eval()(inputs, *network.at_rest(ROWS))[0][:, network.delay :]
    labels = labels[:, : -STRIDE * network.delay : STRIDE, 0]
    silent = labels // STATES_PER_PHONE == SILENCE
    kept = (labels != UNKNOWN) & ~(silent & (torch.rand(labels.shape) < 0.8))
    rows = torch.arange(ROWS)[:, None].expand_as(labels)
    return hidden[kept].bfloat16(), torch.stack([labels * ~silent, rows], dim=2)[kept]


def hear_phrases(
    network: Network, batches: Batches, phrases: Iterator[Samples], number: int
) -> tuple[Tensor, Tensor]:
    """As `hear`, with no labels to go by: each phrase is heard in three voices and rooms, and each
    40 ms of it is a class. `number` sets this batch's classes apart from all others."""
    sounds = [sound for sound in itertools.islice(phrases, ROWS // 3) for _ in range(3)]
    inputs = torch.from_numpy(batches.render(sounds, FRAMES))
    with torch.no_grad(), fast_arithmetic():
        hidden = network.eval()(inputs, *network.at_rest(len(sounds)))[0][:, network.delay :]
        silence = network.log_states(hidden)[:, ::STRIDE, :STATES_PER_PHONE].exp().sum(dim=2)
    rows, steps = (silence < 0.5).nonzero().T
    labels = -1 - (number * ROWS + rows // 3) * FRAMES - steps // 2
    return hidden[rows, steps].bfloat16(), torch.stack([labels, rows], dim=1)


def fit_embedder(
    embedder: Embedder, heard: Sequence[tuple[Tensor, Tensor]], steps: int
) -> Iterator[float]:
    """Yield each step's loss."""
    hidden = torch.cat([vectors for vectors, _ in heard])
    labels = torch.cat([tags[:, 0] for _, tags in heard])
    rows = torch.cat([tags[:, 1] + n * ROWS for n, (_, tags) in enumerate(heard)])
    order = labels.argsort()
    counts = torch.unique_consecutive(labels[order], return_counts=True)[1]
    firsts = counts.cumsum(0) - counts
    chances = ((counts - 1).double() ** 0.5).cumsum(0)  # Rare words get more than their share.
    optimiser = torch.optim.AdamW(embedder.parameters(), weight_decay=0.05)
    for step in range(1, steps + 1):
        chosen = torch.searchsorted(chances, torch.rand(2 * _PAIRS) * chances[-1])
        a, b = order[firsts[chosen] + (torch.rand(2, len(chosen)) * counts[chosen]).long()]
        apart = (rows[a] != rows[b]).nonzero()[:_PAIRS, 0]
        a, b = a[apart], b[apart]
        with fast_arithmetic():
            cosines = embedder(hidden[a].float()) @ embedder(hidden[b].float()).T
        # The same state in another word is neither a match nor a mistake.
        alike = (labels[a, None] % STATES == labels[b] % STATES).fill_diagonal_(False)
        logits = cosines.float().masked_fill(alike, -1) / TEMPERATURE
        loss = functional.cross_entropy(logits, torch.arange(len(a)))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.param_groups[0]["lr"] = learning_rate(step, steps)
        optimiser.step()
        yield loss.item()
