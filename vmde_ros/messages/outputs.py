"""A DepthEstimate as messages."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vmde_ros.estimate import DepthEstimate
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


def _image(description: str, pixels: Callable[[DepthEstimate], np.ndarray]) -> Output:
    return Output(
        "sensor_msgs/msg/Image",
        description,
        lambda builder, estimate, _: builder.image(estimate.frame, pixels(estimate)),
    )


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
