"""Notices when the whole scene seems to change size, which only faulty odometry can make it do."""

import math

import torch

from vmde_ros.estimation.belief import Belief

_SURE = 0.12  # σ of log depth
_MIN_SURE_SHARE = 0.03
_THRESHOLD = 0.1  # of log depth; sound odometry stays below it
# Travel, as a share of the scene's depth, over which changes add up and over which an alarm fades.
_ADDING_UP, _FADING = 0.06, 0.2


def scale_change(measured: Belief, remembered: Belief) -> float:
    """The median of their difference in log depth, where both are sure."""
    sure = torch.maximum(measured.stddev, remembered.stddev)[..., ::2, ::2] < _SURE
    difference = (measured.log_depth - remembered.log_depth)[..., ::2, ::2]
    median = torch.where(sure, difference, torch.nan).nanmedian()
    return float(torch.where(sure.float().mean() > _MIN_SURE_SHARE, median, 0))


class ScaleAlarm:
    def __init__(self) -> None:
        self.doubt = 0.0
        self._recent_change = 0.0

    def follow(self, change: float, travel: float) -> None:
        self._recent_change = self._recent_change * math.exp(-travel / _ADDING_UP) + change
        self.doubt *= math.exp(-travel / _FADING)
        if abs(self._recent_change) > _THRESHOLD:
            self.doubt = max(self.doubt, min(abs(self._recent_change), 0.3))
