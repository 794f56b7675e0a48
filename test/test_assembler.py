import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vmde_ros.bags.writer import BUILDER
from vmde_ros.frame import Frame, Skipped
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import rigid, to_vector
from vmde_ros.messages.assembler import MAX_WAITING_IMAGES, FrameAssembler, Input
from vmde_ros.settings import Settings
from vmde_ros.simulation.paths import camera_mount

MOUNT = camera_mount(0.2, 0.5, pitch=0.1)
CAMERA = Pinhole(64, 48, 50.0, 50.0, 31.5, 23.5)
MILLISECOND = 1_000_000


def pose_at(milliseconds):
    return rigid(
        Rotation.from_euler("z", milliseconds / 1000).as_matrix(), [milliseconds / 500, 0, 0]
    )


def frame_at(milliseconds):
    return Frame(
        milliseconds * MILLISECOND, "optical", np.zeros((48, 64, 3), np.uint8), CAMERA, MOUNT
    )


def image(milliseconds):
    frame = frame_at(milliseconds)
    return Input.IMAGE, BUILDER.image(frame, frame.image + milliseconds % 251)


def odometry(milliseconds):
    return Input.ODOMETRY, BUILDER.odometry(
        milliseconds * MILLISECOND, "odom", "base", pose_at(milliseconds)
    )


INFO = (Input.CAMERA_INFO, BUILDER.camera_info(frame_at(0)))
LINK = rigid(np.eye(3), [0.2, 0, 0])
TRANSFORMS = [
    (Input.STATIC_TRANSFORMS, BUILDER.transform(0, "/base", "link", LINK)),
    (Input.STATIC_TRANSFORMS, BUILDER.transform(0, "link", "optical", np.linalg.inv(LINK) @ MOUNT)),
]


def assemble(messages, **settings):
    assembler = FrameAssembler(Settings(working_pixels=64 * 48, **settings), "/image")
    results = []
    for kind, message in messages:
        assembler.add(kind, message)
        results += assembler.take()
    return assembler, results


@given(st.permutations([INFO, *TRANSFORMS, odometry(100), image(130), odometry(200)]))
def test_the_pose_is_interpolated_and_moved_whatever_arrives_first(messages):
    stamps = [m.header.stamp.nanosec for kind, m in messages if kind is Input.ODOMETRY]
    in_order = iter(sorted(stamps))
    messages = [
        odometry(next(in_order) // MILLISECOND) if k is Input.ODOMETRY else (k, m)
        for k, m in messages
    ]
    _, (frame,) = assemble(messages)
    assert frame.stamp == 130 * MILLISECOND
    np.testing.assert_allclose(frame.odom_from_camera, pose_at(130) @ MOUNT, atol=1e-4)


@given(st.permutations(range(0, 500, 100)), st.integers(0, 400))
def test_odometry_out_of_order(stamps, moment):
    _, (frame,) = assemble([INFO, *TRANSFORMS, *map(odometry, stamps), image(moment)])
    np.testing.assert_allclose(frame.odom_from_camera, pose_at(moment) @ MOUNT, atol=1e-4)


def test_a_missing_transform_is_reported_and_never_the_identity():
    assembler, results = assemble([INFO, TRANSFORMS[0], odometry(100), image(100)])
    assert results == []
    assert "No transform from 'base' to 'optical'" in assembler.waiting_for


def test_camera_mount_replaces_tf():
    _, (frame,) = assemble([INFO, odometry(100), image(100)], camera_mount=tuple(to_vector(MOUNT)))
    np.testing.assert_allclose(frame.odom_from_camera, pose_at(100) @ MOUNT, atol=1e-4)


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([odometry(0), image(400), odometry(900)], "gap in odometry"),
        ([odometry(9000), image(100)], "camera's clock"),
        ([odometry(100), image(100), image(100)], "not later"),
    ],
)
def test_images_without_a_trustworthy_pose_are_skipped(messages, reason):
    assert reason in assemble([INFO, *TRANSFORMS, *messages])[1][-1].reason


def test_nan_odometry_is_ignored():
    kind, lost = odometry(150)
    lost.pose.pose.position.x = float("nan")
    _, (frame,) = assemble(
        [INFO, *TRANSFORMS, odometry(100), (kind, lost), odometry(200), image(160)]
    )
    np.testing.assert_allclose(frame.odom_from_camera, pose_at(160) @ MOUNT, atol=1e-4)


def test_a_looping_bag_starts_again():
    lap = [step(moment) for moment in range(0, 3000, 500) for step in (odometry, image)]
    _, results = assemble([INFO, *TRANSFORMS, *lap, *lap])
    assert [type(result) for result in results] == [Frame] * 12


def test_waiting_images_are_bounded():
    _, results = assemble([image(moment) for moment in range(MAX_WAITING_IMAGES + 3)])
    assert results == [Skipped(n * MILLISECOND, "Waiting for camera_info.") for n in range(3)]


def test_a_driver_that_falls_behind_gets_the_newest_frame():
    assembler, _ = assemble([INFO, *TRANSFORMS, odometry(0), image(10), image(20), image(30)])
    assembler.add(*odometry(100))
    assert [type(result) for result in assembler.take(newest_only=True)] == [
        Skipped,
        Skipped,
        Frame,
    ]
