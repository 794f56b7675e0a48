"""Bundle adjustment of a window of views, with the odometry's steps as measurements.

The corners fix the shape of the path, the odometry fixes its size, and how well the two
agree says how far that size can be trusted. A pose is perturbed in its own frame, by a
translation and then a rotation vector.
"""

from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from vmde_ros.arrays import median
from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.corner_terms import SHARED_ERROR, CornerTerms
from vmde_ros.tracking.step_terms import (
    OdometryNoise,
    OdometrySteps,
    measured_noise,
    step_equations,
    step_trust,
    step_weights,
)
from vmde_ros.tracking.tracks import Tracks

ROBUST_WIDTH = 0.5  # pixels; the Cauchy kernel ends this narrow
# When the camera turns, a wrong focal length looks like parallax, so it is adjusted too.
_FOCAL_STDDEV = 0.03
# Odometry misjudges every turn by the same share, which no number of steps averages out.
_TURN_GAIN_STDDEV = 0.05


_empty = partial(np.empty, 0)


@dataclass(frozen=True)
class Adjustment:
    world_from_views: np.ndarray  # (K, 4, 4)
    focal_scale: float = 1.0  # the focal length that fits this window, over the calibrated one
    noise: OdometryNoise = field(default_factory=OdometryNoise)  # as the residuals show it
    corner_error: np.ndarray = field(default_factory=_empty)  # (K, N) pixels, zero where unseen
    inverse_depth_stddev: np.ndarray = field(default_factory=_empty)  # (N,), given the poses
    covariance: np.ndarray = field(default_factory=_empty)  # of the poses and the focal scale
    sensitivity: np.ndarray = field(default_factory=_empty)  # of the inverse depths, to those

    def relative_pose(self, target: int | list[int], source: int) -> np.ndarray:
        """`target_from_source`, with the focal scale folded in."""
        stretch = np.array([self.focal_scale, self.focal_scale, 1, 1])
        pose = relative(self.world_from_views[target], self.world_from_views[source])
        return stretch[:, None] * pose / stretch

    def offset_stddev(self, points: np.ndarray, inverse_depth: np.ndarray, view: int) -> float:
        """Of the part of those points' inverse-depth error that is no error of scale, per metre."""
        stddev = self.inverse_depth_stddev[points]
        weight = 1 / np.maximum(stddev, median(stddev))
        shared = self.sensitivity[:, points] @ weight / weight.sum()
        typical = inverse_depth @ weight / weight.sum()
        # Stretching the path by 1 % shrinks every inverse depth by 1 %; that part is counted apart.
        stretch = self._baseline_gradient(view, -1)
        gradient = shared - typical * stretch
        return float(np.sqrt(abs(gradient @ self.covariance @ gradient)))

    def baseline_stddev(self, first: int, second: int) -> float:
        """Relative standard deviation of the distance between two views."""
        gradient = self._baseline_gradient(first, second)
        return float(np.sqrt(abs(gradient @ self.covariance @ gradient)))

    def _baseline_gradient(self, first: int, second: int) -> np.ndarray:
        """Of the log of the distance between two views."""
        poses = self.world_from_views
        baseline = poses[second, :3, 3] - poses[first, :3, 3] + 1e-9
        gradient = np.zeros((len(poses), 6))
        gradient[first, :3] = -baseline @ poses[first, :3, :3]
        gradient[second, :3] = baseline @ poses[second, :3, :3]
        return np.append(gradient, 0) / (baseline @ baseline)


def adjust(
    start: Adjustment, odometry: OdometrySteps, tracks: Tracks, focal: float, iterations: int
) -> Adjustment:
    """Gauss-Newton with the points eliminated. Moves `tracks.point`; the first view stays put."""
    poses, focal_scale, noise = start.world_from_views, start.focal_scale, start.noise
    views = len(poses)
    weights = step_weights(odometry, noise)
    corners = CornerTerms(tracks, focal)
    for remaining in reversed(range(iterations)):
        hessian, gradient = corners.linearise(
            poses, focal_scale, ROBUST_WIDTH * 2.0 ** min(remaining, 3)
        )
        residual, jacobian = step_equations(poses, odometry, weights)
        trust = step_trust(residual)
        trusted = jacobian * trust.reshape(-1, 1)
        hessian[:-1, :-1] += trusted.T @ trusted
        gradient[:-1] += trusted.T @ (residual * trust.ravel())
        hessian[-1, -1] += _FOCAL_STDDEV**-2
        gradient[-1] += np.log(focal_scale) * _FOCAL_STDDEV**-2

        update = np.zeros_like(gradient)
        update[6:] = -np.linalg.solve(hessian[6:, 6:], gradient[6:])
        corners.move_points(update)
        poses = poses @ perturbation(update[:-1].reshape(views, 6))
        focal_scale = min(max(focal_scale * (1 + float(update[-1])), 0.8), 1.25)

    covariance = np.zeros_like(hessian)
    covariance[6:, 6:] = np.linalg.inv(hessian[6:, 6:])
    by_steps = covariance[:, :-1] @ trusted.T
    redundancy = 1 - np.einsum("ra,ar->r", trusted, by_steps[:-1])
    turns = np.zeros((views - 1, 6))
    turns[:, 3:] = [cv2.Rodrigues(step[:3, :3])[0][:, 0] for step in odometry.previous_from_next]
    by_turn_gain = by_steps @ (weights @ turns[..., None]).ravel()
    # What seems to be beyond infinity moves, and is to show as a misfit.
    np.maximum(tracks.point[2], 0, out=tracks.point[2])
    return Adjustment(
        poses,
        focal_scale,
        measured_noise(noise, odometry, residual + jacobian @ update[:-1], redundancy),
        corners.pixel_errors(poses, focal_scale),
        corners.inverse_depth_stddev / SHARED_ERROR,
        covariance + _TURN_GAIN_STDDEV**2 * np.outer(by_turn_gain, by_turn_gain),
        corners.sensitivity,
    )


def perturbation(update: np.ndarray) -> np.ndarray:
    change = np.zeros((len(update), 4, 4))
    change[:, :3, 3], change[:, 3, 3] = update[:, :3], 1
    change[:, :3, :3] = [cv2.Rodrigues(turn)[0] for turn in update[:, 3:]]
    return change
