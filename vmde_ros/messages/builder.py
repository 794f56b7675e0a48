"""Builds standard messages with either rclpy's classes or rosbags'."""

from collections.abc import Callable

import numpy as np

from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.pose import to_vector
from vmde_ros.messages.header import Message

_ENCODINGS = {("float32", 1): "32FC1", ("uint8", 1): "mono8", ("uint8", 3): "rgb8"}


class MessageBuilder:
    def __init__(self, make: Callable[..., Message]) -> None:
        """`make(type_name, **fields)` gets every field, and numeric arrays as NumPy arrays."""
        self.make = make

    def header(self, stamp: int, frame_id: str) -> Message:
        sec, nanosec = divmod(stamp, NANOSECONDS)
        time = self.make("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)
        return self.make("std_msgs/msg/Header", stamp=time, frame_id=frame_id)

    def image(self, frame: Frame, pixels: np.ndarray) -> Message:
        pixels = np.ascontiguousarray(np.atleast_3d(pixels))
        height, width, channels = pixels.shape
        return self.make(
            "sensor_msgs/msg/Image",
            header=self.header(frame.stamp, frame.frame_id),
            height=height,
            width=width,
            encoding=_ENCODINGS[pixels.dtype.name, channels],
            is_bigendian=0,
            step=pixels[0].nbytes,
            data=pixels.ravel().view(np.uint8),
        )

    def camera_info(self, frame: Frame) -> Message:
        matrix = frame.camera.matrix
        whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
        return self.make(
            "sensor_msgs/msg/CameraInfo",
            header=self.header(frame.stamp, frame.frame_id),
            height=frame.camera.height,
            width=frame.camera.width,
            distortion_model="plumb_bob",
            d=np.zeros(5),
            k=matrix.ravel(),
            r=np.eye(3).ravel(),
            p=np.column_stack([matrix, np.zeros(3)]).ravel(),
            binning_x=0,
            binning_y=0,
            roi=self.make("sensor_msgs/msg/RegionOfInterest", **whole),
        )

    def geometry(self, kind: str, values: list[float]) -> Message:
        """A Point, Vector3 or Quaternion."""
        return self.make(f"geometry_msgs/msg/{kind}", **dict(zip("xyzw", values, strict=False)))

    def pose(self, pose: np.ndarray) -> Message:
        vector = to_vector(pose)
        return self.make(
            "geometry_msgs/msg/Pose",
            position=self.geometry("Point", vector[:3]),
            orientation=self.geometry("Quaternion", vector[3:]),
        )

    def odometry(self, stamp: int, parent: str, child: str, pose: np.ndarray) -> Message:
        """With no velocity and no covariance."""
        zero, unknown = self.geometry("Vector3", [0.0] * 3), np.zeros(36)
        twist = self.make("geometry_msgs/msg/Twist", linear=zero, angular=zero)
        return self.make(
            "nav_msgs/msg/Odometry",
            header=self.header(stamp, parent),
            child_frame_id=child,
            pose=self.make(
                "geometry_msgs/msg/PoseWithCovariance", pose=self.pose(pose), covariance=unknown
            ),
            twist=self.make(
                "geometry_msgs/msg/TwistWithCovariance", twist=twist, covariance=unknown
            ),
        )

    def transform(self, stamp: int, parent: str, child: str, pose: np.ndarray) -> Message:
        """A TFMessage with one edge."""
        vector = to_vector(pose)
        transform = self.make(
            "geometry_msgs/msg/Transform",
            translation=self.geometry("Vector3", vector[:3]),
            rotation=self.geometry("Quaternion", vector[3:]),
        )
        edge = self.make(
            "geometry_msgs/msg/TransformStamped",
            header=self.header(stamp, parent),
            child_frame_id=child,
            transform=transform,
        )
        return self.make("tf2_msgs/msg/TFMessage", transforms=[edge])
