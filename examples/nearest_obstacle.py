"""Logs the nearest reliable point above the floor, in the robot's frame, with its uncertainty.

python3 nearest_obstacle.py --ros-args -p camera_mount:="[0.0, 0.0, 0.3, -0.5, 0.5, -0.5, 0.5]"
"""

from contextlib import suppress

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from tf_transformations import quaternion_matrix

FLOOR_MARGIN = 0.12  # metres


def nearest_obstacle(
    cloud: PointCloud2, mount: list[float]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Its position and covariance in the body frame. None means unknown, not free."""
    points = read_points(cloud)
    rotation = quaternion_matrix(mount[3:])[:3, :3]
    positions = np.column_stack([points[axis] for axis in "xyz"]) @ rotation.T + mount[:3]
    raised = np.flatnonzero(positions[:, 2] > FLOOR_MARGIN)
    if not len(raised):
        return None
    nearest = raised[np.linalg.norm(positions[raised, :2], axis=1).argmin()]
    covariance = [[points[nearest][f"cov_{min(a, b)}{max(a, b)}"] for b in "xyz"] for a in "xyz"]
    return positions[nearest], rotation @ covariance @ rotation.T


def known_share(reliable_depth: Image) -> float:
    return float(np.isfinite(CvBridge().imgmsg_to_cv2(reliable_depth)).mean())


class NearestObstacle(Node):
    def __init__(self) -> None:
        super().__init__("nearest_obstacle")
        ahead = [0.0, 0.0, 0.3, -0.5, 0.5, -0.5, 0.5]
        self._mount = list(self.declare_parameter("camera_mount", ahead).value)
        self.create_subscription(PointCloud2, "vmde/points", self._on_cloud, 1)
        self.create_subscription(Image, "vmde/depth/image_reliable", self._on_depth, 1)

    def _on_cloud(self, cloud: PointCloud2) -> None:
        if obstacle := nearest_obstacle(cloud, self._mount):
            (x, y, _), covariance = obstacle
            text = (
                f"Obstacle {x:.2f} ± {np.sqrt(covariance[0, 0]):.2f} m ahead, {y:.2f} m to the left"
            )
            self.get_logger().info(text, throttle_duration_sec=1.0)

    def _on_depth(self, image: Image) -> None:
        text = f"{1 - known_share(image):.0%} of the view is unknown"
        self.get_logger().info(text, throttle_duration_sec=1.0)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(NearestObstacle())
