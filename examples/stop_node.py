"""Passes velocity commands on only as far as the way is known to be free.

    python3 stop_node.py --ros-args -p radius:=0.2

It reads `cmd_vel_in` and `vmde/obstacles/free`, and writes `cmd_vel`. The robot is a disc around
the odometry's child frame, so it may always turn on the spot. Unknown space counts as blocked.
"""

import math
import time
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

MARGIN = 0.05  # metres left at a stop
TIME_TO_STOP = 1.0  # seconds: the speed is the free distance over this
MAX_AGE = 0.5  # seconds; an older scan or command stops the robot
# At the start, the floor beside the robot has never been seen. Within the camera's half angle of
# the way ahead it must have been; farther aside, a bearing may be wholly unknown.
HALF_ANGLE = math.radians(25)


def free_distance(free: LaserScan, scan: LaserScan, heading: float, radius: float) -> float:
    """How far the disc can move that way."""
    bearings = free.angle_min + free.angle_increment * np.arange(len(free.ranges)) - heading
    required = (np.cos(bearings) > math.cos(HALF_ANGLE)) | (np.array(free.ranges) > 0)
    ranges = np.where(required, free.ranges, np.minimum(scan.ranges, scan.range_max))
    along, aside = ranges * np.cos(bearings), ranges * np.sin(bearings)
    in_the_way = (np.cos(bearings) > 0.2) & (np.abs(aside) < radius)
    contact = along[in_the_way] - np.sqrt(radius**2 - aside[in_the_way] ** 2)
    return max(float(contact.min()) - MARGIN, 0.0)


def limited(command: Twist, free: LaserScan, scan: LaserScan, radius: float) -> Twist:
    """The same curve, at a speed from which the robot stops in time."""
    x, y = command.linear.x, command.linear.y
    speed, share = math.hypot(x, y), 1.0
    if speed:
        allowed = free_distance(free, scan, math.atan2(y, x), radius) / TIME_TO_STOP
        share = min(allowed / speed, 1.0)
    result = Twist()
    result.linear.x, result.linear.y = share * x, share * y
    result.angular.z = share * command.angular.z
    return result


class StopNode(Node):
    def __init__(self) -> None:
        super().__init__("stop_node")
        self._radius = self.declare_parameter("radius", 0.2).value
        self._latest: dict[str, tuple[float, object]] = {}
        self._keep(Twist, "cmd_vel_in")
        self._keep(LaserScan, "vmde/obstacles/free")
        self._keep(LaserScan, "vmde/obstacles/scan")
        self._publisher = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_timer(0.05, self._send)

    def _keep(self, kind: type, topic: str) -> None:
        def receive(message: object) -> None:
            self._latest[topic] = time.monotonic(), message

        self._latest[topic] = -math.inf, None
        self.create_subscription(kind, topic, receive, 1)

    def _send(self) -> None:
        times, messages = zip(*self._latest.values(), strict=True)
        fresh = time.monotonic() - min(times) < MAX_AGE
        self._publisher.publish(limited(*messages, self._radius) if fresh else Twist())


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(StopNode())
