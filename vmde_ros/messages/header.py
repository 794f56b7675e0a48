"""Fields that many message types share."""

import math
from typing import Any

from vmde_ros.frame import NANOSECONDS

# rclpy's and rosbags' classes have the same fields but no common base.
Message = Any


def stamp_of(message: Message) -> int:
    """A TFMessage or a MarkerArray has the stamp of its first item."""
    if not hasattr(message, "header"):
        message = (message.markers if hasattr(message, "markers") else message.transforms)[0]
    return int(message.header.stamp.sec) * NANOSECONDS + int(message.header.stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """TF 2 ignores the leading slash that older drivers still write."""
    return frame_id.lstrip("/")


def pose_vector(position: Message, orientation: Message) -> list[float] | None:
    """[x, y, z, qx, qy, qz, qw]; None for NaN or no rotation, as a lost localiser sends."""
    quaternion = [orientation.x, orientation.y, orientation.z, orientation.w]
    vector = [position.x, position.y, position.z, *quaternion]
    usable = all(abs(value) < 1e9 for value in vector) and abs(math.hypot(*quaternion) - 1) < 0.1
    return vector if usable else None
