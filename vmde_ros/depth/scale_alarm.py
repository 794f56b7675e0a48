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


class ScaleAlarm:
    def __init__(self, device: torch.device) -> None:
        self._recent_change, self.doubt = self._state = torch.zeros(2, device=device)

    def follow(self, measured: Belief, remembered: Belief, fading: Tensor) -> None:
        self._state.mul_(fading)
        change = self._recent_change.add_(_scale_change(measured, remembered)).abs()
        self.doubt.clamp_(min=change.clamp(max=0.3) * (change > _THRESHOLD))


def _scale_change(measured: Belief, remembered: Belief) -> Tensor:
    """The median of their difference in log depth, where both are sure."""
    sure = torch.maximum(measured.stddev, remembered.stddev)[..., ::2, ::2] < _SURE
    difference = (measured.log_depth - remembered.log_depth)[..., ::2, ::2]
    median = nanmedian(torch.where(sure, difference, torch.nan))
    return torch.where(sure.sum() > _MIN_SURE_SHARE * sure.numel(), median, 0)
