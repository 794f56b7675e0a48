"""Where the camera was, from odometry and transforms."""

import math

import cv2
import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import from_vector, relative
from vmde_ros.messages.header import Message, frame_name, pose_vector, stamp_of
from vmde_ros.messages.pose_history import NotYet, PoseHistory
from vmde_ros.messages.transforms import Moment, TransformTree
from vmde_ros.settings import Settings

POSE_TYPES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)
_TWIST_SPAN = NANOSECONDS // 50
_FOOTPRINT = "base_footprint"
_LEAST_BASELINE = 0.005  # metres
_BASELINE_TOLERANCE = 0.25  # a URDF has the nominal baseline, not the calibrated one


class Locator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.transforms = TransformTree(settings.max_odometry_gap)
        self.odom_frame, self.body_frame = (
            frame_name(settings.odom_frame),
            frame_name(settings.body_frame),
        )
        self._odometry = PoseHistory("odometry", settings.max_odometry_gap)
        self._odometry_stamp = 0

    @property
    def latest_stamp(self) -> int:
        """Of the pose that arrived last."""
        return self.transforms.latest_stamp if self._settings.odom_frame else self._odometry_stamp

    def add_pose(self, message: Message) -> None:
        """Any of POSE_TYPES."""
        pose = getattr(message.pose, "pose", message.pose)
        vector = pose_vector(pose.position, pose.orientation)
        if vector is None:
            self._odometry.add_invalid()
            return
        parent = frame_name(message.header.frame_id)
        child = frame_name(getattr(message, "child_frame_id", ""))
        # A frame does not move within itself, so such a message does not name its body either.
        frames = parent, frame_name(self._settings.body_frame) if child in ("", parent) else child
        if frames != (self.odom_frame, self.body_frame):
            self.odom_frame, self.body_frame = frames
            self._odometry = PoseHistory("odometry", self._settings.max_odometry_gap)
        # The pose's own covariance is that of the whole way, and says little about one step.
        stated = hasattr(message, "twist") and self._settings.use_odometry_covariance
        variance = float(message.twist.covariance[0]) if stated else 0.0
        self._odometry_stamp = stamp_of(message)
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
        odom, body, tree = self.odom_frame, self.body_frame, self.transforms
        if tree.is_above(body, odom) and tree.is_above(odom, camera_frame):
            raise VmdeError(
                f"The odometry gives '{body}' in '{odom}', but in TF '{odom}' carries the camera. "
                "Are its frame_id and child_frame_id swapped?"
            )
        return tree.lookup(body, camera_frame, moment)

    def mount(self, camera_frame: str, moment: Moment) -> tuple[str, np.ndarray]:
        """The body's frame and `body_from_camera`. Poses from /tf may know of no body."""
        if self._settings.camera_mount or self.transforms.joins(self.body_frame, camera_frame):
            return self.body_frame, self.body_from_camera(camera_frame, moment)
        return camera_frame, np.eye(4)

    def footprint_height(self, body_from_camera: np.ndarray, moment: Moment) -> float:
        """The camera's height above `base_footprint`, or 0 if TF does not tell it."""
        prefix, slash, _ = self.body_frame.rpartition("/")
        try:
            footprint = next(
                name
                for name in (prefix + slash + _FOOTPRINT, _FOOTPRINT)
                if self.transforms.joins(name, self.body_frame)
            )
            footprint_from_body = self.transforms.lookup(footprint, self.body_frame, moment)
        except (StopIteration, VmdeError):
            return 0.0
        return max(float((footprint_from_body @ body_from_camera)[2, 3]), 0.0)

    def require_own_frame(self, camera_frame: str, first_camera: np.ndarray) -> None:
        """Refuse the second camera of a stereo pair if its images bear the first one's frame.

        Drivers differ in that. `first_camera` (3,) is where CameraInfo puts it, seen from this one.
        """
        baseline = np.linalg.norm(first_camera)
        if baseline < _LEAST_BASELINE or self._settings.camera_mount or "right" in camera_frame:
            return
        misses = self.transforms.rigid_neighbours(camera_frame) - first_camera
        if np.linalg.norm(misses, axis=1).min() > _BASELINE_TOLERANCE * baseline:
            raise NotYet(
                f"CameraInfo's Tx puts this camera {baseline:.3f} m beside the first of a stereo "
                f"pair, and TF has no frame there: '{camera_frame}' seems to be the first one's. "
                "Use that camera, give this one its own frame, or set camera_mount."
            )

    def twist(self, camera_frame: str, stamp: int) -> np.ndarray:
        """(6,): the camera's velocity and angular velocity in its own frame, or zeros."""
        stamps = stamp + np.array([-_TWIST_SPAN, 0, _TWIST_SPAN])
        poses = self.poses_at(camera_frame, stamps)
        known = np.flatnonzero(np.isfinite(poses[:, 0, 0]))
        if len(known) < 2:
            return np.zeros(6)
        step = relative(poses[known[0]], poses[known[-1]])
        seconds = (stamps[known[-1]] - stamps[known[0]]) / NANOSECONDS
        return np.append(step[:3, 3], cv2.Rodrigues(step[:3, :3])[0]) / seconds

    def poses_at(self, camera_frame: str, stamps: np.ndarray) -> np.ndarray:
        """(N, 4, 4) `odom_from_camera`, NaN where it is not known."""
        poses = self.odom_from_camera(camera_frame, lambda history: history.around(stamps))
        return np.broadcast_to(poses, (len(stamps), 4, 4))

    def interpolation_stddev(self, camera_frame: str, stamp: int) -> float:
        """Of the position, in metres, over all the moving frames that lead to the camera."""
        stddevs = []

        def noting(history: PoseHistory) -> np.ndarray:
            stddevs.append(history.interpolation_stddev(stamp))
            return np.eye(4)

        self.odom_from_camera(camera_frame, noting)
        return math.hypot(*stddevs)

    def speed_variance(self, stamp: int) -> float:
        return self._odometry.speed_variance(stamp)

    def travel_variance(self, start: int, end: int) -> float:
        """What the odometry itself says of the distance covered, in square metres."""
        unstated = self._settings.odom_frame or start >= end
        return 0.0 if unstated else self._odometry.travel_variance(start, end)


def at(stamp: int) -> Moment:
    return lambda history: history.at(stamp)
