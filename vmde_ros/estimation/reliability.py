"""The error model that turns a standard deviation into a probability.

The error of log depth follows Student's t with four degrees of freedom. Depth errors have
heavy tails, and this one still holds 95 % within 1.96 standard deviations, as a Gaussian does.
"""

import math

import torch
from torch import Tensor

# Even among the surest pixels this many are plain wrong, more than the tails allow.
_GROSS_FAILURES = 0.006


def within_tolerance(log_stddev: Tensor, tolerance: float) -> Tensor:
    """The probability that |d - d*| <= tolerance d*."""
    above, below = math.log1p(tolerance), -math.log1p(-tolerance)
    mass = _mass_up_to(above, log_stddev) + _mass_up_to(below, log_stddev)
    return mass - _GROSS_FAILURES * (10 * mass - 9).clamp(min=0)


def negative_log_likelihood(log_error: Tensor, variance: Tensor) -> Tensor:
    """Up to a constant."""
    return 0.5 * variance.log() + 2.5 * torch.log1p(log_error**2 / (2 * variance))


def _mass_up_to(error: float, stddev: Tensor) -> Tensor:
    """The probability of lying between 0 and `error`."""
    u = error * torch.rsqrt(error**2 + 2 * stddev**2)
    return u * (0.75 - 0.25 * u * u)
