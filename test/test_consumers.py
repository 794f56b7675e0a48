"""The outputs as RViz and the usual libraries read them. Tests skip what is not installed."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from exact_world import FAR_WALL, FLOOR, box, estimate_of, mapped
from scipy.spatial.transform import Rotation

from vmde_ros.bags import writer
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.cloud import gaussians, reliable_points
from vmde_ros.messages.header import pose_vector
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.settings import Settings

ROOT = Path(__file__).parents[1]
ROOM, CRATE = [FLOOR, FAR_WALL], box((1.5, 1.8), (-0.2, 0.2), (0, 0.5))


@pytest.fixture
def estimate(shots):
    frame, depth = shots[0].frame, shots[0].depth
    return DepthEstimate(frame, depth, 0.04 * depth, np.full_like(depth, 0.95), depth < 3, ())


@pytest.fixture
def rclpy_builder():
    pytest.importorskip("rclpy")
    from vmde_ros.node.ros_types import BUILDER

    return BUILDER


@pytest.fixture
def messages(estimate, rclpy_builder):
    estimate = replace(estimate, obstacles=mapped(estimate_of(ROOM))[0].obstacles)
    return {
        topic: output.build(rclpy_builder, estimate, Settings())
        for topic, output in OUTPUTS.items()
    }


def test_rviz_shows_only_what_is_published(messages):
    displays = yaml.safe_load((ROOT / "config/vmde.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    shown = {}
    for display in (each for each in displays if "Topic" in each):
        topic = display["Topic"]["Value"].removeprefix("vmde/")
        shown[topic] = message = messages[topic]
        kind = display["Class"].rpartition("/")[2]
        assert type(message).__name__ == {"Map": "OccupancyGrid"}.get(kind, kind)
        if kind == "PointCloud2":
            assert display.get("Channel Name", "rgb") in [field.name for field in message.fields]
    assert {"depth/color", "depth/image", "depth/mask", "points", "ellipsoids"} <= set(shown)
    assert {"obstacles/scan", "obstacles/grid"} <= set(shown)


def test_an_ellipsoid_is_its_points_covariance(estimate):
    clear, *markers = OUTPUTS["ellipsoids"].build(writer.BUILDER, estimate, Settings()).markers
    assert clear.action == clear.DELETEALL and 10 < len(markers) <= 120
    means, covariances = gaussians(reliable_points(estimate, 1))
    for marker in markers:
        pose = from_vector(pose_vector(marker.pose.position, marker.pose.orientation))
        axes = pose[:3, :3] * [marker.scale.x, marker.scale.y, marker.scale.z] / 4
        point = np.linalg.norm(means - pose[:3, 3], axis=1).argmin()
        np.testing.assert_allclose(axes @ axes.T, covariances[point], atol=1e-7)


def test_sensor_msgs_py_reads_the_cloud(messages, estimate):
    points = pytest.importorskip("sensor_msgs_py.point_cloud2").read_points(messages["points"])
    np.testing.assert_array_equal(points["z"], estimate.depth[estimate.mask])
    np.testing.assert_allclose(points["cov_zz"], estimate.stddev[estimate.mask] ** 2, rtol=1e-5)


def test_cv_bridge_reads_the_images(messages, estimate):
    read = pytest.importorskip("cv_bridge").CvBridge().imgmsg_to_cv2
    np.testing.assert_array_equal(read(messages["depth/image"]), estimate.depth)
    np.testing.assert_array_equal(read(messages["depth/mask"]) == 255, estimate.mask)
    np.testing.assert_array_equal(read(messages["depth/color"]), estimate.frame.image)


def test_tf_transformations_reads_a_mount_as_we_do():
    quaternion = Rotation.from_rotvec([0.3, -1.2, 0.5]).as_quat()
    theirs = pytest.importorskip("tf_transformations").quaternion_matrix(quaternion)
    np.testing.assert_allclose(theirs, from_vector([0, 0, 0, *quaternion]), atol=1e-12)


def test_the_obstacle_messages_agree_on_where_a_crate_is(rclpy_builder):
    (estimate,) = mapped(estimate_of([*ROOM, CRATE], x=-0.5, yaw=0.3))
    for builder in (rclpy_builder, writer.BUILDER):
        scan, free, points, grid = (
            OUTPUTS[f"obstacles/{name}"].build(builder, estimate, Settings())
            for name in ("scan", "free", "points", "grid")
        )
        frames = [each.header.frame_id for each in (scan, free, points, grid)]
        assert frames == ["base_link"] * 3 + ["odom"]
        ray = round((-0.3 - scan.angle_min) / scan.angle_increment)
        assert 1.8 < free.ranges[ray] < scan.ranges[ray] == pytest.approx(2, abs=0.04)
        assert free.range_min <= min(free.ranges) and max(free.ranges) < free.range_max
        x, y, z, _ = np.frombuffer(bytes(points.data), "f4").reshape(-1, 4).T
        np.testing.assert_allclose(x * np.cos(0.3) - y * np.sin(0.3), 2, atol=0.03)
        assert (z > 0.05).all()
        cells = np.reshape(grid.data, (grid.info.height, grid.info.width))
        origin = grid.info.origin.position
        blocked = (np.argwhere(cells.T == 100) + 0.5) * grid.info.resolution + (origin.x, origin.y)
        assert blocked.mean(axis=0) == pytest.approx((1.5, 0), abs=0.04)


@pytest.mark.parametrize(
    ("x", "speed", "allowed"), [(0.0, 0.4, 0.4), (1.25, 0.4, 0.0), (0.0, -0.2, 0.0)]
)
def test_the_stop_node_drives_only_into_free_space(rclpy_builder, x, speed, allowed):
    example = runpy.run_path(ROOT / "examples/stop_node.py")
    estimate = mapped(*(estimate_of([*ROOM, CRATE], each) for each in np.linspace(0, x, 8)))[-1]
    free, scan = (
        OUTPUTS[f"obstacles/{name}"].build(rclpy_builder, estimate, Settings())
        for name in ("free", "scan")
    )
    command = example["Twist"]()
    command.linear.x = speed
    assert example["limited"](command, free, scan, 0.2).linear.x == pytest.approx(allowed)
