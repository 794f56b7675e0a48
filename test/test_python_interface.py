import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import SMALL_CAMERA
from test_package import imported_by

from vmde_ros import Camera, Pipeline, VmdeError

PIXELS = SMALL_CAMERA.width * SMALL_CAMERA.height
CAMERA = Camera(*SMALL_CAMERA.size, *SMALL_CAMERA.intrinsics)


def test_the_documented_example_runs():
    page = (Path(__file__).parents[1] / "docs/python.md").read_text()
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    mask, ratio = names["estimate"].mask, names["estimate"].depth / names["shot"].depth
    assert mask.mean() > 0.1 and (np.abs(ratio[mask] - 1) < 0.1).mean() > 0.9


def test_it_imports_no_ros():
    assert not {"rclpy", "rosbags"} & imported_by("vmde_ros.pipeline")


def test_a_caller_may_reuse_its_buffers(shots):
    fresh, reusing = (Pipeline(CAMERA, working_pixels=PIXELS) for _ in range(2))
    image, pose = np.empty_like(shots[0].frame.image), np.empty((4, 4))
    for frame in (shot.frame for shot in shots[:7]):
        image[:], pose[:] = frame.image, frame.odom_from_camera
        expected = fresh.process(frame.image, frame.stamp / 1e9, frame.odom_from_camera)
        estimate = reusing.process(image, frame.stamp / 1e9, pose)
    assert estimate.mask.mean() > 0.1
    np.testing.assert_array_equal(estimate.depth, expected.depth)


def test_a_distorted_picture_of_an_odd_size_gives_true_depth(shots):
    lens = Camera(301, 211, 260.0, 260.0, 150.0, 105.0, distortion=(-0.2, 0.03, 0, 0, 0))
    pixels = np.stack(np.meshgrid(np.arange(301.0), np.arange(211.0)), axis=-1).reshape(-1, 2)
    lookup = SMALL_CAMERA.project(lens.lens.rays(pixels)).reshape(211, 301, 2).astype(np.float32)
    pipeline = Pipeline(lens, working_pixels=PIXELS)
    for shot in shots[:10]:
        image = cv2.remap(shot.frame.image, lookup, None, cv2.INTER_LINEAR)
        estimate = pipeline.process(image, shot.frame.stamp / 1e9, shot.frame.odom_from_camera)
    rays = estimate.frame.camera.rays().permute(1, 2, 0).numpy()[estimate.mask]
    column, row = np.rint(SMALL_CAMERA.project(rays)).astype(int).T
    error = estimate.depth[estimate.mask] / shot.depth[row, column] - 1
    assert estimate.mask.mean() > 0.1 and (np.abs(error) < 0.1).mean() > 0.9


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((640.5, 480, 500, 500, 320, 240), "whole numbers"),
        ((640, 480, 3.6, 3.6, 320, 240), "in pixels"),
        ((320, 240, 500, 500, 640, 360), "another resolution"),
        ((640, 480, "500", 500, 320, 240), "finite numbers"),
        ((640, 480, 500, 500, 320, 240, (0.1, 0.0)), "distortion has 2"),
    ],
)
def test_a_wrong_camera_is_named(arguments, named):
    with pytest.raises(VmdeError, match=named):
        Camera(*arguments)


def test_wrong_arguments_are_named(shots):
    with pytest.raises(VmdeError, match="Did you mean threads"):
        Pipeline(CAMERA, thread=1)
    pipeline, image = Pipeline(CAMERA, working_pixels=PIXELS), shots[0].frame.image
    pose = shots[0].frame.odom_from_camera
    pipeline.process(image[..., 0], 0, pose)
    for arguments, named in [
        ((image / 255, 1.0, pose), "uint8"),
        ((image[::2], 1.0, pose), "shape"),
        ((image, 1.7e18, pose), "seconds"),
        ((image, float("nan"), pose), "seconds"),
        ((image, 0.0, pose), "Two pictures"),
        ((image, 1.0, pose.T), "last row"),
        ((image, 1.0, pose[:3]), "4x4"),
    ]:
        with pytest.raises(VmdeError, match=named):
            pipeline.process(*arguments)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tolerance": 0.01}, "tolerance and confidence"),
        ({"max_range": 0.2}, "max_range"),
        ({"odometry_scale_error": 0.1}, "scale is uncertain"),
    ],
)
def test_an_empty_mask_names_its_cause(shots, settings, cause):
    pipeline = Pipeline(**settings)
    estimate = [pipeline.process_frame(shot.frame) for shot in shots[:8]][-1]
    assert not estimate.mask.any() and cause in estimate.warning


def test_so_does_one_that_a_long_standstill_empties(shots):
    pipeline = Pipeline(CAMERA, working_pixels=PIXELS)
    for frame in (shot.frame for shot in shots[:8]):
        estimate = pipeline.process(frame.image, frame.stamp / 1e9, frame.odom_from_camera)
    assert not estimate.warning
    for waited in np.arange(2.5, 150, 2.5):
        seconds = frame.stamp / 1e9 + waited
        estimate = pipeline.process(frame.image, seconds, frame.odom_from_camera)
    assert not estimate.mask.any() and "has stood" in estimate.warning


def test_overlapping_the_frames_changes_no_result(shots):
    frames = [shot.frame for shot in shots[:10]]
    one_by_one = map(Pipeline().process_frame, frames)
    for expected, estimate in zip(one_by_one, Pipeline().process_frames(frames), strict=True):
        np.testing.assert_array_equal(estimate.stddev, expected.stddev)
        np.testing.assert_array_equal(estimate.obstacles.free, expected.obstacles.free)
    assert estimate.mask.any()
