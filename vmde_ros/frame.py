"""What flows along the path: messages -> Frame -> Pipeline -> DepthEstimate -> messages."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vmde_ros.geometry.camera import Pinhole

NANOSECONDS = 1_000_000_000

# Is told the name of each stage of the path as it ends. The path itself has no clock.
Lap = Callable[[str], None]


def no_lap(stage: str) -> None:
    pass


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


@dataclass(frozen=True)
class DepthEstimate:
    """Maps of shape (H, W), pixel for pixel with `frame.image`."""

    frame: Frame
    depth: np.ndarray  # metres along the optical axis; NaN where there is no estimate
    stddev: np.ndarray  # metres
    reliability: np.ndarray  # probability of being within the tolerance
    mask: np.ndarray  # bool
    sources: tuple[str, ...]
    warning: str = ""  # why the estimate is weaker than it could be
    points: np.ndarray | None = None  # the cloud's rows, where a GPU has made them already


@dataclass(frozen=True)
class Skipped:
    """An image that gave no estimate."""

    stamp: int
    reason: str
