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
from vmde_ros.messages.header import stamp_of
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


def moving_transform(milliseconds):
    return Input.TRANSFORMS, BUILDER.transform(
        milliseconds * MILLISECOND, "odom", "base", pose_at(milliseconds)
    )


def drive(pose=odometry, moments=range(20_000, 23_000, 100), latency=0):
    """Poses at 50 Hz, and images that arrive `latency` after they were taken."""
    poses = [(moment, pose(moment)) for moment in range(moments[0] - 30, moments[-1] + 50, 20)]
    images = [(moment + latency, image(moment)) for moment in moments]
    return [each for _, each in sorted(poses + images, key=lambda pair: pair[0])]


def restamp(messages, kind, number, milliseconds):
    message = [message for its_kind, message in messages if its_kind is kind][number]
    stamped = message.transforms[0] if kind is Input.TRANSFORMS else message
    stamp = stamp_of(message) + milliseconds * MILLISECOND
    stamped.header = BUILDER.header(stamp, stamped.header.frame_id)


def rightly_placed(messages, **settings):
    """The moments of the frames, each of which must have its own picture and pose."""
    _, results = assemble([INFO, *TRANSFORMS, *messages], time_offset=0.0, **settings)
    frames = [each for each in results if isinstance(each, Frame)]
    moments = [frame.stamp // MILLISECOND for frame in frames]
    for moment, frame in zip(moments, frames, strict=True):
        assert frame.image.max() == moment % 251
        np.testing.assert_allclose(frame.odom_from_camera, pose_at(moment) @ MOUNT, atol=1e-4)
    return moments


@pytest.mark.parametrize("error", [300, 1000, 10**9, -500, -20_000])
@pytest.mark.parametrize("latency", [0, 400])
def test_one_image_with_a_wrong_stamp_costs_one_frame(error, latency):
    messages = drive(latency=latency)
    restamp(messages, Input.IMAGE, 10, error)
    assert rightly_placed(messages) == [m for m in range(20_000, 23_000, 100) if m != 21_000]


@pytest.mark.parametrize("number", [0, 2])
@pytest.mark.parametrize("error", [1000, 10**9])
def test_a_wrong_stamp_before_the_rate_is_known(number, error):
    messages = drive()
    restamp(messages, Input.IMAGE, number, error)
    assert len(rightly_placed(messages)) == 29


@pytest.mark.parametrize("error", [200, 1000, 10**9, -500, -20_000])
@pytest.mark.parametrize("kind", [Input.ODOMETRY, Input.TRANSFORMS])
def test_one_pose_with_a_wrong_stamp_costs_no_frame(kind, error):
    from_tf = kind is Input.TRANSFORMS
    messages = drive(moving_transform if from_tf else odometry)
    restamp(messages, kind, 51, error)
    assert len(rightly_placed(messages, odom_frame="odom" * from_tf)) == 30


@pytest.mark.parametrize("resumed", [30_000, 20_200])
def test_a_pause_or_a_clock_that_is_set_back_delays_no_frame(resumed):
    moments = [*range(20_000, 21_000, 100), resumed]
    assert rightly_placed([step(m) for m in moments for step in (odometry, image)]) == moments


def test_odometry_that_names_one_frame_twice_is_of_the_body_frame():
    messages = [*drive(moving_transform), *drive()]
    messages = [(kind, message) for kind, message in messages[:-1] if kind is not Input.IMAGE]
    for kind, message in messages:
        if kind is Input.ODOMETRY:
            message.child_frame_id = "/odom"
    assert rightly_placed([*messages, image(22_000)], body_frame="base") == [22_000]


def test_odometry_with_swapped_frames_is_named():
    swapped = BUILDER.odometry(100 * MILLISECOND, "base", "odom", pose_at(100))
    messages = [INFO, *TRANSFORMS, moving_transform(100), (Input.ODOMETRY, swapped), image(100)]
    assert "swapped" in assemble(messages)[1][0].reason


@pytest.mark.parametrize("valid_at_first", [[], [odometry(0)]])
def test_null_quaternions_in_the_odometry_are_named(valid_at_first):
    kind, lost = odometry(100)
    lost.pose.pose.orientation = BUILDER.geometry("Quaternion", [0.0] * 4)
    assembler, _ = assemble([INFO, *TRANSFORMS, *valid_at_first, (kind, lost), image(100)])
    assert "odometry holds no valid pose: its quaternions" in assembler.waiting_for


def test_a_null_quaternion_in_the_mount_is_named():
    unset = BUILDER.transform(0, "link", "optical", np.eye(4))
    unset.transforms[0].transform.rotation.w = 0.0
    mount = [TRANSFORMS[0], (Input.STATIC_TRANSFORMS, unset)]
    assembler, _ = assemble([INFO, *mount, odometry(100), image(100)])
    assert "'link' to 'optical' holds no valid pose" in assembler.waiting_for
    assembler.add(*TRANSFORMS[1])
    assert [type(result) for result in assembler.take()] == [Frame]


@pytest.mark.parametrize(("other_camera_at", "accepted"), [(-0.12, True), (0.12, False)])
def test_a_stereo_pairs_second_camera_needs_a_frame_of_its_own(other_camera_at, accepted):
    info = BUILDER.camera_info(frame_at(0))
    info.p[3] = -CAMERA.fx * 0.12
    link_from_other = np.linalg.inv(LINK) @ MOUNT @ rigid(np.eye(3), [other_camera_at, 0, 0])
    other = Input.STATIC_TRANSFORMS, BUILDER.transform(0, "link", "other", link_from_other)
    assembler, results = assemble(
        [(Input.CAMERA_INFO, info), *TRANSFORMS, other, odometry(100), image(100)]
    )
    assert len(results) == accepted
    assert ("Tx puts this camera 0.120 m beside" in assembler.waiting_for) != accepted
