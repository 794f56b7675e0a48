"""What the odometry's steps say about a window's poses, and how noisy they turn out to be."""

from dataclasses import dataclass

import cv2
import numpy as np

from vmde_ros.arrays import median
from vmde_ros.geometry.pose import relative

_IDENTITY = np.eye(3)
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # v to the matrix of v × …
_PRIOR_FADES = 5.0  # observations
_MIN_STEP = 1e-3  # metres


@dataclass(frozen=True)
class OdometryNoise:
    """Error of one step, per axis. The defaults are what is assumed before any is seen."""

    translation: float = 0.15  # share of the step's length
    rotation: float = 0.01  # radians
    bias: float = 0.0  # the part of `translation` that the window's steps have in common


def linearise_steps(
    poses: np.ndarray, odometry_steps: np.ndarray, noise: OdometryNoise
) -> tuple[np.ndarray, np.ndarray]:
    """Whitened residuals (6 (K-1),) between the path and the odometry, and their Jacobian."""
    steps = relative(poses[:-1], poses[1:])
    count = len(steps)
    turn, shift = steps[:, :3, :3], steps[:, :3, 3]
    # OpenCV's conversions cost a tenth of SciPy's on a dozen rotations.
    turn_errors = odometry_steps[:, :3, :3].transpose(0, 2, 1) @ turn
    turn_vectors = [cv2.Rodrigues(error)[0][:, 0] for error in turn_errors]
    residual = np.hstack([shift - odometry_steps[:, :3, 3], turn_vectors])

    # A step that jitter made short must not count as the most exact one.
    lengths = np.linalg.norm(odometry_steps[:, :3, 3], axis=1)
    lengths = np.maximum(lengths, max(float(median(lengths)), _MIN_STEP))
    weight = np.empty((count, 6))
    weight[:, :3], weight[:, 3:] = 1 / (noise.translation * lengths[:, None]), 1 / noise.rotation

    by_ends = np.zeros((count, 6, 12))
    by_ends[:, :3, :3], by_ends[:, 3:, 9:] = -_IDENTITY, _IDENTITY
    by_ends[:, :3, 3:6] = (shift @ _CROSS).reshape(count, 3, 3)
    by_ends[:, :3, 6:9], by_ends[:, 3:, 3:6] = turn, -turn.transpose(0, 2, 1)
    jacobian = np.zeros((count, 6, 6 * count + 6))
    for step, block in enumerate(by_ends * weight[..., None]):
        jacobian[step, :, 6 * step : 6 * step + 12] = block
    return (residual * weight).ravel(), jacobian.reshape(6 * count, -1)


def measured_noise(
    used: OdometryNoise, residual: np.ndarray, redundancy: np.ndarray
) -> OdometryNoise:
    """Variance components, with the default counting as one more observation at first."""
    squares = (residual.reshape(-1, 2, 3) ** 2).sum(axis=(0, 2))
    freedom = np.maximum(redundancy.reshape(-1, 2, 3).sum(axis=(0, 2)), 0)
    prior = OdometryNoise()
    variance = squares * np.square([used.translation, used.rotation])
    weight = 1 / (1 + freedom / _PRIOR_FADES)
    variance += weight * np.square([prior.translation, prior.rotation])
    translation, rotation = np.sqrt(variance / (freedom + weight))
    bias = used.translation * np.linalg.norm(residual.reshape(-1, 6)[:, :3].mean(axis=0))
    return OdometryNoise(min(float(translation), 2.0), min(float(rotation), 0.5), float(bias))
