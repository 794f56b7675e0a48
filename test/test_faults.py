"""Faults of real robots, as messages. None may put wrong depth into the mask, or last."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from conftest import SMALL_CAMERA
from scipy.spatial.transform import Rotation

from vmde_ros.bags.writer import BUILDER
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, rigid, to_vector
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.picture_maker import read_ignore_mask
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.paths import drive, sway
from vmde_ros.simulation.tour import room_tour

FAULT = range(12, 20)


@pytest.fixture(scope="module")
def tour():
    episode = room_tour(64, lap=2, camera=SMALL_CAMERA)
    return episode, list(episode.shots())


def play(
    episode,
    shots,
    bodies=None,
    edit=lambda number, frame: frame,
    speed_variance=lambda _: 0,
    **settings,
):
    """Each shot's estimate or reason. The odometry is all there before the first image."""
    mount = tuple(to_vector(episode.body_from_camera))
    settings = Settings(**{"working_pixels": 192 * 144, "camera_mount": mount, **settings})
    assembler = FrameAssembler(settings, "/image", read_ignore_mask(settings))
    pipeline, results = Pipeline(settings=settings), []
    for shot, body in zip(shots, episode.odom_from_body if bodies is None else bodies, strict=True):
        odometry = BUILDER.odometry(shot.frame.stamp, "odom", "base", body)
        odometry.twist.covariance[0] = speed_variance(shot.frame.stamp)
        assembler.add(Input.ODOMETRY, odometry)
    for number, shot in enumerate(shots):
        frame = edit(number, shot.frame)
        assembler.add(Input.CAMERA_INFO, BUILDER.camera_info(frame))
        assembler.add(Input.IMAGE, BUILDER.image(frame, frame.image))
        taken = [
            pipeline.process_frame(each) if isinstance(each, Frame) else each
            for each in assembler.take()
        ]
        results.append(taken[-1] if taken else None)
    return results


def shares(results, shots):
    """(N, 2): the share of each picture that is kept, and that is kept but off by over 10 %."""
    rows = []
    for result, shot in zip(results, shots, strict=True):
        mask = getattr(result, "mask", np.zeros(shot.depth.shape, bool))
        wrong = np.abs(getattr(result, "depth", shot.depth) / shot.depth - 1) > 0.1
        rows.append((mask.mean(), (mask & wrong).mean()))
    return np.array(rows)


def assert_safe_and_recovered(results, shots):
    kept, wrong = shares(results, shots).T
    assert (wrong <= 0.02 + 0.15 * kept).all(), np.column_stack([kept, wrong]).round(2)
    assert wrong.sum() <= 0.1 * kept.sum()
    assert kept[-12:].max() > 0.17


def with_steps_scaled(bodies, factor):
    changed = [bodies[0]]
    for number, step in enumerate(np.linalg.inv(bodies[:-1]) @ bodies[1:]):
        changed.append(
            changed[-1] @ rigid(step[:3, :3], step[:3, 3] * (factor if number in FAULT else 1))
        )
    return changed


@pytest.mark.parametrize(
    "factor", [0.0, 0.6, 1.6, 4.0], ids=["carried", "skidding", "slipping", "spinning"]
)
def test_odometry_that_misjudges_the_distance(tour, factor):
    episode, shots = tour
    assert_safe_and_recovered(
        play(episode, shots, with_steps_scaled(episode.odom_from_body, factor)), shots
    )


@pytest.mark.parametrize("metres", [0.1, 5.0])
def test_a_relocalisation(tour, metres):
    episode, shots = tour
    bodies = episode.odom_from_body.copy()
    bodies[FAULT.start :, 0, 3] += metres
    assert_safe_and_recovered(play(episode, shots, bodies), shots)


def test_a_frozen_camera(tour):
    episode, shots = tour

    def frozen(number, frame):
        return (
            replace(frame, image=shots[FAULT.start - 1].frame.image) if number in FAULT else frame
        )

    results = play(episode, shots, edit=frozen)
    assert all("frozen" in results[number].reason for number in FAULT)
    assert_safe_and_recovered(results, shots)


def test_a_covered_camera(tour):
    episode, shots = tour
    random = np.random.default_rng(0)

    def covered(number, frame):
        dark = random.integers(6, 14, frame.image.shape, np.uint8)
        return replace(frame, image=dark) if number in FAULT else frame

    results = play(episode, shots, edit=covered)
    assert not shares(results, shots)[FAULT].any()
    assert_safe_and_recovered(results, shots)


