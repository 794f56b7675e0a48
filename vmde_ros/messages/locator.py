"""Where the camera was, from odometry and transforms."""

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.header import Message, frame_name, pose_vector, stamp_of
from vmde_ros.messages.pose_history import PoseHistory
from vmde_ros.messages.transforms import Moment, TransformTree
from vmde_ros.settings import Settings

POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)


class Locator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.transforms = TransformTree(settings.max_odometry_gap)
        self.odom_frame, self.body_frame = (
            frame_name(settings.odom_frame),
            frame_name(settings.body_frame),
        )
        self._odometry = PoseHistory("odometry", settings.max_odometry_gap)

    def add_pose(self, message: Message) -> None:
        """Any of POSE_TYPES."""
        pose = getattr(message.pose, "pose", message.pose)
        vector = pose_vector(pose.position, pose.orientation)
        if vector is None:
            return
        child = getattr(message, "child_frame_id", "") or self._settings.body_frame
        frames = frame_name(message.header.frame_id), frame_name(child)
        if frames != (self.odom_frame, self.body_frame):
            self.odom_frame, self.body_frame = frames
            self._odometry = PoseHistory("odometry", self._settings.max_odometry_gap)
        # The pose's own covariance is that of the whole way, and says little about one step.
        stated = hasattr(message, "twist") and self._settings.use_odometry_covariance
        variance = float(message.twist.covariance[0]) if stated else 0.0
        self._odometry.add(stamp_of(message), vector, min(variance, 1e6) if variance > 0 else 0.0)

    def odom_from_camera(self, camera_frame: str, moment: Moment) -> np.ndarray:
        if not self._settings.odom_frame:
            return moment(self._odometry) @ self.body_from_camera(camera_frame, moment)
        if not self._settings.camera_mount:
            return self.transforms.lookup(self.odom_frame, camera_frame, moment)
        odom_from_body = self.transforms.lookup(self.odom_frame, self.body_frame, moment)
        return odom_from_body @ self.body_from_camera(camera_frame, moment)

    def body_from_camera(self, camera_frame: str, moment: Moment) -> np.ndarray:
        if self._settings.camera_mount:
            return from_vector(self._settings.camera_mount)
        if not camera_frame:
            raise VmdeError("The image's frame_id is empty. Fill it in, or set camera_mount.")
        return self.transforms.lookup(self.body_frame, camera_frame, moment)

    def travel_variance(self, start: int, end: int) -> float:
        """What the odometry itself says of the distance covered, in square metres."""
        unstated = self._settings.odom_frame or start >= end
        return 0.0 if unstated else self._odometry.travel_variance(start, end)


def at(stamp: int) -> Moment:
    return lambda history: history.at(stamp)
