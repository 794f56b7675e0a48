"""The outputs as RViz and the usual libraries read them. Tests skip what is not installed."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from vmde_ros.bags import writer
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.pose import from_vector, to_vector, transform
from vmde_ros.messages.cloud import gaussians, reliable_points
from vmde_ros.messages.header import pose_vector
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.fixture
def estimate(shots):
    frame, depth = shots[0].frame, shots[0].depth
    return DepthEstimate(frame, depth, 0.04 * depth, np.full_like(depth, 0.95), depth < 3, ())


@pytest.fixture
def messages(estimate):
    pytest.importorskip("rclpy")
    from vmde_ros.node.ros_types import BUILDER

    return {topic: output.build(BUILDER, estimate, Settings()) for topic, output in OUTPUTS.items()}


def test_rviz_shows_only_what_is_published(messages):
    displays = yaml.safe_load((ROOT / "config/vmde.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    shown = {}
    for display in (each for each in displays if "Topic" in each):
        topic = display["Topic"]["Value"].removeprefix("vmde/")
        shown[topic] = message = messages[topic]
        assert type(message).__name__ == display["Class"].rpartition("/")[2]
        if "Color Transformer" in display:
            assert display.get("Channel Name", "rgb") in [field.name for field in message.fields]
    assert {"depth/color", "depth/image", "depth/mask", "points", "ellipsoids"} <= set(shown)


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


def test_the_example_finds_the_nearest_obstacle(messages, estimate, episode):
    for library in ("sensor_msgs_py", "cv_bridge", "tf_transformations"):
        pytest.importorskip(library)
    example = runpy.run_path(ROOT / "examples/nearest_obstacle.py")
    position, covariance = example["nearest_obstacle"](
        messages["points"], to_vector(episode.body_from_camera)
    )
    points = transform(episode.body_from_camera, reliable_points(estimate, 1)[:, :3])
    assert np.hypot(*position[:2]) == pytest.approx(
        np.hypot(*points[points[:, 2] > 0.12, :2].T).min()
    )
    assert np.sqrt(covariance[0, 0]) == pytest.approx(0.04 * (position[0] - 0.15), rel=0.05)
    assert example["known_share"](messages["depth/image_reliable"]) == estimate.mask.mean()
