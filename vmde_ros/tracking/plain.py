"""The adjustment's terms as a textbook has them, to test the compiled ones against."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.bundle import perturbation
from vmde_ros.tracking.corner_terms import CORNER_STDDEV, POINT_DAMPING, SHARED_ERROR
from vmde_ros.tracking.step_terms import OdometrySteps
from vmde_ros.tracking.tracks import Tracks


def reprojection_errors(tracks: Tracks, poses: np.ndarray, focal: float) -> np.ndarray:
    """(K, 2, N) pixels, zero where a track is unseen."""
    points = tracks.scaled_points(poses)
    return focal * (points[:, :2] / points[:, 2:] - tracks.measured) * tracks.seen[:, None]


def normal_equations(
    tracks: Tracks, poses: np.ndarray, focal: float, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Hessian and gradient by the poses, with the points eliminated by a Schur complement."""
    errors, size = reprojection_errors(tracks, poses, focal), 6 * len(poses)
    cauchy = 1 + (errors**2).sum(axis=1, keepdims=True) / width**2
    weights = 1 / (CORNER_STDDEV * SHARED_ERROR * np.sqrt(cauchy))

    def residuals(change: np.ndarray) -> np.ndarray:
        moved = replace(tracks, point=tracks.point + change[size:].reshape(3, -1))
        turned = poses @ perturbation(change[:size].reshape(-1, 6))
        return (weights * reprojection_errors(moved, turned, focal)).ravel()

    jacobian = finite_differences(residuals, size + tracks.point.size)
    hessian, gradient = jacobian.T @ jacobian, jacobian.T @ (weights * errors).ravel()
    points = hessian[size:, size:] + np.diag(np.repeat(POINT_DAMPING, len(tracks.ids)))
    eliminated = hessian[:size, size:] @ np.linalg.inv(points)
    return (
        hessian[:size, :size] - eliminated @ hessian[size:, :size],
        gradient[:size] - eliminated @ gradient[size:],
    )


def step_residuals(poses: np.ndarray, odometry: OdometrySteps, weights: np.ndarray) -> np.ndarray:
    steps, stated = relative(poses[:-1], poses[1:]), odometry.previous_from_next
    turns = Rotation.from_matrix(relative(stated, steps)[:, :3, :3]).as_rotvec()
    return (weights @ np.hstack([(steps - stated)[:, :3, 3], turns])[..., None]).ravel()


def finite_differences(function: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
    """The Jacobian at zero, of a function of `size` numbers."""
    steps = 1e-6 * np.eye(size)
    return np.stack([(function(step) - function(-step)) / 2e-6 for step in steps], axis=-1)
