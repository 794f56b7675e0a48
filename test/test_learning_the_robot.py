"""Robots that are not what they state: the faults are measured, and the promise is kept."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from conftest import SMALL, SMALL_CAMERA, vmde
from scipy.spatial.transform import Rotation

from vmde_ros.bags.writer import BUILDER
from vmde_ros.calibration.calibrator import Calibrator
from vmde_ros.calibration.ground import NOT_MEASURED, NOT_WHEELED
from vmde_ros.calibration.scale import Sighting, Trust, Witness
from vmde_ros.geometry.corrections import FOCAL, MOUNT, RADIAL, READOUT, TURN
from vmde_ros.geometry.pose import relative, rigid
from vmde_ros.geometry.upright import turned
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Sensor
from vmde_ros.simulation.paths import carry, drive
from vmde_ros.simulation.recording import mount_message, robot_messages
from vmde_ros.simulation.tour import room_tour
from vmde_ros.tracking.tracker import Tracker

HEIGHT = 0.7


@pytest.fixture(scope="module")
def weaving():
    tour = room_tour(48, camera=SMALL_CAMERA)
    heading = tour.times / 4 + 0.25 * np.sin(2.5 * tour.times)
    path = drive(np.random.default_rng(0), tour.times, np.full(48, 0.5), heading, shake=0.0)
    return replace(tour, world_from_body=path, odom_from_body=path)


@pytest.fixture(scope="module")
def true_shots(weaving):
    return list(weaving.shots())


def edited(shots, **changes):
    """Each change is a function of the frame and its number."""
    return [
        replace(shot.frame, **{name: change(shot.frame, n) for name, change in changes.items()})
        for n, shot in enumerate(shots)
    ]


def with_odometry(shots, distance=lambda _: 1.0, turn=1.0, **changes):
    mount = shots[0].frame.body_from_camera
    truth = np.stack([shot.world_from_camera for shot in shots]) @ np.linalg.inv(mount)
    bodies = [truth[0]]
    for number, step in enumerate(relative(truth[:-1], truth[1:])):
        angle = Rotation.from_matrix(step[:3, :3]).as_rotvec() * turn
        shift = step[:3, 3] * distance(number)
        bodies.append(bodies[-1] @ rigid(Rotation.from_rotvec(angle).as_matrix(), shift))
    return edited(shots, odom_from_camera=lambda _, n: bodies[n] @ mount, **changes)


def askew(shots, rotation_vector, start=0):
    error = rigid(Rotation.from_rotvec(rotation_vector).as_matrix(), (0, 0, 0))
    return edited(
        shots,
        odom_from_camera=lambda frame, n: (
            frame.odom_from_camera @ (error if n >= start else np.eye(4))
        ),
        body_from_camera=lambda frame, n: (
            frame.body_from_camera @ (error if n >= start else np.eye(4))
        ),
    )


def run(frames, **settings):
    pipeline = Pipeline(encoder="none", **settings)
    return [pipeline.process_frame(frame) for frame in frames]


def learnt(frames):
    """Without the dense work."""
    tracker, calibrator = Tracker(), Calibrator(frames[0], Settings())
    for frame in frames:
        calibrator.learn(tracker.track(*calibrator.prepare(frame)))
    return calibrator.prepare(frames[-1])


def kept_and_precision(estimates, depths):
    masks = np.stack([estimate.mask for estimate in estimates])
    errors = np.stack([estimate.depth for estimate in estimates]) / np.stack(depths) - 1
    return masks.mean(), (np.abs(errors[masks]) < 0.1).mean() if masks.any() else 1.0


def assert_promise_and_useful(estimates, shots, least_kept=0.2):
    kept, precision = kept_and_precision(estimates, [shot.depth for shot in shots])
    assert precision > 0.9 and kept > least_kept


def test_a_true_calibration_is_left_alone(true_shots):
    frame, corrections = learnt([shot.frame for shot in true_shots])
    assert np.abs(corrections.values).max() < 0.015 and frame.ignored is None


def test_the_turn_gain_is_learnt(true_shots):
    _, corrections = learnt(with_odometry(true_shots, turn=1.2))
    assert corrections.values[TURN] == pytest.approx(1 / 1.2 - 1, abs=0.02)


def test_the_focal_length_is_learnt(true_shots):
    stated = replace(SMALL_CAMERA, fx=SMALL_CAMERA.fx * 1.08, fy=SMALL_CAMERA.fy * 1.08)
    _, corrections = learnt(edited(true_shots, camera=lambda *_: stated))
    assert corrections.values[FOCAL] == pytest.approx(-np.log(1.08), abs=0.03)


def test_the_shutters_readout_is_learnt(weaving):
    rates = np.diff(np.unwrap(np.arctan2(*weaving.world_from_body[:, 1::-1, 0].T)), prepend=0) * 8
    up = weaving.body_from_camera[2, :3]
    shots = list(replace(weaving, sensor=Sensor(readout_time=0.05)).shots())[1:]
    _, corrections = learnt(edited(shots, twist=lambda _, n: np.append([0] * 3, up * rates[n + 1])))
    assert corrections.values[READOUT] == pytest.approx(0.05, abs=0.015)


def test_unstated_distortion_is_learnt_and_depth_stays_with_its_pixel(true_shots):
    stated = replace(SMALL_CAMERA, fx=SMALL_CAMERA.fx * 1.15, fy=SMALL_CAMERA.fy * 1.15)
    rays = stated.rays().permute(1, 2, 0).numpy()
    rays[..., :2] *= 1 + 0.25 * (rays[..., :2] ** 2).sum(axis=-1, keepdims=True)
    lookup = SMALL_CAMERA.project(rays).astype(np.float32)
    frames = edited(
        true_shots,
        camera=lambda *_: stated,
        image=lambda frame, _: cv2.remap(frame.image, lookup, None, cv2.INTER_LINEAR),
    )
    estimates = run(frames)
    assert estimates[-1].calibration.learnt.values[RADIAL] == pytest.approx(0.25, abs=0.04)
    assert "Calibrate again" in estimates[-1].calibration.notes()[0]
    depths = [cv2.remap(shot.depth, lookup, None, cv2.INTER_NEAREST) for shot in true_shots]
    kept, precision = kept_and_precision(estimates, depths)
    assert precision > 0.9 and kept > 0.2


def test_a_wrong_mount_is_learnt_and_the_floor_stays_level(true_shots):
    error = np.radians([3, -5, 2])
    estimates = run(askew(true_shots, error))
    assert_promise_and_useful(estimates, true_shots)
    findings = estimates[-1].calibration
    np.testing.assert_allclose(findings.learnt.values[MOUNT], -error, atol=0.01)
    # This floor is nearly bare, and seems tilted by 0.02 under a true mount too.
    np.testing.assert_allclose(findings.mount_correction, -error, atol=0.025)
    true_up = true_shots[-1].frame.body_from_camera[2, :3]
    np.testing.assert_allclose(estimates[-1].floor.up, true_up, atol=0.025)
    assert "not mounted as stated" in findings.notes()[0]


def test_a_bumped_camera_is_learnt_again():
    shots = list(room_tour(110, camera=SMALL_CAMERA).shots())
    _, corrections = learnt(askew(shots, (0, 0.1, 0), start=50))
    assert corrections.values[MOUNT][1] == pytest.approx(-0.1, abs=0.03)


@pytest.mark.parametrize("turns", [1, 2])
def test_a_camera_on_its_side_or_upside_down_gives_the_same_depth(true_shots, turns):
    frames = [shot.frame for shot in true_shots[:14]]
    upright, mounted = run(frames)[-1], run(turned(frame, turns) for frame in frames)[-1]
    assert upright.mask.mean() > 0.1
    assert (np.rot90(mounted.mask, -turns) == upright.mask).mean() > 0.99
    np.testing.assert_allclose(mounted.floor.up, mounted.body_from_camera[2, :3], atol=0.03)


@pytest.mark.parametrize("textured", [False, True])
def test_a_bumper_and_dirt_are_found(true_shots, textured):
    part = true_shots[0].frame.image[40:64] if textured else 40

    def covered(frame, _):
        image = frame.image.copy()
        image[120:] = part
        return cv2.circle(image, (90, 66), 7, (20, 15, 10), cv2.FILLED)

    ignored = learnt(edited(true_shots, image=covered))[0].ignored
    assert ignored[120:].mean() > 0.98 and ignored[62:70, 86:94].mean() > 0.9
    assert ignored[:50].mean() < 0.01 and ignored[80:112].mean() < 0.05


def test_what_is_ignored_is_filled_in_for_the_networks_and_not_for_the_user(true_shots):
    frame, bumper = true_shots[0].frame, np.zeros(SMALL_CAMERA.size[::-1], bool)
    bumper[-20:] = True
    image = np.where(bumper[..., None], 0, frame.image)
    estimate = Pipeline().process_frame(replace(frame, image=image, ignored=bumper))
    shown = estimate.window.image(-1)
    np.testing.assert_array_equal(estimate.frame.image, image)
    np.testing.assert_array_equal(shown[~bumper], image[~bumper])
    assert shown[-19].mean() == pytest.approx(image[-21].mean(), rel=0.1)
    assert np.isnan(estimate.depth[bumper]).all()


def test_a_bumper_is_found_in_a_steady_turn_that_moves_the_picture_along_its_edge(weaving):
    times = weaving.times[:16]
    path = drive(np.random.default_rng(0), times, np.full(16, 0.3), 0.6 * times, shake=0.0)
    shots = list(replace(weaving, times=times, world_from_body=path, odom_from_body=path).shots())
    for shot in shots:
        shot.frame.image[115:] = 120
    ignored = learnt([shot.frame for shot in shots])[0].ignored
    assert ignored[117:].mean() > 0.9 and ignored[:108].mean() < 0.02


def test_the_floor_is_measured_where_nothing_states_it(true_shots):
    estimates = run(edited(true_shots[:24], footprint_height=lambda *_: 0.0))
    assert estimates[0].floor is None and estimates[0].no_floor == NOT_MEASURED
    assert estimates[-1].floor.height == pytest.approx(HEIGHT, rel=0.05)


def test_a_hand_held_camera_has_no_floor_whatever_tf_says(weaving):
    path = carry(np.random.default_rng(0), weaving.times[:16], speed=0.5, turn_rate=0.4)
    held = replace(weaving, times=weaving.times[:16], world_from_body=path, odom_from_body=path)
    last = run(shot.frame for shot in held.shots())[-1]
    assert (last.floor, last.obstacles, last.no_floor) == (None, None, NOT_WHEELED)
    assert last.mask.any()


def test_a_height_that_the_user_set_corrects_the_wheels(true_shots):
    estimates = run(with_odometry(true_shots[:24], lambda _: 1.2), camera_height=HEIGHT)
    assert_promise_and_useful(estimates, true_shots[:24], least_kept=0.09)
    assert not estimates[-1].calibration.ground.warning


def test_the_floor_does_not_overrule_the_wheels_of_a_rocking_robot(weaving):
    times = weaving.times[:24]
    path, planar = (
        drive(np.random.default_rng(0), times, np.full(24, 0.5), times / 4, shake)
        for shake in (0.02, 0.0)
    )
    rocking = replace(weaving, times=times, world_from_body=path, odom_from_body=planar)
    last = run((shot.frame for shot in rocking.shots()), camera_height=1.25 * HEIGHT)[-1]
    assert not last.mask.any() and last.scale_stddev > 0.08


def test_a_height_in_another_unit_is_not_believed(true_shots):
    estimates = run([shot.frame for shot in true_shots[:12]], camera_height=HEIGHT / 0.3048)
    assert not any(estimate.mask.any() for estimate in estimates)
    assert "camera_height is 2.297" in estimates[-1].warning


@pytest.mark.parametrize(("wheels", "tf"), [(1.2, 1.0), (1.0, 1.2)])
def test_against_a_height_from_tf_neither_wins(true_shots, wheels, tf):
    shots = true_shots[:24]
    last = run(with_odometry(shots, lambda _: wheels, footprint_height=lambda *_: HEIGHT * tf))[-1]
    error = np.nanmedian(np.log(last.depth / shots[-1].depth))
    assert abs(error) < 1.5 * last.scale_stddev and not last.mask.any()
    assert error + last.scale_dispute < 0.05
    assert f"{HEIGHT * tf:.3f} m in TF" in last.warning and "camera_height" in last.warning


def test_a_height_that_was_only_measured_exposes_later_slip():
    shots = list(room_tour(100, camera=SMALL_CAMERA).shots())
    frames = with_odometry(
        shots, lambda n: 1 + 0.25 * np.clip(n / 40 - 1, 0, 1), footprint_height=lambda *_: 0.0
    )
    estimates = run(frames)
    assert kept_and_precision(estimates, [shot.depth for shot in shots])[1] > 0.9
    assert np.nanmedian(estimates[-1].depth / shots[-1].depth) == pytest.approx(1, abs=0.1)
    assert "measured it earlier" in estimates[-1].warning


@pytest.mark.parametrize("drift", [0.0, -0.15, 0.15])
def test_a_drift_from_the_first_metre_on_does_not_hide_in_the_measured_height(drift):
    witness, random = Witness(), np.random.default_rng(0)
    for error in np.linspace(0, drift, 80):
        witness.follow(restarted=False, window_stddev=0.01, keyframe=True)
        witness.observe(Sighting(error + random.normal(0, 0.02), 0.04, 0.02), 0.01, keyframe=True)
        scale = witness.scale(window_stddev=0.01, wheel_stddev=0.01)
        assert abs(error + scale.gain) < 2 * scale.gain_stddev
    assert abs(witness.reference) < 0.025 and abs(drift + scale.gain) < 0.05
    assert witness.is_disputed == bool(drift) and (drift or scale.gain_stddev < 0.03)


def test_a_height_measured_with_mistimed_poses_does_not_pass_for_drift():
    def drift(before, after, afresh):
        witness = Witness()
        for number, size in enumerate([*before, *after]):
            if afresh and number == len(before):
                witness.measure_afresh()
            witness.follow(restarted=False, window_stddev=0.01, keyframe=True)
            witness.observe(Sighting(size, 0.02), 0.01, keyframe=True)
        return witness.disagreement

    mistimed, right = [-0.07] * 20, [0.0] * 30
    assert drift(mistimed, right, False) > 0.05 and abs(drift(mistimed, right, True)) < 0.02
    assert drift(np.linspace(0, 0.2, 60), [0.2] * 10, True) > 0.15


def test_a_height_that_was_just_measured_does_not_confirm_the_window_that_measured_it():
    witness = Witness()
    for _ in range(4):
        witness.follow(restarted=False, window_stddev=0.06, keyframe=True)
        witness.observe(Sighting(0.0, 0.01), 0.06, keyframe=True)
    assert witness.scale(window_stddev=0.06, wheel_stddev=0.01).stddev > 0.05


@pytest.mark.parametrize(("bias", "clears_them"), [(0.01, True), (0.06, False)])
def test_only_a_sure_witness_clears_wheels_that_were_in_dispute(bias, clears_them):
    def stddev_after(errors):
        witness = Witness()
        witness.state(0.0, Trust.STATED)
        for error in errors:
            witness.follow(restarted=False, window_stddev=0.01, keyframe=True)
            witness.observe(Sighting(error, 0.01, bias), 0.01, keyframe=True)
        return witness.scale(window_stddev=0.01, wheel_stddev=0.01).gain_stddev

    assert stddev_after([0.0] * 80) < 0.02
    assert (stddev_after([0.2] * 40 + [0.0] * 40) < 0.03) == clears_them


def test_a_floor_that_has_grown_vague_does_not_unsay_a_dispute():
    witness = Witness()
    witness.state(0.0, Trust.STATED)
    for error, bias in [(0.15, 0.02)] * 20 + [(0.0, 0.06)] * 120:
        witness.follow(restarted=False, window_stddev=0.01, keyframe=True)
        witness.observe(Sighting(error, 0.01, bias), 0.01, keyframe=True)
    assert witness.scale(window_stddev=0.01, wheel_stddev=0.01).gain_stddev > 0.06


@pytest.mark.parametrize("trust", [Trust.STATED, Trust.TRUSTED])
def test_long_wheels_are_in_the_stddev_though_a_weak_witness_shows_only_part(trust):
    def scale_at(error):
        witness = Witness()
        witness.state(0.0, trust)
        for _ in range(10):
            witness.follow(restarted=False, window_stddev=0.02, keyframe=True)
            witness.observe(Sighting(error, 0.04, 0.07), 0.02, keyframe=True)
        return witness.scale(window_stddev=0.02, wheel_stddev=0.01)

    long_wheels, scale = 0.13, scale_at(0.08)
    assert long_wheels + scale.gain < 2.5 * scale.gain_stddev
    assert scale_at(0.02).gain_stddev < 0.02


def test_one_vague_sighting_hardly_moves_a_stated_height():
    witness = Witness()
    witness.state(0.0, Trust.STATED)
    witness.follow(restarted=False, window_stddev=0.2, keyframe=True)
    witness.observe(Sighting(-0.3, 0.1), 0.2, keyframe=True)
    assert abs(witness.expected_size(wheel_stddev=0.01)) < 0.02


def test_a_lidar_corrects_the_wheels(weaving, true_shots):
    shots = true_shots
    assembler = FrameAssembler(Settings(working_pixels=192 * 144, use_scan=True), "/image")
    body_from_lidar = rigid(np.eye(3), (0.1, 0, 0.4))
    mount = mount_message(BUILDER, replace(weaving, on_wheels=False))
    mount.transforms += BUILDER.transform(0, "base_link", "laser", body_from_lidar).transforms
    assembler.add(Input.STATIC_TRANSFORMS, mount)
    frames = []
    for shot, frame in zip(shots, with_odometry(shots, lambda _: 0.8), strict=True):
        points = (SMALL_CAMERA.rays().numpy() * shot.depth).reshape(3, -1).T
        lidar_from_camera = relative(body_from_lidar, weaving.body_from_camera)
        x, y, z = (points @ lidar_from_camera[:3, :3].T + lidar_from_camera[:3, 3]).T
        ranges, level = np.full(200, np.inf, np.float32), np.abs(z) < 0.02
        beams = np.rint(np.arctan2(y, x)[level] * 100 + 100).astype(int)
        np.minimum.at(ranges, beams, np.hypot(x, y)[level])
        scan = BUILDER.make(
            "sensor_msgs/msg/LaserScan",
            header=BUILDER.header(frame.stamp, "laser"),
            angle_min=-1.0,
            angle_increment=0.01,
            range_max=12.0,
            ranges=ranges,
        )
        assembler.add(Input.SCAN, scan)
        sent = robot_messages(BUILDER, replace(shot, frame=frame))
        for kind in (Input.ODOMETRY, Input.CAMERA_INFO, Input.IMAGE):
            assembler.add(kind, sent[f"/{kind.value}"])
        frames += assembler.take()
    estimates = run(frames)
    assert_promise_and_useful(estimates, shots, least_kept=0.05)
    for estimate, shot in zip(estimates[12:], shots[12:], strict=True):
        assert np.nanmedian(estimate.depth / shot.depth) == pytest.approx(1, abs=0.07)
    assert not any(each.mask.any() for each in estimates[:8])  # the wheels alone are not believed
    assert estimates[-1].calibration.ground.wheels_per_lidar[0] == pytest.approx(0.8, abs=0.05)


def test_slow_odometry_says_how_much_it_cuts_corners():
    assembler = FrameAssembler(Settings(camera_mount=(0, 0, 0, 0, 0, 0, 1)), "/image")
    for second in np.arange(0, 4, 0.5):
        pose = rigid(np.eye(3), (0.2 * second**2, 0, 0))
        assembler.add(Input.ODOMETRY, BUILDER.odometry(round(second * 1e9), "odom", "base", pose))
    stddev = assembler.locator.interpolation_stddev
    assert stddev("camera", 3_250_000_000) == pytest.approx(0.4 * 0.25**2 / 2)
    assert stddev("camera", 3_500_000_000) == 0


def test_check_saves_corrections_that_the_next_run_starts_from(short_bag, tmp_path, capsys):
    saved = tmp_path / "robot.yaml"
    assert vmde("check", short_bag, *SMALL, "-p", "turn_gain:=1.1", "--save", saved) == 0
    assert "stated 0.700 by TF" in capsys.readouterr().out
    values = yaml.safe_load(saved.read_text())["/**"]["ros__parameters"]
    settings = Settings().updated(values)
    assert settings.working_pixels == 192 * 144 and 0.97 < settings.turn_gain < 1.1
    frame = next(room_tour(2, camera=SMALL_CAMERA).shots()).frame
    _, corrections = Calibrator(frame, settings).prepare(frame)
    assert corrections.values[TURN] == pytest.approx(settings.turn_gain - 1)
    assert vmde("check", short_bag, *SMALL, "--save", saved) == 1


def test_check_does_not_call_a_bag_usable_on_which_nothing_is_kept(short_bag, capsys):
    assert vmde("check", short_bag, *SMALL, "-p", "tolerance:=0.01") == 1
    assert "tolerance and confidence" in capsys.readouterr().err
