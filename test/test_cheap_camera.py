"""Pictures as a cheap camera takes them: noisy, dim, and dark in the corners."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from vmde_ros import Camera, Pipeline
from vmde_ros.calibration.calibrator import Calibrator
from vmde_ros.depth.change import appearance, change_between, changed_patches
from vmde_ros.geometry.stripes import Stripes
from vmde_ros.geometry.vignetting import squared_radius
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Sensor, develop
from vmde_ros.tracking.tracker import Tracker


def as_bytes(image):
    return image.round().clip(0, 255).astype(np.uint8)


def last_window(frames):
    calibrator, tracker = Calibrator(frames[0], Settings()), Tracker()
    for frame in frames:
        calibrator.learn(window := tracker.track(*calibrator.prepare(frame)))
    return window


def test_noise_on_a_bare_wall_before_the_start_does_not_unsettle_the_scale(shots):
    random, first = np.random.default_rng(0), shots[0].frame
    standing = [replace(first, stamp=first.stamp - n * 10**8) for n in range(20, 0, -1)]
    frames = []
    for frame in [*standing, *(shot.frame for shot in shots)]:
        image = frame.image.astype(float)
        image[: len(image) // 2] = 120
        noisy = image + random.normal(0, 5, (*image.shape[:2], 1))
        frames.append(replace(frame, image=as_bytes(noisy)))
    assert len(last_window(frames[: len(standing)]).views) <= 3
    assert last_window(frames).scale_stddev(0, -1) < 0.05


def test_noise_in_the_dark_is_no_change_but_a_dark_thing_is(each_build):
    before, now = np.random.default_rng(0).normal(15, 2, (2, 1, 60, 80, 3))
    now[:, 20:40, 30:50] += 15
    seen = (appearance(torch.from_numpy(as_bytes(each))) for each in (before, now))
    change = change_between(*seen, torch.ones(1, 1, 60, 80, dtype=torch.bool))
    suspect = changed_patches(change)[0][0, 0].numpy()
    assert suspect[20:40, 30:50].all() and suspect[:, :25].mean() < 0.02


@pytest.mark.parametrize("falloff", [0.0, 0.7])
def test_dark_corners_are_learnt_and_evened_out(shots, falloff):
    size = shots[0].frame.camera.size
    radii = squared_radius(np.mgrid[: size[0], : size[1]].T, size)
    light = np.exp(-falloff * radii)[..., None]
    window = last_window([replace(s.frame, image=as_bytes(s.frame.image * light)) for s in shots])
    ratio = window.image(-1).sum(axis=2) / shots[-1].frame.image.sum(axis=2).clip(min=1)
    corners, middle = np.median(ratio[radii > 0.7]), np.median(ratio[radii < 0.1])
    assert corners / middle == pytest.approx(1, abs=0.12)


def test_a_simulated_sensors_stripes_stay_and_its_blotches_do_not():
    random, grey = np.random.default_rng(0), np.ones((120, 160, 3), np.float32)

    def correlation(**faults):
        sensor = Sensor(noise=0, white=100, **faults)
        pictures = [develop(grey, np.zeros(2), sensor, random).ravel() for _ in range(2)]
        assert np.mean(pictures) == pytest.approx(100, abs=2) and np.std(pictures) > 2
        return np.corrcoef(pictures)[0, 1]

    assert correlation(stripes=3) > 0.9 and abs(correlation(blotches=4)) < 0.1


def test_a_sensors_stripes_are_removed(shots):
    lens, clean = shots[0].frame.camera, [shot.frame.image.clip(20, 230) for shot in shots]
    offsets = np.random.default_rng(0).normal(0, 3, (lens.width, 1))
    camera = Camera(*lens.size, lens.fx, lens.fy, lens.cx, lens.cy)
    pipeline = Pipeline(camera, encoder="none", working_pixels=lens.width * lens.height)
    for number, (image, shot) in enumerate(zip(clean, shots, strict=True)):
        last = pipeline.process(as_bytes(image + offsets), number / 8, shot.frame.odom_from_camera)
    assert np.std(last.frame.image.astype(float) - clean[-1]) < 0.5 * offsets.std()


def test_upright_edges_in_the_scene_are_not_stripes(shots):
    stripes, image = Stripes(), shots[0].frame.image.copy()
    image[:, 40:44] = image[:, 100:130] = 30
    image[: len(image) * 2 // 3, ::3] = 200  # a fence, with floor before it
    for _ in range(30):
        np.testing.assert_array_equal(stripes.removed(image), image)
