import sqlite3

import numpy as np
import pytest
import yaml
from conftest import SMALL, vmde

from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_inputs
from vmde_ros.bags.writer import new_bag, serialize
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import pose_vector
from vmde_ros.messages.outputs import DEPTH_OUTPUTS


def rewritten(source, target, topics_for):
    with Bag(source) as bag, new_bag(target) as writer:
        for record in bag.records(bag.types):
            for topic in topics_for(record.topic):
                writer.write(topic, record.received, record.message)
    return target


def contents(path):
    with Bag(path) as bag:
        return [
            (each.topic, each.received, serialize(each.message)) for each in bag.records(bag.types)
        ]


def test_ambiguous_topics_are_listed(short_bag, tmp_path):
    def doubled(topic):
        return (
            [f"/left{topic}", f"/right{topic}"] if topic in ("/image", "/camera_info") else [topic]
        )

    with Bag(rewritten(short_bag, tmp_path / "stereo", doubled)) as bag:
        with pytest.raises(VmdeError, match="--image /left/image\n  --image /right/image"):
            find_inputs(bag, TopicChoice())
        assert (
            find_inputs(bag, TopicChoice(image="right/image"))[Input.CAMERA_INFO]
            == "/right/camera_info"
        )


@pytest.mark.parametrize(
    ("missing", "complaint"),
    [("/odom", "no odom topic"), ("/tf_static", "No transform from 'base_link'")],
)
def test_what_a_bag_lacks_is_named(short_bag, model, tmp_path, capsys, missing, complaint):
    bag = rewritten(short_bag, tmp_path / "bag", lambda topic: [topic] * (topic != missing))
    assert vmde("replay", bag, "-o", tmp_path / "out", "--model", model) == 1
    assert complaint in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]


def test_replay_is_complete_deterministic_and_playable_on_humble(
    short_bag, episode, model, tmp_path
):
    first, second = tmp_path / "first", tmp_path / "second"
    for output in (first, second):
        assert vmde("replay", short_bag, "-o", output, "--model", model, *SMALL) == 0
    assert contents(first) == contents(second)
    assert vmde("replay", short_bag, "-o", first, "--model", model) == 1

    with Bag(first) as bag:
        per_frame = ["/odom", *(f"/vmde/{topic}" for topic in DEPTH_OUTPUTS)]
        always = [topic for topic in bag.types if "/obstacles/" not in topic]
        assert {topic: bag.count(topic) for topic in always} == {"/tf": 32} | dict.fromkeys(
            per_frame, 16
        )
        edge = list(bag.records(["/tf"]))[1].message.transforms[0].transform
        np.testing.assert_allclose(
            from_vector(pose_vector(edge.translation, edge.rotation)),
            episode.body_from_camera,
            atol=1e-9,
        )

    # Humble reads SQLite, and wants each topic's QoS as text with numbers for the policies.
    metadata = yaml.safe_load((first / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"]) == (8, "sqlite3")
    query = "SELECT offered_qos_profiles FROM topics WHERE name = '/tf_static'"
    (offered,) = sqlite3.connect(next(short_bag.glob("*.db3"))).execute(query).fetchone()
    assert yaml.safe_load(offered)[0]["durability"] == 1


def test_the_report_keeps_names_as_text(short_bag, model, tmp_path):
    bag = rewritten(short_bag, tmp_path / "<script>&", lambda topic: [topic])
    assert vmde("eval", bag, "--model", model, "--report", tmp_path / "report.html", *SMALL) == 0
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;&amp;" in page and "<script" not in page
    assert page.count('src="data:image/png') == page.count("src=") > 10


def test_replay_records_each_estimate_when_its_image_came(short_bag, tmp_path):
    assert vmde("replay", short_bag, "-o", tmp_path / "out", "--topics", "points", *SMALL) == 0
    given, written = contents(short_bag), contents(tmp_path / "out")
    for source, copy in (("/image", "/vmde/points"), ("/odom", "/odom")):
        expected = [time for topic, time, _ in given if topic == source]
        assert [time for topic, time, _ in written if topic == copy] == expected
