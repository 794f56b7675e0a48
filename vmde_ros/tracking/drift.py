"""Errors of the odometry that last longer than one window, and so do not average out."""

import math

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.tracking.step_terms import OdometryNoise

# Set so that the doubt matches the error of scale on real recordings.
_NOISE_WEIGHT, _BIAS_WEIGHT, _DRAG_WEIGHT = 0.15, 1.4, 0.65
FIT_WEIGHT = 0.75  # the adjustment counts corners as worse than they are
_DRAG_UNDONE = 0.4
_DRAG_MEMORY = 20  # keyframes
_SHAKING, _CONTRADICTION_WEIGHT = 0.035, 8.0  # radians a step, and doubt per radian beyond
_MIN_POINTS = 12


def lasting_error(noise: OdometryNoise) -> float:
    """Odometry that is steadily wrong across its path is taken to be as wrong along it.

    If it also turns otherwise than the pictures, beyond what a shaking robot explains, the
    mount is wrong and none of it can be trusted.
    """
    contradiction = _CONTRADICTION_WEIGHT * max(noise.rotation - _SHAKING, 0)
    return math.hypot(_NOISE_WEIGHT * noise.translation, _BIAS_WEIGHT * noise.bias, contradiction)


class ScaleDrag:
    """How far the odometry has dragged the scene's size from its recent average.

    Wheels that slip for a while leave hardly any residual, but they do leave this.
    """

    def __init__(self) -> None:
        self._log_scale = 0.0
        self._keyframes = 0

    @property
    def doubt(self) -> float:
        return _DRAG_WEIGHT * abs(self._log_scale)

    @property
    def correction(self) -> float:
        """To add to log depth: the average has seen more of the odometry than the window has."""
        return -_DRAG_UNDONE * self._log_scale

    def follow(
        self, before: np.ndarray, after: np.ndarray, stddev: np.ndarray, new_keyframe: bool
    ) -> None:
        """From the same points' inverse depths (N,) before and after an adjustment."""
        finite = (before > 0) & (after > 0)
        if finite.sum() < _MIN_POINTS:
            return
        before, after = before[finite], after[finite]
        # The better half: the others' depth changes with every view.
        relative_stddev = stddev[finite] / np.sqrt(before * after)
        better = relative_stddev <= median(relative_stddev)
        self._log_scale += float(median(np.log(before / after)[better]))
        if new_keyframe:
            self._keyframes = min(self._keyframes + 1, _DRAG_MEMORY)
            self._log_scale *= 1 - 1 / self._keyframes
