"""A DepthEstimate as messages."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Frame
from vmde_ros.mapping.obstacles import Obstacles
from vmde_ros.messages import obstacle_messages
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.cloud import cloud_message
from vmde_ros.messages.ellipsoids import ellipsoids_message
from vmde_ros.messages.header import Message
from vmde_ros.previews import overview
from vmde_ros.settings import Settings


@dataclass(frozen=True)
class Output:
    type: str
    description: str
    build: Callable[[MessageBuilder, DepthEstimate, Settings], Message]
    for_people: bool = False
    needs_floor: bool = False


def _image(description: str, pixels: Callable[[DepthEstimate], np.ndarray]) -> Output:
    return Output(
        "sensor_msgs/msg/Image",
        description,
        lambda builder, estimate, _: builder.image(estimate.frame, pixels(estimate)),
    )


def _of_obstacles(
    type_name: str, description: str, message: Callable[[MessageBuilder, Frame, Obstacles], Message]
) -> Output:
    def build(builder: MessageBuilder, estimate: DepthEstimate, _: Settings) -> Message:
        assert estimate.obstacles is not None
        return message(builder, estimate.frame, estimate.obstacles)

    return Output(type_name, description, build, needs_floor=True)


# By topic, relative to the node's name.
OUTPUTS = {
    "depth/image": _image(
        "32FC1, metres along the optical axis. A weak estimate has a wide sigma; NaN means none.",
        lambda estimate: estimate.depth,
    ),
    "depth/stddev": _image(
        "32FC1, calibrated standard deviation in metres.", lambda estimate: estimate.stddev
    ),
    "depth/mask": _image(
        "mono8, 255 where the depth is reliable and 0 elsewhere.",
        lambda estimate: estimate.mask * np.uint8(255),
    ),
    "depth/image_reliable": _image(
        "32FC1, depth with NaN outside the mask.",
        lambda estimate: np.where(estimate.mask, estimate.depth, np.float32("nan")),
    ),
    "depth/color": _image(
        "rgb8, the undistorted picture, pixel for pixel with the depth.",
        lambda estimate: estimate.frame.image,
    ),
    "depth/camera_info": Output(
        "sensor_msgs/msg/CameraInfo",
        "For all of the `depth` images: undistorted, at the working resolution.",
        lambda builder, estimate, _: builder.camera_info(estimate.frame),
    ),
    "points": Output(
        "sensor_msgs/msg/PointCloud2",
        "Reliable points in the optical frame: float32 `x y z rgb cov_xx cov_xy cov_xz cov_yy "
        "cov_yz cov_zz reliability`.",
        lambda builder, estimate, settings: cloud_message(
            builder, estimate, settings.points_stride
        ),
    ),
    "obstacles/scan": _of_obstacles(
        "sensor_msgs/msg/LaserScan",
        "Range to the nearest obstacle on each bearing, all round, in the odometry's child frame. "
        "+inf means that none is known, not that the way is free.",
        obstacle_messages.scan_message,
    ),
    "obstacles/free": _of_obstacles(
        "sensor_msgs/msg/LaserScan",
        "Range up to which each of those bearings is known to be free; 0 where nothing is known.",
        obstacle_messages.free_message,
    ),
    "obstacles/seen_free": _of_obstacles(
        "sensor_msgs/msg/LaserScan",
        "The same, but it never passes over the floor that was too near to be in view at the "
        "start. For clearing a costmap close to the robot.",
        obstacle_messages.seen_free_message,
    ),
    "obstacles/points": _of_obstacles(
        "sensor_msgs/msg/PointCloud2",
        "The local map's obstacle points, in view or not, in the odometry's child frame: "
        "float32 `x y z stddev`.",
        obstacle_messages.points_message,
    ),
    "obstacles/grid": _of_obstacles(
        "nav_msgs/msg/OccupancyGrid",
        "The local map in the odometry's frame: 0 free, 100 blocked, -1 unknown.",
        obstacle_messages.grid_message,
    ),
    "ellipsoids": Output(
        "visualization_msgs/msg/MarkerArray",
        "Up to about 100 of the points' covariances, drawn to two standard deviations.",
        lambda builder, estimate, _: ellipsoids_message(builder, estimate),
        for_people=True,
    ),
    "preview": Output(
        "sensor_msgs/msg/Image",
        "rgb8: picture, depth (red is near), sigma / depth (yellow is 30 %) and mask (green).",
        lambda builder, estimate, _: builder.image(estimate.frame, overview(estimate)),
        for_people=True,
    ),
}

# Every estimate has these.
DEPTH_OUTPUTS = {topic: output for topic, output in OUTPUTS.items() if not output.needs_floor}


def outputs_of(estimate: DepthEstimate) -> dict[str, Output]:
    """An output with nothing to say is left out, so that its consumers time out."""
    return OUTPUTS if estimate.obstacles else DEPTH_OUTPUTS
