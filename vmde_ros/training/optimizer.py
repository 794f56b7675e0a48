"""Muon: momentum whose update is made orthogonal. On a short budget it gets much further than Adam.

PyTorch's own takes neither convolutions nor biases, and robots' releases predate it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, cast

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
            # One weight at a time, a GPU would wait for its host.
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for alike in by_shape.values():
                for weight, direction in zip(alike, self._directions(alike), strict=True):
                    weight.mul_(1 - rate * group["weight_decay"]).add_(direction, alpha=-rate)
        return True

    def _directions(self, alike: list[Tensor]) -> Tensor:
        gradient = torch.stack([cast(Tensor, weight.grad) for weight in alike])
        momentum = self._average(alike, "momentum", 0 * gradient, gradient, _MOMENTUM)
        weight = alike[0]
        if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _MIN_MATRIX_SIDE:
            matrices = orthogonalised(gradient.lerp(momentum, _MOMENTUM).flatten(2))
            return (matrices * (0.2 * math.sqrt(max(matrices.shape[1:])))).reshape(gradient.shape)
        squares = self._average(alike, "squares", gradient**2, gradient**2, _SQUARES_DECAY)
        return momentum / (squares.sqrt() + 1e-8)

    def _average(
        self, alike: list[Tensor], name: str, first: Tensor, new: Tensor, decay: float
    ) -> Tensor:
        """A moving one, stacked. It is kept with each weight, as checkpoints store it."""
        states = [self.state[weight] for weight in alike]
        old = [state.get(name, start) for state, start in zip(states, first, strict=True)]
        average = torch.stack(old).lerp_(new, 1 - decay)
        for state, value in zip(states, average, strict=True):
            state[name] = value
        return average


def orthogonalised(matrices: Tensor) -> Tensor:
    """(N, rows, columns) with the same singular vectors, and every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    with mixed_precision(matrices.device):
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _schedule(share_done: float) -> float:
    """A short warm-up, a plateau, and a straight line down to nearly nothing."""
    return min(0.05 + share_done / 0.02, 1.0, 0.02 + (1 - share_done) / 0.7)
