"""The real node in a process of its own, over DDS."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import SMALL, vmde

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data

from vmde_ros.bags.reader import Bag
from vmde_ros.demo.client import LATCHED, NodeClient, isolate_from_other_robots, node_command
from vmde_ros.geometry.pose import to_vector
from vmde_ros.messages.header import stamp_of
from vmde_ros.messages.outputs import DEPTH_OUTPUTS
from vmde_ros.node.ros_types import BUILDER
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import TOPIC_TYPES, mount_message, robot_messages

WITHOUT_TF = {topic: kind for topic, kind in TOPIC_TYPES.items() if topic != "/tf_static"}


@pytest.fixture
def settings(model):
    return Settings(model=str(model), working_pixels=192 * 144, tolerance=0.4)


@pytest.fixture
def mounted(settings, episode):
    return replace(settings, camera_mount=tuple(to_vector(episode.body_from_camera)))


def send(client, episode, shot):
    for topic, message in robot_messages(BUILDER, shot).items():
        client.publish(topic, message)


def call(client, service, name, **fields):
    caller = client.node.create_client(service, f"/vmde/{name}")
    assert caller.wait_for_service(30)
    future = caller.call_async(service.Request(**fields))
    client.wait_until(future.done)
    return future.result()


def test_live_output_equals_replayed_output(settings, short_bag, episode, shots, tmp_path):
    options = ["--model", settings.model, "-p", "tolerance:=0.4", *SMALL]
    assert vmde("replay", short_bag, "-o", tmp_path / "out", *options) == 0
    with NodeClient(node_command(settings)) as client:
        client.connect(TOPIC_TYPES)
        send(client, episode, shots[0])
        client.wait_until(lambda: "No transform from 'base_link'" in client.status.message)
        assert not any(client.received.values())
        client.publish("/tf_static", mount_message(BUILDER, episode))
        client.wait_for_outputs(shots[0].frame.stamp)
        for shot in shots[1:]:
            send(client, episode, shot)
            last = client.wait_for_outputs(shot.frame.stamp)
        client.wait_until(lambda: client.status.message == "Publishing depth.")
    assert client.process.returncode == 0
    assert last["points"].width > 1000
    assert last["points"].header.frame_id == "camera_optical_frame"

    with Bag(tmp_path / "out") as bag:
        for topic in DEPTH_OUTPUTS:
            replayed = [record.message for record in bag.records([f"/vmde/{topic}"])]
            assert len(replayed) == len(client.received[topic]) == len(shots)
            for message in replayed:
                if hasattr(message, "data"):
                    assert (
                        bytes(client.received[topic][stamp_of(message)].data)
                        == message.data.tobytes()
                    )


def test_a_best_effort_jpeg_camera_in_a_namespace(mounted, episode, shots):
    command = node_command(
        replace(mounted, image_transport="compressed"), "-r", "__ns:=/front", "-r", "image:=/raw"
    )
    types = {
        "/raw/compressed": "sensor_msgs/msg/CompressedImage",
        "/front/camera_info": TOPIC_TYPES["/camera_info"],
        "/front/odom": TOPIC_TYPES["/odom"],
    }
    with NodeClient(command, name="/front/vmde") as client:
        client.connect(types, qos_profile_sensor_data)
        frame, messages = shots[0].frame, robot_messages(BUILDER, shots[0])
        jpeg = cv2.imencode(".jpg", frame.image[..., ::-1])[1].ravel()
        image = BUILDER.make(
            types["/raw/compressed"], header=messages["/image"].header, format="jpeg", data=jpeg
        )
        for topic, message in zip(
            types, (image, messages["/camera_info"], messages["/odom"]), strict=True
        ):
            client.publish(topic, message)
        colour = client.wait_for_outputs(frame.stamp)["depth/color"]
    assert np.abs(np.array(colour.data, float) - frame.image.ravel()).mean() < 3


def test_lifecycle_and_live_parameters(mounted, episode, shots):
    def change(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return call(client, SetParameters, "set_parameters", parameters=parameters).results[0]

    def transition(number):
        return call(client, ChangeState, "change_state", transition=Transition(id=number)).success

    with NodeClient(node_command(replace(mounted, autostart=False))) as client:
        client.wait_until(lambda: client.status and "not active" in client.status.message)
        assert transition(Transition.TRANSITION_CONFIGURE) and transition(
            Transition.TRANSITION_ACTIVATE
        )
        client.wait_until(lambda: "Nobody publishes /image" in client.status.message)
        client.connect(WITHOUT_TF)
        assert "unconfigured" in change("device", "cpu").reason
        assert "less than max_range" in change("min_range", 90.0).reason
        assert change("max_range", 2).successful
        for shot in shots[:6]:
            send(client, episode, shot)
            outputs = client.wait_for_outputs(shot.frame.stamp)
        reliable = np.frombuffer(outputs["depth/image_reliable"].data, np.float32)
        assert 1.5 < np.nanmax(reliable) <= 2
        assert transition(Transition.TRANSITION_DEACTIVATE) and transition(
            Transition.TRANSITION_CLEANUP
        )
        assert change("device", "cpu").successful


@pytest.mark.parametrize(
    ("override", "complaint"),
    [
        ("tolerence:=0.2", "Did you mean tolerance"),
        ("model:=/nowhere", "no model at /nowhere"),
        ("camera_mount:=[0, 0.5]", "a decimal point"),
    ],
)
def test_a_bad_start_is_one_sentence(override, complaint):
    isolate_from_other_robots()
    result = subprocess.run(
        node_command(Settings(), "-p", override), capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1
    assert complaint in result.stderr and "Traceback" not in result.stderr


def test_the_demo_writes_a_report(tmp_path):
    assert vmde("demo", "-o", tmp_path, "--train", "--minutes", 0.1, "--frames", 8) == 0
    page = (tmp_path / "report.html").read_text()
    assert "8 frames" in page and 'alt="sigma / depth"' in page


def test_pose_messages_and_camera_info_sent_once_before_the_node_started(mounted, episode, shots):
    with NodeClient(node_command(mounted)) as client:
        info = BUILDER.camera_info(shots[0].frame)
        client.node.create_publisher(type(info), "/camera_info", LATCHED).publish(info)
        client.connect({"/image": TOPIC_TYPES["/image"], "/odom": "geometry_msgs/msg/PoseStamped"})
        messages = robot_messages(BUILDER, shots[0])
        odometry = messages["/odom"]
        pose = BUILDER.make(
            "geometry_msgs/msg/PoseStamped", header=odometry.header, pose=odometry.pose.pose
        )
        client.publish("/odom", pose)
        client.publish("/image", messages["/image"])
        assert client.wait_for_outputs(shots[0].frame.stamp)["depth/image"].width == 192


def test_a_best_effort_lidar_is_used_once_its_mount_is_known(episode, shots):
    def send_until(said, shot):
        stamp = shot.frame.stamp
        client.publish("/scan", BUILDER.scan(stamp, "laser", np.arange(3.0), np.ones(3, "f4"), 9.0))
        # No picture waits for a scan.
        time.sleep(0.2)
        send(client, episode, shot)
        client.wait_until(lambda: statuses and said in statuses[-1].message)

    mount = tuple(to_vector(episode.body_from_camera))
    command = node_command(Settings(working_pixels=192 * 144, camera_mount=mount, use_scan=True))
    with NodeClient(command, topics=[]) as client:
        statuses = []
        client.node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda each: statuses.append(each.status[2]), 10
        )
        client.connect({"/scan": "sensor_msgs/msg/LaserScan"}, qos_profile_sensor_data)
        client.connect(TOPIC_TYPES)
        send_until("'laser'", shots[0])
        client.publish("/tf_static", BUILDER.transform(0, "base_link", "laser", np.eye(4)))
        send_until("Nothing contradicts", shots[1])
    assert "focal length (px)" in [pair.key for pair in statuses[-1].values]


def test_a_flood_of_images_and_a_stalled_subscriber_do_not_hold_the_node_up(
    episode, shots, monkeypatch
):
    monkeypatch.delenv("FASTDDS_DEFAULT_PROFILES_FILE", raising=False)
    mount = tuple(to_vector(episode.body_from_camera))
    command = node_command(Settings(working_pixels=192 * 144, camera_mount=mount))
    with NodeClient(command, topics=["depth/mask"]) as client:
        client.connect(WITHOUT_TF)
        # The default segment is what the stalled subscriber would clog, on some runs for good.
        opened = Path(f"/proc/{client.process.pid}/fd").iterdir()
        locks = [path for path in map(os.path.realpath, opened) if path.endswith("_el")]
        assert max(Path(path.removesuffix("_el")).stat().st_size for path in locks) > 2**24
        listen = (
            "import rclpy, sensor_msgs.msg as m; rclpy.init(); node = rclpy.create_node('stalled');"
            "node.create_subscription(m.Image, '/vmde/depth/image', lambda _: None, 1); input()"
        )
        with subprocess.Popen([sys.executable, "-c", listen], stdin=subprocess.PIPE) as stalled:
            try:
                client.wait_until(lambda: client.node.count_subscribers("/vmde/depth/image"))
                stalled.send_signal(signal.SIGSTOP)
                for shot in shots:
                    send(client, episode, shot)
                    time.sleep(0.005)
                client.wait_for_outputs(shots[-1].frame.stamp)
                assert len(client.received["depth/mask"]) < len(shots)
                for lap in range(1, 4):
                    for shot in shots:
                        later = replace(shot.frame, stamp=shot.frame.stamp + lap * 10**10)
                        send(client, episode, replace(shot, frame=later))
                        client.wait_for_outputs(later.stamp)
            finally:
                # Killed, it would leave its shared memory behind.
                stalled.send_signal(signal.SIGCONT)
                stalled.communicate(b"\n", timeout=20)
