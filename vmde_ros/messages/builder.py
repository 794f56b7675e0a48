"""Builds standard messages with either rclpy's classes or rosbags'."""

from collections.abc import Callable

import numpy as np

from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.pose import to_vector
from vmde_ros.messages.header import Message

_FLOAT32 = 7
_ENCODINGS = {("float32", 1): "32FC1", ("uint8", 1): "mono8", ("uint8", 3): "rgb8"}


class MessageBuilder:
    def __init__(self, make: Callable[..., Message]) -> None:
        """`make(type_name, **fields)` gets numeric arrays as NumPy arrays, and zeroes the rest."""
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

    def compressed_image(self, header: Message, format_: str, data: np.ndarray) -> Message:
        return self.make(
            "sensor_msgs/msg/CompressedImage", header=header, format=format_, data=data
        )

    def cloud(
        self, stamp: int, frame_id: str, names: tuple[str, ...], points: np.ndarray
    ) -> Message:
        """`points` is (N, len(names)) float32."""
        fields = [
            self.make(
                "sensor_msgs/msg/PointField", name=name, offset=4 * i, datatype=_FLOAT32, count=1
            )
            for i, name in enumerate(names)
        ]
        return self.make(
            "sensor_msgs/msg/PointCloud2",
            header=self.header(stamp, frame_id),
            height=1,
            width=len(points),
            fields=fields,
            is_bigendian=False,
            point_step=4 * len(names),
            row_step=points.nbytes,
            data=points.ravel().view(np.uint8),
            is_dense=True,
        )

    def scan(
        self, stamp: int, frame_id: str, bearings: np.ndarray, ranges: np.ndarray, max_range: float
    ) -> Message:
        """All rays are of one instant, at evenly spaced bearings."""
        return self.make(
            "sensor_msgs/msg/LaserScan",
            header=self.header(stamp, frame_id),
            angle_min=float(bearings[0]),
            angle_max=float(bearings[-1]),
            angle_increment=float(bearings[1] - bearings[0]),
            range_max=max_range,
            ranges=ranges.astype(np.float32),
        )

    def camera_info(self, frame: Frame) -> Message:
        matrix = frame.camera.matrix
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
        return self.make(
            "nav_msgs/msg/Odometry",
            header=self.header(stamp, parent),
            child_frame_id=child,
            pose=self.make("geometry_msgs/msg/PoseWithCovariance", pose=self.pose(pose)),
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
