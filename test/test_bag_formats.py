"""A recording gives the same frames however it was saved."""

import json
import shutil
import sqlite3
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from conftest import SMALL, vmde
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags.convert import convert
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag, Record
from vmde_ros.bags.topics import TopicChoice, find_inputs, find_truth
from vmde_ros.bags.writer import BUILDER, new_bag, serialize
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.scoring import against_truth
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import pose_vector, stamp_of
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import mount_message, record, robot_messages

TYPES = get_typestore(Stores.ROS2_HUMBLE)


def frames_of(path, **settings):
    with Bag(path) as bag:
        return list(
            Playback(bag, TopicChoice(), Settings(working_pixels=192 * 144, **settings)).frames()
        )


def assert_same_frames(path, shots, **settings):
    for frame, shot in zip(frames_of(path, **settings), shots, strict=True):
        assert np.array_equal(frame.image, shot.frame.image)
        np.testing.assert_allclose(frame.odom_from_camera, shot.frame.odom_from_camera, atol=1e-9)


def records_of(path):
    with Bag(path) as bag:
        return list(bag.records(bag.types))


def save(records, path, storage=StoragePlugin.MCAP, compression=CompressionMode.NONE):
    writer = Writer(path, version=9, storage_plugin=storage)
    writer.set_compression(compression, CompressionFormat.ZSTD)
    with writer:
        types = {each.topic: each.message.__msgtype__ for each in records}
        connections = {
            topic: writer.add_connection(topic, kind, typestore=TYPES)
            for topic, kind in types.items()
        }
        for each in records:
            writer.write(connections[each.topic], each.received, serialize(each.message))
    return path


@pytest.mark.parametrize("storage", StoragePlugin)
@pytest.mark.parametrize(
    "compression", [CompressionMode.NONE, CompressionMode.FILE, CompressionMode.MESSAGE]
)
def test_storage_and_compression(short_bag, shots, tmp_path, storage, compression):
    path = save(records_of(short_bag), tmp_path / "bag", storage, compression)
    assert_same_frames(path, shots)
    if compression is CompressionMode.NONE:
        assert_same_frames(next(path.glob("bag.*")), shots)


