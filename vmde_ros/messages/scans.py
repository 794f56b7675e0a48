"""A 2-D LiDAR's returns, where the camera would see them."""

from collections import deque

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import relative, transform
from vmde_ros.messages.header import Message, frame_name, stamp_of
from vmde_ros.messages.locator import Locator, at

_OLDEST = NANOSECONDS // 4
_KEPT = 64


def scan_points(scan: Message) -> np.ndarray:
    """(N, 3): the valid returns of a LaserScan, in its own frame."""
    ranges = np.asarray(scan.ranges, float)
    bearings = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    valid = (ranges > max(scan.range_min, 0)) & (ranges < scan.range_max)
    ranges, bearings = ranges[valid], bearings[valid]
    return np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings), 0 * ranges])


class Scans:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._recent: deque[Message] = deque(maxlen=_KEPT)
        self.problem = "No scan has arrived."  # why the last picture got none

    def add(self, scan: Message) -> None:
        self._recent.append(scan)

    def seen_from(self, camera_frame: str, stamp: int) -> np.ndarray | None:
        """(N, 3) from the nearest scan in time. No picture waits for one."""
        locator = self._locator
        if self._recent:
            self.problem = "No scan is within 0.25 s of the picture."
        for scan in sorted(self._recent, key=lambda each: abs(stamp_of(each) - stamp)):
            if abs(stamp_of(scan) - stamp) > _OLDEST:
                break
            then = at(stamp_of(scan))
            try:
                lidar = frame_name(scan.header.frame_id)
                body_from_lidar = locator.transforms.lookup(locator.body_frame, lidar, then)
                camera_from_lidar = relative(locator.mount(camera_frame, then)[1], body_from_lidar)
                poses = (locator.odom_from_camera(camera_frame, each) for each in (at(stamp), then))
                points = transform(relative(*poses) @ camera_from_lidar, scan_points(scan))
            except VmdeError as error:
                self.problem = str(error)
                continue
            self.problem = ""
            return points
        return None
