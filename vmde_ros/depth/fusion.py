"""Combining sources whose errors are correlated by an unknown amount."""

import torch
from torch import Tensor

from vmde_ros.arrays import nanmedian
from vmde_ros.depth.belief import UNKNOWN, Belief

_EXPECTED_DISAGREEMENT = 0.5  # share of the summed variances, since the errors are partly shared
_HANDOVER = 1.03  # σ grows by this whenever an estimate is resampled and kept again
_FAMILIAR_MISFIT = 0.06  # median error of log depth, once the scale is taken out


def fuse(first: Belief, second: Belief) -> Belief:
    """The mean is weighted by precision. σ never falls below the better source's, so that
    repeated evidence adds no confidence, and it grows when the two disagree."""
    first_variance, second_variance = first.stddev**2, second.stddev**2
    total = first_variance + second_variance
    share = first_variance / total
    difference = second.log_depth - first.log_depth
    surprise = (difference**2 - _EXPECTED_DISAGREEMENT * total).clamp(min=0)
    variance = torch.minimum(first_variance, second_variance) + share * (1 - share) * surprise
    return Belief(first.log_depth + share * difference, variance.sqrt())


def renewed(remembered: Belief, measured: Belief) -> Belief:
    return fuse(measured, Belief(remembered.log_depth, remembered.stddev * _HANDOVER))


def better_of(first: Belief, second: Belief) -> Belief:
    takes_first = first.stddev <= second.stddev
    return Belief(*(torch.where(takes_first, a, b) for a, b in zip(first, second, strict=True)))


def widened(belief: Belief, stddev: Tensor) -> Belief:
    variance = torch.addcmul(stddev * stddev, belief.stddev, belief.stddev)
    return Belief(belief.log_depth, variance.sqrt())


def narrowed(belief: Belief, stddev: Tensor) -> Belief:
    """Without a shared error that its σ includes."""
    return Belief(belief.log_depth, (belief.stddev**2 - stddev**2).clamp(min=1e-6).sqrt())


def fuse_scaled(
    motion: Belief, motion_scale_stddev: Tensor, learned: Belief, learned_scale_stddev: Tensor
) -> tuple[Belief, Tensor]:
    """Like `fuse`, for a `motion` whose shape is better known than its scale.

    `learned` has the error of its scale in its σ already. The scale is settled first, so that a
    network that knows the place can correct poor odometry. Returns the two errors apart.
    """
    sparse = (..., slice(None, None, 4), slice(None, None, 4))
    ratios = (learned.log_depth - motion.log_depth)[sparse]
    variance = (learned.stddev**2 + motion.stddev**2)[sparse]
    ratios = torch.where(variance <= nanmedian(variance).clamp(max=UNKNOWN), ratios, torch.nan)
    ratio = nanmedian(ratios)
    # A network that gets the shape wrong where parallax is surest does not know this place.
    misfit = (nanmedian((ratios - ratio).abs()).nan_to_num() / _FAMILIAR_MISFIT).clamp(min=1) ** 2
    learned = Belief(learned.log_depth, (learned.stddev * misfit).clamp(max=UNKNOWN))
    learned_scale_stddev = learned_scale_stddev * misfit
    own = Belief(torch.zeros_like(ratio), motion_scale_stddev)
    scale = fuse(
        own, Belief(ratio.nan_to_num(), torch.where(ratio.isnan(), UNKNOWN, learned_scale_stddev))
    )
    rescaled = Belief(motion.log_depth + scale.log_depth, motion.stddev)
    return narrowed(fuse(widened(rescaled, scale.stddev), learned), scale.stddev), scale.stddev
