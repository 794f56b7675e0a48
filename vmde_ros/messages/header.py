"""Fields that many message types share."""

import math
from typing import Any

import numpy as np

from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import from_vector

# rclpy's and rosbags' classes have the same fields but no common base.
Message = Any


def stamp_of(message: Message) -> int:
    return int(message.header.stamp.sec) * NANOSECONDS + int(message.header.stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """TF 2 ignores the leading slash that older drivers still write."""
    return frame_id.lstrip("/")


def pose_of(position: Message, orientation: Message) -> np.ndarray | None:
    """None for a pose that holds NaN or no rotation, as a lost localiser sends."""
    quaternion = [orientation.x, orientation.y, orientation.z, orientation.w]
    vector = [position.x, position.y, position.z, *quaternion]
    usable = all(map(math.isfinite, vector)) and abs(math.hypot(*quaternion) - 1) < 0.1
    return from_vector(vector) if usable else None
