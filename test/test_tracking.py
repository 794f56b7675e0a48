from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vmde_ros import kernels
from vmde_ros.geometry.corrections import COUNT, LENS, Corrections
from vmde_ros.geometry.pose import relative, rigid
from vmde_ros.tracking import patches, plain
from vmde_ros.tracking.bundle import Adjustment, adjust, perturbation
from vmde_ros.tracking.corner_terms import CornerTerms
from vmde_ros.tracking.corners import detect_corners, follow_corners, tracking_picture
from vmde_ros.tracking.drift import lasting_error, recent_bias
from vmde_ros.tracking.step_terms import (
    OdometryNoise,
    OdometrySteps,
    measured_noise,
    step_equations,
    step_weights,
)
from vmde_ros.tracking.tracker import Tracker
from vmde_ros.tracking.tracks import Tracks
from vmde_ros.tracking.window import Corners


def follow(shots, odometry):
    tracker = Tracker()
    for shot in shots:
        pose = odometry(shot.world_from_camera.copy())
        window = tracker.track(replace(shot.frame, odom_from_camera=pose))
    return window


def depth_ratio(window, shot):
    landmarks = window.landmarks(-1).within(0.1)
    assert len(landmarks.pixels) > 20
    column, row = np.rint(landmarks.pixels).astype(int).T
    return np.median(1 / landmarks.inverse_depth / shot.depth[row, column])


def test_rotation_noise_is_removed(shots):
    random = np.random.default_rng(0)

    def noisy(pose):
        return pose @ rigid(Rotation.from_rotvec(random.normal(0, 0.01, 3)).as_matrix(), [0, 0, 0])

    window = follow(shots, noisy)
    earlier = [shot.frame.stamp for shot in shots].index(window.frames[-3].stamp)
    truth = relative(shots[earlier].world_from_camera, shots[-1].world_from_camera)
    error = relative(truth, relative(*window.world_from_views[[-3, -1]]))
    assert Rotation.from_matrix(error[:3, :3]).magnitude() < 0.002 * (len(shots) - 1 - earlier)
    assert depth_ratio(window, shots[-1]) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("scale", [1.0, 1.3])
def test_the_scale_is_the_odometrys(shots, scale):
    window = follow(shots, lambda pose: rigid(pose[:3, :3], scale * pose[:3, 3]))
    assert depth_ratio(window, shots[-1]) == pytest.approx(scale, rel=0.05)


def test_a_pattern_that_seems_to_run_backward_does_not_bend_the_poses():
    """As a wheel does in a film. It fills the left of the view."""
    rays = np.random.default_rng(0).uniform(-0.7, 0.7, (2, 400))
    on_pattern = rays[0] < -0.3
    inverse_depth = np.where(on_pattern, -0.008, 0.02 + 0.1 * np.abs(rays[1]))
    poses = np.stack([rigid(np.eye(3), (0, 0, travel)) for travel in np.arange(5) / 2])
    tracks = Tracks.unseen(np.arange(400), 5, poses[0], 0.05)
    tracks.seen[:], tracks.point[:] = True, [*rays, inverse_depth.clip(min=0)]
    tracks.measured[:] = rays / (1 - poses[:, 2, 3, None, None] * inverse_depth)
    odometry = OdometrySteps(relative(poses[:-1], poses[1:]), np.eye(3), planar=False)
    adjustment = adjust(Adjustment(poses), odometry, tracks, 250.0, 8)
    np.testing.assert_allclose(adjustment.world_from_views, poses, atol=2e-4)
    assert (tracks.point[2, on_pattern] == 0).all()
    assert adjustment.corner_error[-1, on_pattern].min() > 1


def test_one_step_that_jumped_does_not_resize_the_scene():
    random = np.random.default_rng(0)
    rays, inverse_depth = random.uniform(-0.7, 0.7, (2, 200)), random.uniform(0.2, 0.6, 200)
    poses = np.stack([rigid(np.eye(3), (0, 0, travel)) for travel in np.arange(8) / 10])
    tracks = Tracks.unseen(np.arange(200), 8, poses[0], 0.4)
    tracks.seen[:], tracks.point[:] = True, [*rays, inverse_depth]
    tracks.measured[:] = rays / (1 - poses[:, 2, 3, None, None] * inverse_depth)
    steps = relative(poses[:-1], poses[1:])
    steps[3, 2, 3] += 0.1
    adjustment = adjust(Adjustment(poses), OdometrySteps(steps, np.eye(3), False), tracks, 250.0, 8)
    assert adjustment.world_from_views[-1, 2, 3] == pytest.approx(0.7, rel=0.03)
    assert lasting_error(adjustment.noise, 0.0) > 0.025  # it still widens σ


def test_a_sideways_error_is_remembered_for_a_few_keyframes():
    noise, bias, errors = OdometryNoise(translation=0.02), 0.08, []
    for _ in range(12):
        bias = recent_bias(bias, noise)
        errors.append(lasting_error(noise, bias))
    assert errors[0] > 0.05 and errors[-1] < 0.01


