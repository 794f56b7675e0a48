"""Entropic optimal transport, which matches two point clouds one to one."""

import torch
from torch import Tensor


@torch.no_grad()
def sinkhorn(
    cost: Tensor, row_mass: Tensor, column_mass: Tensor, epsilon: float, iterations: int
) -> Tensor:
    """The plan π (B, I, J) for `cost` (B, I, J) and masses (B, I) and (B, J) that each sum to 1.

    It runs in the log domain. No gradient flows through it: at the optimum none is needed.
    """
    kernel = -cost / epsilon
    log_rows, log_columns = row_mass.clamp(min=1e-20).log(), column_mass.clamp(min=1e-20).log()
    row_scale = log_rows
    for _ in range(iterations):
        column_scale = log_columns - _logsumexp(kernel + row_scale[:, :, None], dim=1)
        row_scale = log_rows - _logsumexp(kernel + column_scale[:, None, :], dim=2)
    return _exp(kernel + row_scale[:, :, None] + column_scale[:, None, :])


def _logsumexp(values: Tensor, dim: int) -> Tensor:
    top = values.amax(dim=dim, keepdim=True)
    return _exp(values - top).sum(dim=dim).log() + top.squeeze(dim)


def _exp(values: Tensor) -> Tensor:
    # Nearly all of the kernel underflows, which a CPU handles many times slower.
    return values.clamp(min=-50).exp()
