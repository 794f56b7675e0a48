"""The error model that turns a standard deviation into a probability.

The error of log depth follows Student's t with four degrees of freedom. Depth errors have
heavy tails, and this one still holds 95 % within 1.96 standard deviations, as a Gaussian does.
"""

import torch
from torch import Tensor

# Even among the surest pixels this many are plain wrong, more than the tails allow.
GROSS_FAILURES = 0.006


def within_tolerance(log_stddev: Tensor, tolerance: Tensor | float) -> Tensor:
    """The probability that |d - d*| <= tolerance d*."""
    share, variance = torch.as_tensor(tolerance), log_stddev * log_stddev
    mass = _mass_up_to(share.log1p(), variance).add_(_mass_up_to(-(-share).log1p(), variance))
    return mass.sub_((mass - 0.9).clamp_(min=0), alpha=10 * GROSS_FAILURES)


def negative_log_likelihood(log_error: Tensor, variance: Tensor) -> Tensor:
    """Up to a constant."""
    return 0.5 * variance.log() + 2.5 * torch.log1p(log_error**2 / (2 * variance))


def _mass_up_to(error: Tensor, variance: Tensor) -> Tensor:
    """The probability of lying between 0 and `error`: u (3 - u²) / 4."""
    u = (variance * (2 / error**2)).add_(1).rsqrt_()
    return (u * u).mul_(-0.25).add_(0.75).mul_(u)
