"""How full the mask was over a run, truth or no truth."""

import numpy as np

from vmde_ros.diagnosis import EMPTY_MASK
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import relative

_MOVEMENT = 0.02  # metres, or radians


class MaskHistory:
    def __init__(self) -> None:
        self._first_pose: np.ndarray | None = None
        self._frames = self._frames_since_moving = self._empty_frames = 0
        self._kept = self._empty_seconds = self._longest_empty = 0.0
        self._last_stamp = 0

    def add(self, estimate: DepthEstimate) -> None:
        frame, share = estimate.frame, float(estimate.mask.mean())
        self._frames += 1
        self._kept += share
        if self._first_pose is None:
            self._first_pose = frame.odom_from_camera
        moved = np.abs(relative(self._first_pose, frame.odom_from_camera) - np.eye(4)).max()
        if self._frames_since_moving or moved > _MOVEMENT:
            empty, seconds = share < EMPTY_MASK, (frame.stamp - self._last_stamp) / NANOSECONDS
            self._frames_since_moving += 1
            self._empty_frames += empty
            self._empty_seconds = self._empty_seconds + max(seconds, 0) if empty else 0.0
            self._longest_empty = max(self._longest_empty, self._empty_seconds)
        self._last_stamp = frame.stamp

    def measures(self) -> dict[str, float | None]:
        moving = self._frames_since_moving
        return {
            "reliable_share": self._kept / self._frames if self._frames else None,
            "empty_mask": self._empty_frames / moving if moving else None,
            "longest_empty": self._longest_empty if moving else None,
        }
