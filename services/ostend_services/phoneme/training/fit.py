"""Trains the net on frame labels, saving as it goes and resuming from what it saved."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from ostend_services.phoneme.features import STRIDE
from ostend_services.phoneme.training.batches import Batches
from ostend_services.phoneme.training.muon import Muon
from ostend_services.phoneme.training.network import Network

ROWS, FRAMES = 32, 320
_SAVE_EVERY = 100


def fit(
    network: Network, batches: Batches, steps: int, checkpoint: Path
) -> Iterator[tuple[int, float]]:
    """Train up to step `steps`, yielding each finished step and its loss."""
    optimisers = _optimisers(network)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.load_state_dict(saved["network"])
        for optimiser, state in zip(optimisers, saved["optimisers"], strict=True):
            optimiser.load_state_dict(state)
        done, batches.rng.bit_generator.state = saved["step"], saved["rng"]
    network.train()
    past, memory = network.at_rest(ROWS)
    for step in range(done + 1, steps + 1):
        inputs, labels = map(torch.from_numpy, batches.draw(ROWS, FRAMES))
        # Half of the rows go on from the last batch's memory, as an endless stream would.
        memory = memory.detach() * (torch.rand(ROWS, 1, 1, 1) < 0.5)
        with fast_arithmetic():
            hidden, _, memory = network(inputs, past, memory)
            loss = network.loss(hidden[:, network.delay :], labels[:, : -STRIDE * network.delay])
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate(step, steps)
            with fast_arithmetic():
                optimiser.step()
        if step % _SAVE_EVERY == 0 or step == steps:
            state = {
                "network": network.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in optimisers],
                "step": step,
                "rng": batches.rng.bit_generator.state,
            }
            torch.save(state, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
        yield step, loss.item()


def fast_arithmetic() -> torch.autocast:
    """bfloat16 where the processor has instructions for it."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def learning_rate(step: int, steps: int, peak: float = 3e-3) -> float:
    """A short rise, a plateau, and a straight fall over the last 60%."""
    return peak * min(1, step / min(100, 0.1 * steps), (steps + 1 - step) / (0.6 * steps))


def _optimisers(network: Network) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, AdamW for the rest."""
    hidden = network.hidden_matrices()
    rest = [p for p in network.parameters() if not any(p is h for h in hidden)]
    return [
        Muon(hidden),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.01),
    ]
