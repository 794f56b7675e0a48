"""Notices when the whole scene seems to change size, which only faulty odometry can make it do."""

import numpy as np
import torch
from torch import Tensor

from vmde_ros.arrays import floats, nanmedian
from vmde_ros.depth.belief import Belief

_SURE = 0.12  # σ of log depth
_MIN_SURE_SHARE = 0.03
_THRESHOLD = 0.1  # of log depth; sound odometry stays below it
# Travel, as a share of the scene's depth, over which changes add up and over which an alarm fades.
_ADDING_UP, _FADING = 0.06, 0.2


def fading_after(travel: float) -> Tensor:
    """(2,): what is left of the recent change, and of the alarm."""
    return floats(np.exp([-travel / _ADDING_UP, -travel / _FADING]))


def updated_alarm(alarm: Tensor, measured: Belief, remembered: Belief, fading: Tensor) -> Tensor:
    """(2,): the recent change of log scale, and the standard deviation of scale that it raised."""
    change, stddev = alarm * fading
    change = change + _scale_change(measured, remembered)
    raised = change.abs().clamp(max=0.3) * (change.abs() > _THRESHOLD)
    return torch.stack([change, torch.maximum(stddev, raised)])


def _scale_change(measured: Belief, remembered: Belief) -> Tensor:
    """The median of their difference in log depth, where both are sure."""
    sure = torch.maximum(measured.stddev, remembered.stddev)[..., ::2, ::2] < _SURE
    difference = (measured.log_depth - remembered.log_depth)[..., ::2, ::2]
    median = nanmedian(torch.where(sure, difference, torch.nan))
    return torch.where(sure.sum() > _MIN_SURE_SHARE * sure.numel(), median, 0)
