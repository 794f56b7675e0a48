"""The floor's height, from exact depth with one thing wrong."""

import numpy as np
import pytest
import torch

from vmde_ros.calibration.floor_fit import fit_floor
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.measurement import Measurement
from vmde_ros.depth.view_selection import Sweep
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.tracking.window import Landmarks

CAMERA = Pinhole(160, 120, 120.0, 120.0, 79.5, 59.5)
UP = np.array([0, -1.0, 0])


def fitted_height(plane, looks_like_floor, corners_plane=1.0, corners=0):
    """The planes are that many metres below the camera."""
    descent = CAMERA.resized(80, 60).rays()[None, 1:2]
    depth = plane / descent.clamp(min=0.05)
    pixels = np.random.default_rng(0).uniform((0, 90), (160, 120), (corners, 2))
    inverse_depth = CAMERA.unproject(pixels)[:, 1] / corners_plane
    measurement = Measurement(
        Belief(depth.log(), torch.full_like(depth, 0.04)),
        0.01,
        Sweep([0], 1.0, 0.01, Landmarks(pixels, inverse_depth, 0.02 * inverse_depth)),
        torch.full_like(depth, looks_like_floor),
    )
    fit = fit_floor(measurement, CAMERA, UP, 0.01)
    return fit and np.exp(fit.log_height)


def test_a_worktop_is_not_taken_for_the_floor():
    assert fitted_height(0.4, looks_like_floor=0.0) is None
    assert fitted_height(0.4, looks_like_floor=np.nan) == pytest.approx(0.4, rel=0.01)


def test_corners_on_the_floor_overrule_the_depth_between_them():
    guessed, one, many = (fitted_height(0.9, 1.0, corners=count) for count in (0, 1, 30))
    assert guessed == pytest.approx(0.9, rel=0.01) and guessed < one < 0.95
    assert many == pytest.approx(1, rel=0.025)


def test_reflections_do_not_move_the_floor():
    assert fitted_height(1.0, 1.0, corners_plane=1.8, corners=30) == pytest.approx(1, rel=0.01)
