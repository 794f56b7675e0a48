"""Why little or nothing is known, in words that the user can act on."""

import numpy as np
import torch

from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import relative
from vmde_ros.settings import Settings
from vmde_ros.tracking.window import Window

EMPTY_MASK = 0.02  # share of the pixels
POOR_SCALE = 0.2  # σ of log depth
_ASKEW = 0.15  # share of each step by which the odometry steadily misses the pictures' path
_FREQUENT_RESTARTS = 2.0
_VISIBLE_TRAVEL = 0.3  # metres
_LONG_STANDSTILL = 2 * NANOSECONDS
LOST = (
    "Corners keep getting lost: the pictures are dark, bare or blurred, or they move otherwise "
    "than the odometry and the camera's optical frame say."
)
UNSEEN_TRAVEL = (
    "The odometry reports travel that the pictures do not show: the wheels spin, everything is "
    "far away, or the camera's optical frame faces the wrong way."
)
NO_PARALLAX = "No parallax yet: the camera has to travel, not only turn, and to see texture."
CONTRADICTION = (
    "The odometry is too uncertain, or contradicts the motion in the pictures. If that lasts, "
    "check the camera's mount, and that the images' frame is an optical one (z ahead, x right), "
    "not a body frame."
)
_OUT_OF_RANGE = "The mask is empty: what is reliable lies outside min_range and max_range."
_STANDSTILL = (
    "The mask is empty: the camera has stood or only turned for a while, and what it measured "
    "before has aged or left the view. It has to travel."
)
_TOO_STRICT = "The mask is empty: no pixel meets this tolerance and confidence. Relax one of them."
_UNSURE_SCALE = (
    "The mask is empty: the scale is uncertain, as after slip, a turn on the spot, or with a "
    "large odometry_scale_error. Driving on, camera_height or a LiDAR settles it."
)
_UNSURE_PIXELS = (
    "The mask is empty: the view has too little texture or parallax, or too much in it moves."
)


class Diagnosis:
    def __init__(self) -> None:
        self._restarts = 0.0  # in about the last ten frames
        self._measured_at: int | None = None

    def warning(self, estimate: DepthEstimate, window: Window, settings: Settings) -> str:
        """An empty mask always has one."""
        self._restarts = 0.9 * self._restarts + window.restarted
        if "parallax" in estimate.sources:
            self._measured_at = estimate.frame.stamp
        if settings.use_parallax:
            if self._restarts > _FREQUENT_RESTARTS:
                return LOST
            if not {"parallax", "memory"} & set(estimate.sources):
                first, last = (window.frames[view].odom_from_camera for view in (0, -1))
                travel = np.linalg.norm(relative(first, last)[:3, 3])
                return UNSEEN_TRAVEL if travel > _VISIBLE_TRAVEL else NO_PARALLAX
            askew = window.adjustment.noise.bias > _ASKEW and not estimate.mask.any()
            if askew or estimate.scale_stddev > POOR_SCALE > settings.odometry_scale_error:
                return estimate.warning or CONTRADICTION
        if estimate.warning:
            return estimate.warning
        full = np.count_nonzero(estimate.mask) >= EMPTY_MASK * estimate.mask.size
        return "" if full else self._why_empty(estimate, settings)

    def _why_empty(self, estimate: DepthEstimate, settings: Settings) -> str:
        def share_kept(relative_stddev: np.ndarray, by: Settings) -> float:
            reliability = within_tolerance(torch.from_numpy(relative_stddev), by.tolerance)
            return float((reliability >= by.confidence).float().mean())

        relative_stddev = (estimate.stddev / estimate.depth)[::4, ::4]
        if (estimate.reliability >= settings.confidence).mean() >= EMPTY_MASK:
            return _OUT_OF_RANGE
        if share_kept(relative_stddev, Settings()) >= 2 * EMPTY_MASK:
            return _TOO_STRICT
        if self._measured_at and estimate.frame.stamp - self._measured_at > _LONG_STANDSTILL:
            return _STANDSTILL
        if share_kept(estimate.own_stddev[::4, ::4], settings) >= 5 * EMPTY_MASK:
            return _UNSURE_SCALE
        return _UNSURE_PIXELS
