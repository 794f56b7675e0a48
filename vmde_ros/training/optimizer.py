"""Muon: momentum whose update is made orthogonal. On a short budget it gets much further than Adam.

PyTorch's own takes neither convolutions nor biases, and robots' releases predate it.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from vmde_ros.backends.device import mixed_precision

_MOMENTUM, _SQUARES_DECAY = 0.9, 0.98
_MIN_MATRIX_SIDE = 8
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients


class Muon(torch.optim.Optimizer):
    """Biases and thin matrices take Adam's step. Both kinds have an RMS of about 0.2 `lr`."""

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float = 0.0) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def descend(self, loss: Tensor, share_done: float) -> bool:
        """One clipped, scheduled step. False, and no step, if the gradient is not finite."""
        self.zero_grad()
        loss.backward()
        weights = [weight for group in self.param_groups for weight in group["params"]]
        if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            return False
        for group in self.param_groups:
            rate = group["lr"] * _schedule(share_done)
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = self._direction(weight.grad, self.state[weight])
                    weight.mul_(1 - rate * group["weight_decay"]).add_(direction, alpha=-rate)
        return True

    def _direction(self, gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
        if not state:
            state["momentum"] = torch.zeros_like(gradient)
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        if gradient.ndim > 1 and min(len(gradient), gradient[0].numel()) >= _MIN_MATRIX_SIDE:
            ahead = gradient.lerp(momentum, _MOMENTUM).movedim(1, -1)
            matrix = orthogonalised(ahead.flatten(1))
            return (
                (matrix * (0.2 * math.sqrt(max(matrix.shape)))).reshape(ahead.shape).movedim(-1, 1)
            )
        squares = state.setdefault("squares", gradient**2).lerp_(gradient**2, 1 - _SQUARES_DECAY)
        return momentum / (squares.sqrt() + 1e-8)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    with mixed_precision(matrix.device):
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _schedule(share_done: float) -> float:
    """A short warm-up, a plateau, and a straight line down to nearly nothing."""
    return min(0.05 + share_done / 0.02, 1.0, 0.02 + (1 - share_done) / 0.7)
