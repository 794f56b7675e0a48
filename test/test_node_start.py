"""The node as it starts, in this process."""

import logging
import os
from pathlib import Path
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

pytest.importorskip("rclpy")

import rclpy
from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from vmde_ros.demo.client import isolate_from_other_robots
from vmde_ros.errors import VmdeError
from vmde_ros.node import node as node_module
from vmde_ros.node.middleware import PROFILE, allow_large_messages
from vmde_ros.settings import Settings


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Takes the lines of a parameters file. The node's `log` holds what it said."""
    isolate_from_other_robots()
    allow_large_messages()
    nodes, log = [], Mock()
    monkeypatch.setattr(node_module.VmdeNode, "get_logger", lambda _: log)

    def started(*lines):
        path = tmp_path / "robot.yaml"
        path.write_text("\n    ".join(["/**:\n  ros__parameters:", *lines]))
        rclpy.init(
            args=["--ros-args", "--params-file", str(path)],
            signal_handler_options=SignalHandlerOptions.NO,
        )
        nodes.append(node_module.VmdeNode())
        return nodes[0], log

    yield started
    for node in nodes:
        node.destroy_node()
    rclpy.shutdown()


def test_a_parameters_file_as_people_write_it(start):
    node, log = start(
        "camera_mount: []",
        "model: ~",
        "max_range: 10",
        "working_pixels: 3.072e5",
        'use_parallax: "False"',
        "image_transport: Compressed",
        "odom_frame_id: odom",
        "mode: mapping",
        "min_angle: -1.5",
        "plugins: []",
        "use_sim_time: true",
    )
    assert node.settings == Settings(
        max_range=10.0, working_pixels=307200, use_parallax=False, image_transport="compressed"
    )
    assert node.get_parameter("working_pixels").value == 307200
    assert node.get_parameter("use_sim_time").value
    warnings = [call.args[0] for call in log.warning.call_args_list]
    assert len(warnings) == 4
    assert any("'odom_frame_id'" in each and "mean odom_frame?" in each for each in warnings)


def test_a_slip_of_the_hand_stops_the_node(start):
    with pytest.raises(VmdeError, match="Did you mean confidence"):
        start("confidense: 0.99")


def test_any_error_while_configuring_is_logged(start, monkeypatch):
    node, log = start("device: cpu")
    monkeypatch.setattr(node_module, "warmed_up_pipeline", Mock(side_effect=MemoryError("no room")))
    assert node.trigger_configure() == TransitionCallbackReturn.FAILURE
    assert "MemoryError: no room" in log.error.call_args.args[0]


def test_a_fallback_is_logged_and_outlives_a_change_of_parameters(start):
    node, log = start("tolerance: 0.2")
    logging.getLogger("vmde_ros.backends.warm_up").warning("Running on the CPU.")
    log.warning.assert_called_once_with("Running on the CPU.")
    assert node.trigger_configure() == TransitionCallbackReturn.SUCCESS
    node._pipeline.settings = node.settings.updated({"cuda_graphs": False})
    # `ros2 param load` sets the unchanged ones too.
    changes = [Parameter("tolerance", value=0.3), Parameter("device", value="auto")]
    assert all(result.successful for result in node.set_parameters(changes))
    assert node._pipeline.settings == Settings(tolerance=0.3, cuda_graphs=False)


@pytest.mark.parametrize(
    ("environment", "added"),
    [
        ({}, "FASTDDS_DEFAULT_PROFILES_FILE"),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}, "FASTRTPS_DEFAULT_PROFILES_FILE"),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}, None),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "robot.xml"}, None),
    ],
)
def test_the_profile_gives_way_to_the_robots_own_transport(environment, added, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(environment))
    allow_large_messages()
    assert os.environ == environment | ({added: str(PROFILE)} if added else {})


def test_the_profile_fits_a_container_and_outlasts_a_stopped_subscriber():
    profile = ElementTree.parse(Path(__file__).parents[1] / "config/fastdds.xml")
    segment, fragment = (
        int(profile.findtext(f".//{{*}}{tag}")) for tag in ("segment_size", "value")
    )
    cloud = 320 * 240 * 44
    assert 512 * fragment + 2 * cloud < segment < 64e6 / 3
    assert profile.find(".//{*}useBuiltinTransports") is None
