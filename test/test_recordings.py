"""Real recordings. These run when VMDE_RECORDINGS names their folder."""

import json

import numpy as np
import pytest
from conftest import vmde

from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_inputs
from vmde_ros.bags.writer import serialize
from vmde_ros.evaluation.truth import cloud_points
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import stamp_of
from vmde_ros.settings import Settings


def evaluate(bag, folder, *options):
    assert vmde("eval", bag, "--json", folder / "result.json", *options) == 0
    return json.loads((folder / "result.json").read_text())


@pytest.fixture(scope="module")
def street_model(recordings, tmp_path_factory):
    path = tmp_path_factory.mktemp("street") / "model.safetensors"
    small = ["--encoder", "random", "--width", 16, "--pixels", 8192, "--steps", 250]
    assert vmde("train", recordings / "street_train", "-o", path, *small) == 0
    return path


def test_a_briefly_trained_model_gives_metres_on_another_road(recordings, street_model, tmp_path):
    alone = ["--model", street_model, "-p", "use_parallax:=false"]
    measures = evaluate(recordings / "road", tmp_path, *alone)
    assert measures["abs_rel"] < 0.35
    assert measures["aurg"] > 0.03
    assert measures["band95"] > 0.75


def test_road_through_the_live_node(recordings, street_model):
    pytest.importorskip("rclpy")
    from vmde_ros.demo.client import NodeClient, node_command

    with Bag(recordings / "road") as bag:
        topics = find_inputs(bag, TopicChoice())
        remaps = [word for kind, name in topics.items() for word in ("-r", f"{kind.value}:={name}")]
        with NodeClient(
            node_command(Settings(model=str(street_model), tolerance=0.3), *remaps)
        ) as client:
            client.connect({topic: bag.types[topic] for topic in topics.values()})
            stamps = []
            for record in bag.records(topics.values()):
                client.publish(record.topic, serialize(record.message))
                if record.topic == topics[Input.IMAGE]:
                    stamps.append(stamp_of(record.message))
                    # An image may need the odometry that follows it, and two may be ready at once.
                    if len(stamps) > 2:
                        client.wait_until(
                            lambda: max(client.received["points"], default=0) >= stamps[-2]
                        )
                if len(stamps) == 20:
                    break
            outputs = client.wait_for_outputs(max(client.received["points"]))
    x, y, z = cloud_points(outputs["points"]).T
    lane = (np.abs(x) < 1.5) & (z < 12)
    assert lane.sum() > 500
    assert np.median(y[lane]) == pytest.approx(1.65, abs=0.25)  # the camera's height


@pytest.mark.parametrize("name", ["road", "junction", "apartment", "desk", "kitchen_test"])
def test_the_bundled_model_keeps_its_promise(recordings, tmp_path, name):
    measures = evaluate(recordings / name, tmp_path)
    assert measures["precision"] >= 0.9 and measures["too_far"] <= 0.02
    assert 0.9 <= measures["band95"] <= 0.99
    assert measures["abs_rel"] <= 0.13
    assert measures["kept"] >= 0.18 or name == "kitchen_test"  # whose odometry is too poor
