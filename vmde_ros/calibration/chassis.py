"""Whether the camera moves as one on a wheeled robot does."""

import numpy as np

from vmde_ros.frame import Frame
from vmde_ros.geometry.pose import relative

_STRIDE = 0.05  # metres; shorter steps are mostly jitter
_LONGEST_STRIDE = 5.0  # metres; longer ones are jumps in pose
_STRIDES_REMEMBERED = 100
_MAX_VERTICAL_SHARE = 0.12  # of the travel, along the body's own z axis
_MAX_ROCKING = 0.03  # radians of pitch and roll a stride
_MIN_LEVEL = 0.85  # cosine of the steepest slope
ENOUGH_STRIDES = 3


class Chassis:
    """On any floor, ramps included, a wheeled body travels in its own x-y plane."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None  # odom_from_body
        self._vertical = self._sideways = self._rocking = 0.0  # per stride
        self._level = True
        self.strides = 0

    @property
    def is_wheeled(self) -> bool:
        # Wheels that can drive sideways need a smooth floor.
        most = _MAX_ROCKING if self._sideways < 0.5 else _MAX_ROCKING / 5
        return self._level and self._vertical < _MAX_VERTICAL_SHARE and self._rocking < most

    def follow(self, frame: Frame) -> None:
        odom_from_body = frame.odom_from_body
        if self._last is None:
            self._last = odom_from_body
        if self.strides < ENOUGH_STRIDES:
            # Until the motion tells, the odometry's z axis is taken to point up.
            self._level = bool(odom_from_body[2, 2] > _MIN_LEVEL)
        step = relative(self._last, odom_from_body)
        length = float(np.linalg.norm(step[:3, 3]))
        if length < _STRIDE:
            return
        self._last = odom_from_body
        if length < _LONGEST_STRIDE:
            self.strides += 1
            self._level |= self.strides >= ENOUGH_STRIDES
            share = 1 / np.clip(self.strides, ENOUGH_STRIDES, _STRIDES_REMEMBERED)
            self._vertical += share * (abs(step[2, 3]) / length - self._vertical)
            self._sideways += share * (abs(step[1, 3]) / length - self._sideways)
            self._rocking += share * (float(np.hypot(*step[2, :2])) - self._rocking)
