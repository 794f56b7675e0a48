"""A sparse grid of the cloud's covariances, as RViz markers."""

import math

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.pose import rigid
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.cloud import gaussians, reliable_points
from vmde_ros.messages.header import Message

GRID_POINTS = 100
_SPHERE, _ADD, _DELETE_ALL = 2, 0, 3


def ellipsoids_message(builder: MessageBuilder, estimate: DepthEstimate) -> Message:
    """Each ellipsoid reaches two standard deviations from its point."""
    stride = math.ceil(math.sqrt(estimate.mask.size / GRID_POINTS))
    means, covariances = gaussians(reliable_points(estimate, stride))
    variances, axes = np.linalg.eigh(covariances.astype(float))
    axes *= np.linalg.det(axes)[:, None, None]  # a reflection has no quaternion
    diameters = 4 * np.sqrt(np.maximum(variances, 1e-12))
    header = builder.header(estimate.frame.stamp, estimate.frame.frame_id)
    colour = builder.make("std_msgs/msg/ColorRGBA", r=1.0, g=0.6, b=0.0, a=0.7)

    def marker(number: int, action: int, pose: np.ndarray, size: list[float]) -> Message:
        return builder.make(
            "visualization_msgs/msg/Marker",
            header=header,
            ns="covariance",
            id=number,
            type=_SPHERE,
            action=action,
            pose=builder.pose(pose),
            scale=builder.geometry("Vector3", size),
            color=colour,
        )

    markers = [marker(0, _DELETE_ALL, np.eye(4), [1.0] * 3)]
    for number, (mean, rotation, size) in enumerate(zip(means, axes, diameters, strict=True), 1):
        markers.append(marker(number, _ADD, rigid(rotation, mean), size.tolist()))
    return builder.make("visualization_msgs/msg/MarkerArray", markers=markers)
