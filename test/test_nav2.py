"""Nav2's own programs on its stock parameters and ours. Skipped where Nav2 is not installed."""

import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy")

import rclpy
from ament_index_python.packages import get_packages_with_prefixes
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.signals import SignalHandlerOptions

from vmde_ros.demo.client import LATCHED, isolate_from_other_robots
from vmde_ros.geometry.pose import rigid
from vmde_ros.mapping.obstacles import BEARINGS
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.node.ros_types import BUILDER, message_class

CONFIG = Path(__file__).parents[1] / "config"
AHEAD = np.abs(BEARINGS) < 0.6
NOTHING = np.full(360, np.inf)
LETHAL, FREE, UNKNOWN = 100, 0, -1


class Robot:
    """Stands at the odometry's origin, and repeats what its sensors were last told to say."""

    def __init__(self, prefixes, stack):
        self._prefixes, self._stack = prefixes, stack
        self.node = rclpy.create_node("robot")
        self._publishers, self.heard = {}, {}
        self.lidar, self.scan, self.free, self.points = NOTHING, NOTHING, np.zeros(360), []
        self.camera_on, self.has_driven, self.height = True, True, 0.0
        self.node.create_timer(0.1, self._sense)
        for parent, child in (("map", "odom"), ("base_link", "base_footprint")):
            self.send("/tf_static", BUILDER.transform(0, parent, child, np.eye(4)), LATCHED)

    def start(self, package, program, name, namespace=""):
        stock = Path(self._prefixes["nav2_bringup"], "share/nav2_bringup/params/nav2_params.yaml")
        command = [Path(self._prefixes[package], "lib", package, program), "--ros-args"]
        for path in (stock, *sorted(CONFIG.glob("nav2_*.yaml"))):
            command += ["--params-file", path]
        command += ["-r", f"{program.replace('nav2_costmap_2d', 'costmap')}:__node:={name}"]
        command += ["-r", f"__ns:=/{namespace}", "-p", "enable_stamped_cmd_vel:=false"]
        process = self._stack.enter_context(subprocess.Popen(command))
        self._stack.callback(process.send_signal, signal.SIGINT)
        client = self.node.create_client(ChangeState, f"{namespace}/{name}/change_state")
        self.wait_until(client.service_is_ready)
        for step in (Transition.TRANSITION_CONFIGURE, Transition.TRANSITION_ACTIVATE):
            future = client.call_async(ChangeState.Request(transition=Transition(id=step)))
            self.wait_until(future.done)
            assert future.result().success

    def start_costmap(self, name):
        self.start("nav2_costmap_2d", "nav2_costmap_2d", name, name)
        self.listen(f"/{name}/costmap", "nav_msgs/msg/OccupancyGrid")

    def send(self, topic, message, qos=10):
        if topic not in self._publishers:
            self._publishers[topic] = self.node.create_publisher(type(message), topic, qos)
        self._publishers[topic].publish(message)

    def listen(self, topic, type_name):
        def keep(message):
            self.heard[topic] = message

        self.node.create_subscription(message_class(type_name), topic, keep, 1)

    def cost(self, name, x, y):
        grid = self.heard.get(f"/{name}/costmap")
        if grid is None:
            return None
        origin, size = grid.info.origin.position, grid.info.resolution
        return grid.data[int((y - origin.y) / size) * grid.info.width + int((x - origin.x) / size)]

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def _sense(self):
        now = time.time_ns()
        pose = rigid(np.eye(3), (0, 0, self.height))
        self.send("/tf", BUILDER.transform(now + 2 * 10**8, "odom", "base_link", pose))
        self.send("/scan", scan_message(now, self.lidar))
        if self.camera_on:
            self.send("/vmde/obstacles/scan", scan_message(now, self.scan))
            self.send("/vmde/obstacles/free", scan_message(now, self.free))
            self.send("/vmde/obstacles/seen_free", scan_message(now, self.free * self.has_driven))
            rows = np.float32(self.points).reshape(-1, 3)
            cloud = BUILDER.cloud(now, "base_link", ("x", "y", "z"), rows)
            self.send("/vmde/obstacles/points", cloud)


def scan_message(stamp, ranges):
    return BUILDER.scan(stamp, "base_link", BEARINGS, np.float32(ranges), 3.0)


def one_return(degrees, distance):
    return np.where(np.arange(-180, 180) == degrees, distance, np.inf)


@pytest.fixture
def robot():
    isolate_from_other_robots()
    prefixes = get_packages_with_prefixes()
    if not {"nav2_bringup", "nav2_costmap_2d", "nav2_collision_monitor"} <= set(prefixes):
        pytest.skip("Nav2 is not installed")
    with ExitStack() as stack:
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.shutdown)
        yield Robot(prefixes, stack)


