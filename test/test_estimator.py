"""The bundled model, memory and fusion, in the simulator."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import SMALL_CAMERA

from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.fusion import fuse, fuse_scaled
from vmde_ros.evaluation.metrics import Samples, Scorer
from vmde_ros.evaluation.truth import depth_image_points
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import rigid
from vmde_ros.networks.multi_view import BUNDLED
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.paths import OdometryFaults, carry, drive, measure_odometry, poses_from
from vmde_ros.simulation.scenarios import random_episode
from vmde_ros.simulation.scene import Lighting, Material, Shape, Solid
from vmde_ros.simulation.tour import room_tour


def run(shots, **settings):
    pipeline = Pipeline(settings=Settings(**settings))
    return [pipeline.process_frame(shot.frame) for shot in shots]


def score(estimates, shots, tolerance=0.1):
    scorer = Scorer(tolerance)
    for estimate, shot in zip(estimates, shots, strict=True):
        scorer.add(
            Samples.at(estimate, depth_image_points(shot.depth, Lens(shot.frame.camera))[::5])
        )
    return scorer.measures()


def then_in_place(episode, yaws, about_camera=True, **changes):
    """The shots of a robot that drives ten frames, and then turns about its camera or its axle."""
    turns = poses_from(np.zeros((len(yaws), 3)), np.outer(yaws, [0, 0, 1]))
    lever = rigid(np.eye(3), episode.body_from_camera[:3, 3] * about_camera)
    turns = lever @ turns @ np.linalg.inv(lever)
    paths = {
        name: np.concatenate([getattr(episode, name)[:10], getattr(episode, name)[9] @ turns])
        for name in ("world_from_body", "odom_from_body")
    }
    return list(replace(episode, times=np.arange(10 + len(yaws)) / 8, **paths, **changes).shots())


@pytest.fixture(scope="module")
def unseen_episodes():
    return [list(random_episode(seed, 9).shots()) for seed in range(100, 112)]


@pytest.mark.parametrize(
    ("tolerance", "confidence", "least_kept"),
    [(0.1, 0.9, 0.08), (0.07, 0.9, 0.00005), (0.2, 0.99, 0.03)],
)
def test_the_bundled_model_keeps_its_promise(unseen_episodes, tolerance, confidence, least_kept):
    estimates = [
        each
        for shots in unseen_episodes
        for each in run(shots, tolerance=tolerance, confidence=confidence)[4:]
    ]
    measures = score(
        estimates, [shot for shots in unseen_episodes for shot in shots[4:]], tolerance
    )
    assert measures["precision"] >= confidence
    assert measures["kept"] >= least_kept
    assert 0.9 <= measures["band95"] <= 0.99


def test_the_bundled_model_is_small():
    assert BUNDLED.stat().st_size < 5e6


def test_the_same_defaults_serve_any_scale(shots):
    def enlarged(shot):
        pose = shot.frame.odom_from_camera
        mount = shot.frame.body_from_camera
        frame = replace(
            shot.frame,
            odom_from_camera=rigid(pose[:3, :3], 20 * pose[:3, 3]),
            body_from_camera=rigid(mount[:3, :3], 20 * mount[:3, 3]),
            footprint_height=20 * shot.frame.footprint_height,
        )
        return replace(shot, frame=frame)

    room, hall = run(shots)[-1], run(map(enlarged, shots))[-1]
    assert np.nanmedian(hall.depth / room.depth) == pytest.approx(20, rel=0.02)


def test_with_no_motion_yet_the_mask_is_empty_and_says_why(episode):
    still = {
        name: getattr(episode, name)[[0] * 16] for name in ("world_from_body", "odom_from_body")
    }
    for estimate in run(replace(episode, **still).shots()):
        assert not estimate.mask.any() and np.isnan(estimate.depth).all()
        assert "No parallax yet" in estimate.warning


@pytest.mark.parametrize(
    "yaws", [np.zeros(12), np.linspace(0.02, 0.24, 12)], ids=["stops", "turns"]
)
def test_what_was_known_stays_known(episode, yaws):
    shots = then_in_place(episode, yaws)
    estimates = run(shots)
    assert estimates[-1].sources == ("memory",)
    assert estimates[-1].mask.mean() > 0.4 * estimates[9].mask.mean() > 0.1
    assert score(estimates[10:], shots[10:])["precision"] > 0.9


@pytest.mark.parametrize("misjudged", [0.9, 1.0, 1.1])
def test_turning_about_the_axle_invents_no_depth(episode, misjudged):
    """The camera swings sideways, and a wrong angle then looks just like another depth."""
    yaws = np.linspace(0.05, 1.0, 20)
    shots = then_in_place(episode, yaws, about_camera=False)
    believed = then_in_place(episode, misjudged * yaws, about_camera=False)
    shots = [
        replace(shot, frame=replace(shot.frame, odom_from_camera=other.frame.odom_from_camera))
        for shot, other in zip(shots, believed, strict=True)
    ]
    estimates = run(shots)
    assert estimates[13].mask.mean() > 0.05
    assert score(estimates[10:], shots[10:])["precision"] > 0.9


def test_a_camera_that_mostly_turns_gets_a_wide_sigma():
    estimates, scored = [], []
    for seed in range(3):
        episode, random = random_episode(seed, 16, "hand-held"), np.random.default_rng(seed)
        path = carry(random, episode.times, 0.04, 0.6)
        path[:, :3, 3] += episode.world_from_body[8, :3, 3] - path[8, :3, 3]
        odometry = measure_odometry(random, episode.times, path, OdometryFaults(turn_error=0.05))
        scene = replace(episode.scene, lighting=Lighting())
        shots = list(
            replace(episode, scene=scene, world_from_body=path, odom_from_body=odometry).shots()
        )
        estimates, scored = estimates + run(shots)[4:], scored + shots[4:]
    measures = score(estimates, scored)
    assert measures["coverage"] > 0.3 and measures["band95"] > 0.85 and measures["kept"] < 0.002


def test_a_slow_robot_with_a_fast_camera():
    tour = room_tour(2, camera=SMALL_CAMERA)
    random, times = np.random.default_rng(0), np.arange(90) / 60
    path = drive(random, times, np.full(90, 0.5), times / 4, shake=0.001)
    odometry = measure_odometry(
        random, times, path, OdometryFaults(rotation_jitter=1e-4, planar=True)
    )
    shots = list(replace(tour, times=times, world_from_body=path, odom_from_body=odometry).shots())
    measures = score(run(shots)[60:], shots[60:])
    assert measures["precision"] > 0.9 and measures["kept"] > 0.15


def test_sigma_grows_while_the_robot_waits(episode):
    estimates = run(then_in_place(episode, np.zeros(24)))
    early, late = (
        np.nanmedian(each.stddev / each.depth) for each in (estimates[11], estimates[-1])
    )
    assert late > early


@pytest.mark.parametrize("contrast", [0.0, 0.8])
def test_someone_stepping_in_leaves_the_mask_in_that_frame(episode, contrast):
    place = (episode.world_from_body[9] @ (1.3, 0, 0.8, 1))[:3]
    clothes = Material((0.3, 0.3, 0.4), texture=0, repeat=0.5, contrast=contrast)
    person = Shape(Solid.CYLINDER, place, np.array([0.4, 0.4, 1.6]), np.eye(3), clothes)
    crowded = replace(episode.scene, shapes=[*episode.scene.shapes, person])
    shots = (
        then_in_place(episode, np.zeros(6))[:13]
        + then_in_place(episode, np.zeros(6), scene=crowded)[13:]
    )
    estimates, body = run(shots), shots[13].shape_index == len(episode.scene.shapes)
    assert estimates[12].mask[body].mean() > 0.2
    for estimate in estimates[13:]:
        assert estimate.mask[body].mean() < 0.005
        assert estimate.mask[~body].mean() > 0.1


def test_a_trained_model_gives_depth_before_any_motion_and_is_fused_after(model, shots):
    estimates = run(shots, model=str(model))
    assert estimates[0].sources == ("single_image",) and np.isfinite(estimates[0].depth).all()
    assert estimates[-1].sources == ("parallax", "memory", "single_image")
    assert score(estimates[5:], shots[5:])["precision"] > 0.9


def belief(log_depth, stddev):
    return Belief(torch.full((1, 1, 8, 8), log_depth), torch.full((1, 1, 8, 8), stddev))


def test_repeated_evidence_adds_no_confidence_and_disagreement_removes_some():
    known = belief(1.0, 0.05)
    torch.testing.assert_close(fuse(known, known), known)
    torch.testing.assert_close(fuse(known, belief(3.0, UNKNOWN)), known, atol=1e-4, rtol=0)
    assert fuse(known, belief(1.4, 0.05)).stddev.min() > 0.19


def test_a_network_corrects_the_scale_only_where_it_knows_the_place():
    motion, learned = belief(1.3, 0.02), belief(1.0, 0.5)
    assert (
        fuse_scaled(motion, torch.tensor(0.25), learned, torch.tensor(0.04))[0].log_depth.max()
        < 1.02
    )
    assert (
        fuse_scaled(motion, torch.tensor(0.03), learned, torch.tensor(0.5))[0].log_depth.min()
        > 1.29
    )