def test_a_split_bag(short_bag, shots, tmp_path):
    records = records_of(short_bag)
    whole = save(records, tmp_path / "whole")
    for name, part in (("first", records[:30]), ("second", records[30:])):
        shutil.copy(save(part, tmp_path / name) / f"{name}.mcap", whole)
    metadata = yaml.safe_load((whole / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"]["relative_file_paths"] = ["first.mcap", "second.mcap"]
    (whole / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert_same_frames(whole, shots)


def test_a_bag_without_type_definitions(short_bag, shots, tmp_path):
    path = shutil.copytree(short_bag, tmp_path / "bag")
    with sqlite3.connect(next(path.glob("*.db3"))) as database:
        database.executescript(
            "DROP TABLE message_definitions; UPDATE schema SET schema_version = 3"
        )
    assert_same_frames(path, shots)


def test_a_ros_1_bag(short_bag, shots, tmp_path):
    path = tmp_path / "old.bag"
    convert([short_bag], path, "sqlite3", 8, None, "file", TYPES, None, [], [], [], [])
    assert_same_frames(path, shots)
    assert vmde("replay", path, "-o", tmp_path / "out", *SMALL) == 0


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_cut_short_names_the_repair(short_bag, tmp_path, capsys, storage):
    path = save(records_of(short_bag), tmp_path / "bag", storage)
    (path / "metadata.yaml").unlink()
    (data,) = path.iterdir()
    data.write_bytes(data.read_bytes()[: data.stat().st_size // 2])
    for given in (path, data):
        assert vmde("check", given) == 1
        assert "mcap recover" in capsys.readouterr().err


def with_odometry_as(bag_path, target, converted):
    with new_bag(target) as writer:
        for each in records_of(bag_path):
            for topic, message in (
                converted(each.message) if each.topic == "/odom" else [(each.topic, each.message)]
            ):
                writer.write(topic, each.received, message)
    return target


@pytest.mark.parametrize("kind", ["PoseStamped", "PoseWithCovarianceStamped"])
def test_poses_as_pose_messages(short_bag, shots, tmp_path, kind):
    def converted(odometry):
        pose = odometry.pose.pose if kind == "PoseStamped" else odometry.pose
        return [
            ("/pose", BUILDER.make(f"geometry_msgs/msg/{kind}", header=odometry.header, pose=pose))
        ]

    assert_same_frames(with_odometry_as(short_bag, tmp_path / "bag", converted), shots)


def body_pose(odometry):
    return from_vector(pose_vector(odometry.pose.pose.position, odometry.pose.pose.orientation))


def test_poses_from_tf(short_bag, shots, tmp_path, capsys):
    def converted(odometry):
        return [
            ("/tf", BUILDER.transform(stamp_of(odometry), "odom", "base_link", body_pose(odometry)))
        ]

    path = with_odometry_as(short_bag, tmp_path / "bag", converted)
    assert_same_frames(path, shots, odom_frame="odom")
    assert vmde("replay", path, "-o", tmp_path / "out", "-p", "odom_frame:=odom", *SMALL) == 0
    assert vmde("check", path) == 1
    assert "odom_frame:=" in capsys.readouterr().err


def test_a_camera_that_moves_on_its_mount(short_bag, shots, tmp_path):
    def converted(odometry):
        stamp, pose = stamp_of(odometry), body_pose(odometry)
        chassis = np.eye(4)
        chassis[:3, 3] = pose[:3, 3]
        turret = BUILDER.transform(stamp, "chassis", "base_link", np.linalg.inv(chassis) @ pose)
        return [("/odom", BUILDER.odometry(stamp, "odom", "chassis", chassis)), ("/tf", turret)]

    assert_same_frames(with_odometry_as(short_bag, tmp_path / "bag", converted), shots)


def test_a_corrupt_frame_is_counted_and_skipped(short_bag, tmp_path, capsys):
    records = records_of(short_bag)
    image = [each.message for each in records if each.topic == "/image"][5]
    image.data = image.data[:1000]
    assert vmde("check", save(records, tmp_path / "bag"), *SMALL) == 0
    assert "skipped 1 of 16 images. The image is corrupt" in capsys.readouterr().err


def test_max_rate(short_bag):
    assert (
        np.diff([frame.stamp for frame in frames_of(short_bag, max_rate=4.0)]).tolist()
        == [250_000_000] * 7
    )


def test_check_gives_a_verdict(short_bag, episode, tmp_path, capsys):
    assert vmde("check", short_bag, *SMALL, "-p", "tolerance:=0.15") == 0
    report = capsys.readouterr().out
    assert all(
        text in report for text in ("/image, 16 messages", "192x144", "0.9 m", "+0.00", "Usable.")
    )
    still = episode.world_from_body[[0] * 16]
    record(replace(episode, world_from_body=still, odom_from_body=still), tmp_path / "still")
    assert vmde("check", tmp_path / "still", *SMALL) == 1
    assert "no parallax" in capsys.readouterr().err


def test_the_same_scene_gives_the_same_depth_through_a_fisheye(episode, shots, tmp_path):
    wide = Pinhole(560, 420, 200.0, 200.0, 279.5, 209.5)
    lens = Lens(Pinhole(256, 192, 190.0, 190.0, 127.5, 95.5), (0.02, 0.0, 0.0, 0.0), fisheye=True)
    pixels = np.mgrid[:192, :256][::-1].reshape(2, -1).T.astype(float)
    lookup = wide.project(lens.rays(pixels)).reshape(192, 256, 2).astype(np.float32)
    with new_bag(tmp_path / "bag") as bag:
        bag.write("/tf_static", 0, mount_message(BUILDER, episode))
        for shot in replace(episode, camera=wide).shots():
            image, depth = (
                cv2.remap(each, lookup, None, cv2.INTER_LINEAR)
                for each in (shot.frame.image, shot.depth)
            )
            frame = replace(shot.frame, image=image, camera=lens.camera)
            messages = robot_messages(BUILDER, replace(shot, frame=frame))
            messages["/camera_info"].distortion_model = "equidistant"
            messages["/camera_info"].d[:4] = lens.distortion
            if frame.stamp >= shots[6].frame.stamp:
                messages["/truth"] = BUILDER.image(frame, depth)
            for topic, message in messages.items():
                bag.write(topic, frame.stamp, message)
    assert (
        vmde(
            "eval",
            tmp_path / "bag",
            "--json",
            tmp_path / "result.json",
            "-p",
            "working_pixels:=49152",
        )
        == 0
    )
    measures = json.loads((tmp_path / "result.json").read_text())
    assert measures["precision"] > 0.9 and measures["kept"] > 0.15 and measures["delta1"] > 0.75


def save_mcap(records, path, unused=(), **options):
    """`unused` are further topics, as name, type, the definition's language and the encoding."""
    types = {each.topic: each.message.__msgtype__ for each in records}
    with path.open("wb") as file:
        writer = McapWriter(file, chunk_size=200_000, **options)
        writer.start()
        channels = {
            topic: writer.register_channel(
                topic, encoding, writer.register_schema(kind, language, b"---")
            )
            for topic, kind, language, encoding in [
                *unused,
                *((*each, "ros2msg", "cdr") for each in types.items()),
            ]
        }
        for topic, *_ in unused:
            writer.add_message(channels[topic], records[0].received, b"?", 0)
        for each in records:
            writer.add_message(channels[each.topic], each.received, serialize(each.message), 0)
        writer.finish()
    return path


@pytest.mark.parametrize(
    "options", [{}, {"use_chunking": False}, {"use_statistics": False}], ids=str
)
def test_unused_topics_of_an_mcap_file_decide_nothing(short_bag, shots, tmp_path, options):
    unused = [
        ("/enable/_service_event", "std_srvs/srv/SetBool_Event", "ros2msg", "cdr"),
        ("/notes", "foxglove.Log", "jsonschema", "json"),
        ("/custom", "acme/msg/Thing", "unknown", "cdr"),
    ]
    path = save_mcap(records_of(short_bag), tmp_path / "bag.mcap", unused, **options)
    assert_same_frames(path, shots)


def test_unused_topics_of_an_sqlite_bag_decide_nothing(short_bag, shots, tmp_path):
    path = shutil.copytree(short_bag, tmp_path / "bag")
    with sqlite3.connect(next(path.glob("*.db3"))) as database:
        database.executescript(
            "INSERT INTO topics VALUES (99, '/custom', 'acme/msg/Thing', 'cdr', '- {', '');"
            "INSERT INTO message_definitions VALUES (99, 'acme/msg/Thing', 'unknown', '', '');"
            "INSERT INTO messages (topic_id, timestamp, data) VALUES (99, 0, x'00')"
        )
    assert_same_frames(path, shots)


@pytest.mark.parametrize("storage", StoragePlugin)
def test_metadata_that_is_wrong_or_gone(short_bag, shots, tmp_path, storage):
    path = save(records_of(short_bag), tmp_path / "bag", storage)
    metadata = yaml.safe_load((path / "metadata.yaml").read_text())
    metadata["rosbag2_bagfile_information"] |= {"storage_identifier": "", "message_count": 0}
    (path / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    assert_same_frames(path, shots)
    (path / "metadata.yaml").unlink()
    assert_same_frames(path, shots)


@pytest.mark.parametrize("compression", CompressionType)
def test_a_damaged_mcap_chunk_is_named(short_bag, tmp_path, compression):
    path = save_mcap(records_of(short_bag), tmp_path / "bag.mcap", compression=compression)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(4096))
    with pytest.raises(VmdeError, match=r"bag.mcap is damaged: a chunk .* `mcap recover`"):
        records_of(path)


@pytest.mark.parametrize(
    ("encodings", "image", "truth"),
    [
        ({"/left/image": "16UC1"}, "/left/image", None),
        ({"/left/image": "16UC1", "/depth/image": "16UC1"}, "/left/image", "/depth/image"),
        ({"/tof/infra1": "16UC1", "/tof/image": "16UC1"}, "/tof/infra1", "/tof/image"),
        ({"/image": "rgb8", "/depth/ir": "16UC1", "/depth/z": "mono16"}, "/image", "/depth/z"),
    ],
)
def test_16_bit_pictures_are_told_from_depth(short_bag, tmp_path, encodings, image, truth):
    records = [each for each in records_of(short_bag) if each.topic in ("/odom", "/camera_info")]
    for topic, encoding in encodings.items():
        message = BUILDER.make("sensor_msgs/msg/Image", encoding=encoding)
        records.append(Record(topic, records[0].received, message))
    choice = TopicChoice(image="/image" if "/image" in encodings else None)
    with Bag(save(records, tmp_path / "bag")) as bag:
        assert find_inputs(bag, choice)[Input.IMAGE] == image
        assert find_truth(bag, choice) == truth


def test_a_video_topic_is_named(short_bag, tmp_path):
    records = [each for each in records_of(short_bag) if each.topic != "/image"]
    video = ("/image/ffmpeg", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket", "ros2msg", "cdr")
    with pytest.raises(VmdeError, match=r"/image/ffmpeg carries video, such as H.264"):
        frames_of(save_mcap(records, tmp_path / "bag.mcap", [video]))


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("corrupt", "true depth on /lidar, stamped .* corrupt"),
        ("colour", "true depth on /lidar.* encoding is rgb8"),
        ("unplaced", "no transform from 'base_link' to the LiDAR's frame 'velodyne'"),
        ("short", "point cloud is corrupt"),
        ("sonar", "/lidar is sensor_msgs/msg/Range, but --truth takes"),
    ],
)
def test_unusable_truth_is_named(short_bag, shots, tmp_path, fault, complaint):
    frame = shots[0].frame
    header = BUILDER.header(frame.stamp, frame.frame_id)
    cloud = BUILDER.cloud(frame.stamp, "velodyne", ("x", "y", "z"), np.ones((5, 3), np.float32))
    truth = {
        "corrupt": BUILDER.compressed_image(header, "16UC1; compressedDepth", np.ones(50, "u1")),
        "colour": BUILDER.image(frame, frame.image),
        "unplaced": cloud,
        "short": replace(cloud, width=6),
        "sonar": BUILDER.make("sensor_msgs/msg/Range", header=header),
    }[fault]
    path = save([*records_of(short_bag), Record("/lidar", frame.stamp, truth)], tmp_path / "bag")
    choice = TopicChoice(image="/image", truth="/lidar")
    with Bag(path) as bag, pytest.raises(VmdeError, match=complaint):
        playback = Playback(bag, choice, Settings(working_pixels=192 * 144))
        estimates = (SimpleNamespace(frame=each) for each in playback.frames())
        list(against_truth(playback, estimates, find_truth(bag, choice)))