@pytest.mark.parametrize("bias", [0.0, 0.2])
def test_the_mean_of_independent_errors_does_not_pass_for_a_bias(bias):
    steps, noise = OdometrySteps(np.tile(np.eye(4), (4, 1, 1)), np.eye(3), False), OdometryNoise()
    errors = np.random.default_rng(0).normal((bias, 0, 0, 0, 0, 0), 0.1, (200, 4, 6))
    residuals = errors / noise.by_component(steps)
    found = [measured_noise(noise, steps, each, np.ones(24)).bias for each in residuals]
    assert np.median(found) == pytest.approx(bias, abs=0.02)


def test_poor_odometry_widens_sigma(shots):
    random = np.random.default_rng(0)
    exact = follow(shots, lambda pose: pose)
    poor = follow(shots, lambda pose: rigid(pose[:3, :3], random.normal(pose[:3, 3], 0.025)))
    assert poor.scale_stddev(0, -1) > 2 * exact.scale_stddev(0, -1)


@pytest.fixture(scope="module")
def window(shots):
    return follow(shots, lambda pose: pose)


def test_a_window_stays_as_it_was_returned(shots):
    tracker = Tracker()
    first = [tracker.track(shot.frame) for shot in shots[:6]][-1]
    before = first.landmarks(-1).inverse_depth
    for shot in shots[6:9]:
        tracker.track(shot.frame)
    np.testing.assert_array_equal(first.landmarks(-1).inverse_depth, before)


def test_the_corners_normal_equations_agree_with_finite_differences(each_build, window):
    usable = window.tracks.point[2] > 0.05
    tracks = window.tracks.select(usable & (usable.cumsum() % 6 == 0))
    offsets = np.random.default_rng(0).normal(0, 0.002, (len(window.views), 6))
    poses, focal = window.world_from_views @ perturbation(offsets), window.camera.fx
    hessian, gradient = CornerTerms(tracks, focal).linearise(poses, 1.0, 2.0)
    plain_hessian, plain_gradient = plain.normal_equations(tracks, poses, focal, 2.0)
    np.testing.assert_allclose(hessian[:-1, :-1], plain_hessian, atol=1e-4 * plain_hessian.max())
    np.testing.assert_allclose(gradient[:-1], plain_gradient, atol=1e-3 * plain_gradient.max())


def test_the_steps_jacobian_agrees_with_finite_differences(each_build, window):
    odometry, poses = OdometrySteps.between(window.frames, Corrections()), window.world_from_views
    weights = step_weights(odometry, OdometryNoise())

    def residuals(change):
        return plain.step_residuals(poses @ perturbation(change.reshape(-1, 6)), odometry, weights)

    expected = plain.finite_differences(residuals, 6 * len(poses))
    residual, jacobian = step_equations(poses, odometry, weights)
    np.testing.assert_allclose(residual, residuals(np.zeros(6 * len(poses))), atol=1e-5)
    np.testing.assert_allclose(jacobian, expected, atol=0.005 * expected.max())


def test_the_lens_jacobian_agrees_with_finite_differences():
    stated, skew = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 3, 2, 20))
    lens = Corrections(np.array([0.05, 0.02, -0.03, 0.2, 0.02, 0, 0, 0, 0]))
    expected = plain.finite_differences(
        lambda change: Corrections(lens.values + change).true_rays(stated, skew), COUNT
    )
    found = lens.by_lens(lens.true_rays(stated, skew), skew)
    np.testing.assert_allclose(-np.moveaxis(found, 1, -1), expected[..., LENS], atol=1e-5)


def foreshortened(picture, amount):
    warp = np.array([[1 + amount, amount / 2, -100 * amount], [0, 1, 0.3]])
    return cv2.warpAffine(picture, warp, picture.shape[::-1], borderMode=cv2.BORDER_REFLECT), warp


def test_the_alignment_of_patches_agrees_with_its_plain_version(each_build, shots):
    first = tracking_picture(shots[0].frame.image)
    corners, (second, warp) = (
        detect_corners(first, np.empty((0, 2)))[:40],
        foreshortened(first, 0.1),
    )
    looks, picture = patches.looks_at(patches.smoothed(first), corners), patches.smoothed(second)
    start = np.dstack([np.tile(np.eye(2), (40, 1, 1)), corners @ warp[:, :2].T + warp[:, 2] + 0.3])
    warps, correlation = start.copy(), np.empty(40)
    kernels.compiled.align_patches(picture, looks, patches.STIFFNESS, warps, correlation)
    for number, look in enumerate(looks):
        expected = patches.plain_alignment(picture, look, start[number])
        np.testing.assert_allclose(warps[number], expected[0], atol=2e-3)
        assert correlation[number] == pytest.approx(expected[1], abs=1e-3)


def test_corners_slide_less_when_they_are_held_to_their_first_look(shots):
    first = tracking_picture(shots[0].frame.image)
    start = detect_corners(first, np.empty((0, 2)))
    start = start[(np.abs(start - (96, 72)) < 45).all(axis=1)]

    def slid(held):
        ids, before, pixels = np.arange(len(start)), first, start
        for amount in np.linspace(0.03, 0.36, 12):
            after, warp = foreshortened(first, amount)
            found = Corners(ids, follow_corners(before, after, pixels, pixels)[0])
            found = held.refined(before, after, Corners(ids, pixels), found) if held else found
            before, pixels = after, found.pixels
        return np.median(np.linalg.norm(pixels - start @ warp[:, :2].T - warp[:, 2], axis=1))

    assert slid(patches.Patches()) < 0.5 * slid(None)
