"""What one source believes about a frame's depth."""

from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros import kernels
from vmde_ros.geometry.warp import resample

# Large enough to carry no weight, small enough to stay finite in every formula.
UNKNOWN = 100.0


class Belief(NamedTuple):
    """(1, 1, H, W) maps. Where the source knows nothing, `stddev` is UNKNOWN."""

    log_depth: Tensor  # log of metres
    stddev: Tensor  # of log depth, so nearly σ / d


def enlarged(belief: Belief, size: tuple[int, ...]) -> Belief:
    """To `size` = (H, W). A pixel between two depths gets a σ that spans them."""
    if kernels.suits(belief.stddev) and size == tuple(2 * side for side in belief.stddev.shape[2:]):
        both, inputs = torch.empty(2, *size), kernels.arrays(*(each[0, 0] for each in belief))
        kernels.compiled.enlarge_belief(*inputs, UNKNOWN, both.numpy())
        return Belief(*both[:, None, None])
    moments = torch.cat([belief.log_depth, belief.log_depth**2 + belief.stddev**2], dim=1)
    mean, square = resample(moments, size).split(1, dim=1)
    # What is next to the unknown is unknown, however small its share.
    stddev = square.addcmul(mean, mean, value=-1).clamp(min=1e-6).sqrt()
    return Belief(mean, stddev.masked_fill(stddev > UNKNOWN / 10, UNKNOWN))
