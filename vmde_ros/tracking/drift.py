"""Errors of the odometry that last longer than one window, and so do not average out."""

import math
from dataclasses import dataclass

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.tracking.step_terms import OdometryNoise

# Set so that σ matches the error of scale on real recordings.
_NOISE_WEIGHT, _BIAS_WEIGHT, _DRIFT_WEIGHT = 0.15, 1.4, 0.65
FIT_WEIGHT = 0.75  # the adjustment counts corners as worse than they are
_DRIFT_UNDONE = 0.4
_DRIFT_MEMORY = 20  # keyframes
# Radians a step that are usual, and σ per radian beyond: of a turn that the odometry states, and
# of the pitch and roll that planar odometry is silent about.
_TURN_ERROR, _TURN_WEIGHT = 0.012, 5.0
_SHAKING, _SHAKING_WEIGHT = 0.035, 8.0
_BIAS_FADING = 0.4  # a keyframe
_MOST_BIAS = 0.08  # more is of steps too short to judge, as in a turn on the spot
_MIN_POINTS = 12
_TRIANGULATED = 0.2  # relative σ; a vaguer depth, as before a standing robot, follows the noise


def lasting_error(noise: OdometryNoise, recent_bias: float) -> float:
    """Odometry that is steadily wrong across its path is taken to be as wrong along it.

    If it also turns otherwise than the pictures, the mount is wrong or the pictures are warped.
    """
    contradiction = max(
        _TURN_WEIGHT * (noise.rotation - _TURN_ERROR), _SHAKING_WEIGHT * (noise.tilt - _SHAKING), 0
    )
    bias = max(noise.bias, recent_bias)
    return math.hypot(_NOISE_WEIGHT * noise.translation, _BIAS_WEIGHT * bias, contradiction)


def recent_bias(earlier: float, noise: OdometryNoise) -> float:
    """After one more keyframe. The learnt mount soon takes up a sideways error, also one that is
    the odometry's. That does not mend the error along the path."""
    return earlier + _BIAS_FADING * (min(noise.bias, _MOST_BIAS) - earlier)


@dataclass(frozen=True)
class ScaleDrift:
    """How far the odometry has pulled the scene's size from its recent average.

    Wheels that slip for a while leave hardly any residual, but they do leave this.
    """

    log_scale: float = 0.0
    keyframes: int = 0  # in that average

    @property
    def stddev(self) -> float:
        return _DRIFT_WEIGHT * abs(self.log_scale)

    @property
    def correction(self) -> float:
        """To add to log depth: the average has seen more of the odometry than the window has."""
        return -_DRIFT_UNDONE * self.log_scale

    def updated(
        self, before: np.ndarray, after: np.ndarray, stddev: np.ndarray, new_keyframe: bool
    ) -> "ScaleDrift":
        """From the same points' inverse depths (N,) before and after an adjustment."""
        sure = stddev < _TRIANGULATED * np.minimum(before, after)
        if sure.sum() < _MIN_POINTS:
            return self
        before, after = before[sure], after[sure]
        # The better half: the others' depth changes with every view.
        relative_stddev = stddev[sure] / np.sqrt(before * after)
        better = relative_stddev <= median(relative_stddev)
        log_scale = self.log_scale + float(median(np.log(before / after)[better]))
        if not new_keyframe:
            return ScaleDrift(log_scale, self.keyframes)
        keyframes = min(self.keyframes + 1, _DRIFT_MEMORY)
        return ScaleDrift(log_scale * (1 - 1 / keyframes), keyframes)
