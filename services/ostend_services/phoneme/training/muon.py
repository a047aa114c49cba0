"""The Muon optimiser (Jordan et al., 2024): momentum, with each matrix's step made orthogonal.

torch's own does the matrix products in bfloat16, which is twenty times slower than float32 on a
processor with no instructions for it. Here they follow the caller's autocast.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.1


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
            average.lerp_(matrix.grad, 1 - _MOMENTUM)
            step = orthogonalised(matrix.grad.lerp(average, _MOMENTUM))
            matrix.mul_(1 - group["lr"] * _WEIGHT_DECAY)
            # At this size a step is as large as AdamW's, so the two can share a learning rate.
            matrix.sub_(step, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x: Tensor = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x
