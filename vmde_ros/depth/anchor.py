"""The view that a stored depth map lies in. Poses stay on the CPU, and the maps on the device."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import relative
from vmde_ros.geometry.warp import grid_projection
from vmde_ros.tracking.flow import chained
from vmde_ros.tracking.window import Window

_MAX_BLIND_STEP = NANOSECONDS // 2
_BLIND_ERROR = 0.5  # of the travel; corners are often lost because the odometry is wrong


class Motion(NamedTuple):
    """From the previous frame to the newest."""

    refined: np.ndarray  # (4, 4)
    by_odometry: np.ndarray  # (4, 4)
    tracked: bool  # whether the images bear it out
    flow: np.ndarray | None = None  # as `DenseFlow` gives it

    @classmethod
    def since(cls, previous: Frame | None, window: Window) -> "Motion | None":
        """None after a gap, across which nothing is carried."""
        if not window.restarted:
            return cls(window.newest_step, window.odometry_step, True)
        frame = window.frames[-1]
        if previous is None or not 0 < frame.stamp - previous.stamp <= _MAX_BLIND_STEP:
            return None
        step = relative(frame.odom_from_camera, previous.odom_from_camera)
        return cls(step, step, False)


class Carry(NamedTuple):
    """The way from the view that a map lies in to the current one."""

    ahead: Tensor  # (B, 4): the last row of the `grid_projection` from the map
    back: Tensor  # (B, 3, 4): the one to the map
    seconds: Tensor  # (B,)
    travel: Tensor  # (B,) metres
    flow: Tensor | None = None  # (B, h, w, 2) optical flow to the map, in grid coordinates

    @classmethod
    def along(cls, view_from_map: np.ndarray, seconds: float, camera: Pinhole) -> "Carry":
        poses = np.stack([view_from_map, np.linalg.inv(view_from_map)])
        ahead, back = grid_projection(poses, camera)
        parts = ahead[2], back, seconds, _length(view_from_map)
        return cls(*(floats(part)[None] for part in parts))


@dataclass(frozen=True)
class Anchor:
    stamp: int
    unit: float  # the scene's typical inverse depth
    view_from_map: np.ndarray = field(default_factory=lambda: np.eye(4))
    by_odometry: np.ndarray = field(default_factory=lambda: np.eye(4))
    blind_travel: float = 0.0  # metres that only the odometry vouches for
    flow: np.ndarray | None = None  # from the current view's pixels to the map's

    @property
    def travel(self) -> float:
        return _length(self.view_from_map)

    @property
    def agreed_travel(self) -> float:
        """Both must say so: wheels spin, and traffic moves the image of a robot that stands."""
        return min(self.travel, _length(self.by_odometry))

    @property
    def scale_stddev(self) -> float:
        """Of log depth, for the travel that the images and the odometry do not agree on."""
        disputed = _length(self.by_odometry - self.view_from_map)
        return (disputed + _BLIND_ERROR * self.blind_travel) * self.unit

    def moved(self, motion: Motion) -> "Anchor":
        flow = motion.flow
        return replace(
            self,
            flow=flow if flow is None or self.flow is None else chained(flow, self.flow),
            view_from_map=motion.refined @ self.view_from_map,
            by_odometry=motion.by_odometry @ self.by_odometry,
            blind_travel=self.blind_travel + (not motion.tracked) * _length(motion.by_odometry),
        )

    def carry(self, window: Window) -> Carry:
        seconds = (window.frames[-1].stamp - self.stamp) / NANOSECONDS
        carry = Carry.along(self.view_from_map, seconds, window.camera)
        if self.flow is None:
            return carry
        in_grid = self.flow * np.divide(2, self.flow.shape[1::-1], dtype=np.float32)
        size = window.camera.width // 2, window.camera.height // 2
        return carry._replace(flow=floats(cv2.resize(in_grid, size))[None])


def _length(pose: np.ndarray) -> float:
    return float(np.linalg.norm(pose[:3, 3]))
