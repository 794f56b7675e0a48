"""What goes into the pipeline: one picture, and what is stated about where it was taken."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, rigid

NANOSECONDS = 1_000_000_000
SOON = 0.09 * NANOSECONDS  # a fast camera's pictures come sooner, and need not all be measured


class PoseSource(Protocol):
    """The odometry that a frame's pose was looked up in."""

    time_offset: int  # nanoseconds that later look-ups add to an image's stamp

    def poses_at(self, frame_id: str, stamps: np.ndarray) -> np.ndarray:
        """(N, 4, 4) `odom_from_camera`, NaN where it is not known."""


@dataclass(frozen=True)
class Frame:
    """An undistorted picture at the working resolution, and where it was taken."""

    stamp: int  # nanoseconds
    frame_id: str
    image: np.ndarray  # (H, W, 3) uint8, RGB
    camera: Pinhole
    odom_from_camera: np.ndarray  # (4, 4)
    ignored: np.ndarray | None = None  # (H, W) bool: parts of the robot
    travel_variance: float = 0.0  # as the odometry states it, summed since the start; square metres
    time_offset: int = 0  # nanoseconds from `stamp` to the odometry's time for this pose
    body_from_camera: np.ndarray = field(
        default_factory=lambda: rigid(LINK_FROM_OPTICAL, (0, 0, 0))
    )
    odom_frame: str = "odom"
    body_frame: str = "base_link"
    footprint_height: float = 0.0  # of the camera above `base_footprint`; 0 if TF has no such frame
    pose_source: PoseSource | None = None  # given if the time offset is to be estimated
    speed_variance: float = 0.0  # the latest that the odometry stated
    position_stddev: float = 0.0  # metres, from interpolating between the odometry's poses
    twist: np.ndarray = field(default_factory=lambda: np.zeros(6))  # m/s, rad/s; optical frame
    # In the picture, from the row that the sensor reads first to its last.
    readout_direction: np.ndarray = field(default_factory=lambda: np.array([0.0, 1.0]))
    scan: np.ndarray | None = None  # (N, 3): a 2-D LiDAR's returns, in the optical frame

    @cached_property
    def odom_from_body(self) -> np.ndarray:
        return self.odom_from_camera @ np.linalg.inv(self.body_from_camera)


@dataclass(frozen=True)
class Skipped:
    """An image that gave no estimate."""

    stamp: int
    reason: str