def test_only_free_clears_and_only_obstacles_mark():
    """This much is checked without Nav2."""
    for name, costmap in yaml.safe_load((CONFIG / "nav2_costmap.yaml").read_text()).items():
        layer = costmap[name]["ros__parameters"]["vmde_layer"]
        roles = {}
        for source in map(layer.get, layer["observation_sources"].split()):
            topic = source["topic"].removeprefix("/vmde/")
            assert OUTPUTS[topic].type.endswith(source["data_type"])
            roles[topic] = source["marking"], source["clearing"]
        assert roles == {
            "obstacles/points": (True, False),
            "obstacles/free": (False, True),
            "obstacles/seen_free": (False, True),
        }


def test_the_local_costmap_marks_and_clears_only_what_is_known(robot):
    box, drop, behind, seen_by_lidar = (1.02, 0.02), (0.82, -0.32), (-0.72, 0.02), (0.56, 0.32)
    robot.points = [(*box, 0.08), (*drop, -0.2), (*behind, 0.5)]
    robot.lidar = one_return(30, np.hypot(*seen_by_lidar))
    robot.start_costmap("local_costmap")

    def marked():
        places = box, drop, behind, seen_by_lidar
        return [robot.cost("local_costmap", *place) == LETHAL for place in places]

    robot.wait_until(lambda: all(marked()))
    # The camera forgets everything, and sees free floor up to just short of the box.
    robot.points, robot.free = [], AHEAD * 0.95
    robot.wait_until(lambda: not marked()[1])
    assert marked() == [True, False, True, True]
    assert robot.heard["/local_costmap/costmap"].data.count(LETHAL) == 3
    # Up a ramp, and with the box gone.
    robot.height, robot.free = 3.0, AHEAD * 2.99
    robot.wait_until(lambda: not marked()[0])
    assert marked() == [False, False, True, True]


def test_a_restarted_node_clears_no_mark_that_is_too_near_to_be_in_view(robot):
    places = (0.42, 0.02), (1.32, 0.02)
    robot.points = [(*place, 0.08) for place in places]
    robot.start_costmap("local_costmap")

    def marked():
        return [robot.cost("local_costmap", *place) == LETHAL for place in places]

    robot.wait_until(lambda: all(marked()))
    robot.points, robot.free, robot.has_driven = [], AHEAD * 2.5, False
    robot.wait_until(lambda: not marked()[1])
    assert marked()[0]


def test_the_global_costmap_keeps_the_unknown(robot):
    grid = message_class("nav_msgs/msg/OccupancyGrid")(header=BUILDER.header(0, "map"))
    grid.info.width, grid.info.height, grid.info.resolution = 200, 200, 0.05
    grid.info.origin.position.x = grid.info.origin.position.y = -5.0
    grid.data = [UNKNOWN] * 200**2
    robot.send("/map", grid, LATCHED)
    robot.points, robot.free = [(2.92, 0.02, 0.3)], AHEAD * 1.5
    robot.start_costmap("global_costmap")
    robot.wait_until(lambda: robot.cost("global_costmap", 2.92, 0.02) == LETHAL)
    robot.wait_until(lambda: robot.cost("global_costmap", 1.4, 0.02) == FREE)
    for place in ((1.62, 0.02), (0.02, 1.0), (-1.0, 0.02)):
        assert robot.cost("global_costmap", *place) == UNKNOWN
    assert robot.heard["/global_costmap/costmap"].data.count(LETHAL) == 1


def test_the_collision_monitor_brakes_for_one_return_and_for_silence(robot):
    robot.start_costmap("local_costmap")
    robot.start("nav2_collision_monitor", "collision_monitor", "collision_monitor")
    robot.listen("/cmd_vel", "geometry_msgs/msg/Twist")
    command = message_class("geometry_msgs/msg/Twist")()
    command.linear.x = 0.4
    robot.node.create_timer(0.1, lambda: robot.send("/cmd_vel_smoothed", command))

    def wait_for_speed(low, high):
        robot.heard.clear()
        robot.wait_until(
            lambda: "/cmd_vel" in robot.heard and low <= robot.heard["/cmd_vel"].linear.x <= high
        )

    wait_for_speed(0.4, 0.4)
    # 0.3 m from the footprint's edge, which it may reach no sooner than in 1.5 s.
    robot.scan = one_return(0, 0.53)
    wait_for_speed(0.17, 0.21)
    robot.scan = one_return(0, 0.25)
    wait_for_speed(0.0, 0.0)
    robot.scan = one_return(-180, 0.25)
    wait_for_speed(0.4, 0.4)
    robot.camera_on = False
    wait_for_speed(0.0, 0.0)
