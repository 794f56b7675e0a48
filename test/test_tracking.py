from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vmde_ros.geometry.pose import relative, rigid
from vmde_ros.tracking.tracker import Tracker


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
    earlier = next(shot for shot in shots if shot.frame.stamp == window.frames[-3].stamp)
    truth = relative(earlier.world_from_camera, shots[-1].world_from_camera)
    error = relative(truth, relative(*window.world_from_views[[-3, -1]]))
    assert Rotation.from_matrix(error[:3, :3]).magnitude() < 0.004
    assert depth_ratio(window, shots[-1]) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("scale", [1.0, 1.3])
def test_the_scale_is_the_odometrys(shots, scale):
    window = follow(shots, lambda pose: rigid(pose[:3, :3], scale * pose[:3, 3]))
    assert depth_ratio(window, shots[-1]) == pytest.approx(scale, rel=0.05)


def test_poor_odometry_widens_sigma(shots):
    random = np.random.default_rng(0)
    exact = follow(shots, lambda pose: pose)
    poor = follow(shots, lambda pose: rigid(pose[:3, :3], random.normal(pose[:3, 3], 0.025)))
    assert poor.scale_stddev(0, -1) > 2 * exact.scale_stddev(0, -1)