@pytest.mark.parametrize(
    "twist",
    [
        LINK_FROM_OPTICAL.T,
        *(
            Rotation.from_euler(*turn).as_matrix()
            for turn in (("y", np.pi), ("y", 0.5), ("z", np.pi))
        ),
    ],
    ids=["body frame", "backward", "askew", "upside down"],
)
def test_a_mount_that_contradicts_the_pictures_is_named(tour, twist):
    episode, shots = tour
    link = episode.body_from_camera @ rigid(twist, [0, 0, 0])
    results = play(episode, shots, camera_mount=tuple(to_vector(link)))
    assert not shares(results, shots).any()
    assert np.mean(["optical" in result.warning for result in results]) > 0.7


@pytest.mark.parametrize("late", [0.0, 0.6, -0.3])
def test_the_cameras_time_offset_is_found(late):
    episode = room_tour(90, camera=SMALL_CAMERA)
    random, times = np.random.default_rng(1), episode.times
    heading = times / 4 + 0.12 * sway(random, times, 0.25, 1)[:, 0]
    path = drive(random, times, np.full(len(times), 0.5), heading, shake=0.001)
    episode = replace(episode, world_from_body=path, odom_from_body=path)
    shots = list(episode.shots())

    def restamped(_, frame):
        return replace(frame, stamp=frame.stamp + round(late * NANOSECONDS))

    results = play(episode, shots, edit=restamped)
    assert results[80].frame.time_offset / NANOSECONDS == pytest.approx(-late, abs=0.03)
    assert_safe_and_recovered(results, shots)


def test_wheels_that_stall_do_not_pass_for_a_time_offset(tour):
    episode, shots = tour
    results = play(episode, shots, with_steps_scaled(episode.odom_from_body, 0.0))
    assert max(abs(result.frame.time_offset) for result in results) < 0.1 * NANOSECONDS


def test_a_driver_that_repeats_its_pose_does_not_restart_the_tracking(tour):
    episode, shots = tour
    bodies = episode.odom_from_body[np.arange(19) // 3 * 3]
    assert not any(each.window.restarted for each in play(episode, shots[:19], bodies)[1:])


def test_stated_odometry_errors_widen_sigma_unless_they_are_a_placeholder(episode, shots):
    def least_stddev(**options):
        estimate = play(episode, shots, **options)[-1]
        return np.nanmin(estimate.stddev / estimate.depth)

    def varying(stamp):
        return 0.3**2 + stamp * 1e-15

    assert least_stddev() < 0.06
    assert least_stddev(odometry_scale_error=0.2) >= 0.2
    assert least_stddev(speed_variance=varying) > 0.1
    assert least_stddev(speed_variance=varying, use_odometry_covariance=False) < 0.06
    last = play(episode, shots, speed_variance=lambda _: 0.2**2)[-1]
    assert last.mask.mean() > 0.2 and "placeholder" in last.calibration.notes()[0]


def test_a_masked_part_of_the_robot_does_not_mislead_the_time_offset(tour, tmp_path):
    episode, shots = tour
    cv2.imwrite(
        str(tmp_path / "mask.png"), np.repeat(np.uint8([0, 0, 255]), 48 * 192).reshape(144, 192)
    )

    def with_part(_, frame):
        return replace(frame, image=np.vstack([frame.image[:96], shots[0].frame.image[20:68]]))

    results = play(episode, shots, edit=with_part, ignore_mask=str(tmp_path / "mask.png"))
    assert {result.frame.time_offset for result in results} == {0}


def test_parts_of_the_robot_get_no_depth(episode, shots, tmp_path):
    bumper = np.zeros((288, 384), np.uint8)
    bumper[240:] = 255
    cv2.imwrite(str(tmp_path / "mask.png"), bumper)

    def with_bumper(_, frame):
        return replace(frame, image=np.vstack([frame.image[:120], shots[0].frame.image[40:64]]))

    estimate = play(episode, shots, edit=with_bumper, ignore_mask=str(tmp_path / "mask.png"))[-1]
    assert np.isnan(estimate.depth[120:]).all() and not estimate.mask[120:].any()
    assert estimate.mask[:120].mean() > 0.05
