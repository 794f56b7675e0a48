"""What the odometry's steps say about a window's poses, and how noisy they turn out to be."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import Frame
from vmde_ros.geometry.corrections import Corrections
from vmde_ros.kernels import compiled

_PRIOR_FADES = 5.0  # observations
_MIN_STEP = 1e-3  # metres
_LONG_STEP = 1.7  # times the median
_OUTLIER, _LEAST_MISFIT = 2.5, 0.3  # times the median misfit; standard deviations
_FLAT = 1e-5  # metres
# Which of a step's six components, in the body's axes, share one variance.
_SPATIAL_GROUPS, _PLANAR_GROUPS = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 2, 3, 3, 1])


@dataclass(frozen=True)
class OdometrySteps:
    previous_from_next: np.ndarray  # (K − 1, 4, 4), of the camera
    body_from_camera: np.ndarray  # (3, 3)
    planar: bool  # it states a constant height, and so knows nothing of heave, pitch and roll

    @classmethod
    def between(cls, frames: Sequence[Frame], corrections: Corrections) -> "OdometrySteps":
        poses = np.stack([frame.odom_from_camera for frame in frames])
        mounts = np.stack([frame.body_from_camera for frame in frames])
        heights = (poses @ np.linalg.inv(mounts))[:, 2, 3]
        planar = bool(np.ptp(heights) < _FLAT)
        return cls(corrections.true_steps(poses, mounts), mounts[-1, :3, :3], planar)


@dataclass(frozen=True)
class OdometryNoise:
    """Error of one step, per axis. The defaults are what is assumed before any is seen."""

    translation: float = 0.15  # share of the step's length
    rotation: float = 0.01  # radians
    heave: float = 0.15  # in place of those two, for what planar odometry is silent about
    tilt: float = 0.01
    bias: float = 0.0  # the part of `translation` that the steps share, beyond chance

    @property
    def by_group(self) -> np.ndarray:
        return np.array([self.translation, self.rotation, self.heave, self.tilt])

    def by_component(self, odometry: OdometrySteps) -> np.ndarray:
        return self.by_group[_PLANAR_GROUPS if odometry.planar else _SPATIAL_GROUPS]


def step_weights(odometry: OdometrySteps, noise: OdometryNoise) -> np.ndarray:
    """(K − 1, 6, 6): they turn each step's error into the body's axes, and whiten it."""
    # Weights that followed each step's noisy length would favour the short ones, and so shrink
    # the scene. Only a step that is far longer than the others has its own.
    lengths = np.linalg.norm(odometry.previous_from_next[:, :3, 3], axis=1)
    lengths = np.maximum(lengths / _LONG_STEP, max(float(median(lengths)), _MIN_STEP))
    weights = np.zeros((len(lengths), 6, 6))
    weights[:, :3, :3] = odometry.body_from_camera / lengths[:, None, None]
    weights[:, 3:, 3:] = odometry.body_from_camera
    return weights / noise.by_component(odometry)[:, None]


def step_trust(residual: np.ndarray) -> np.ndarray:
    """(K − 1, 6) factors for the weights. A step that misfits far more than the others has slipped
    or jumped, and is not to resize the scene or bend the lens."""
    misfits = np.linalg.norm(residual.reshape(-1, 6)[:, :3], axis=1)
    trust, usual = np.ones((len(misfits), 6)), _OUTLIER * max(float(median(misfits)), _LEAST_MISFIT)
    trust[:, :3] = (usual / np.maximum(misfits, usual))[:, None]
    return trust


def step_equations(
    poses: np.ndarray, odometry: OdometrySteps, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (6 (K − 1),) whitened residuals between the path and the odometry, as in
    `plain.step_residuals`, and their (6 (K − 1), 6 K) Jacobian by the poses."""
    size = 6 * len(weights)
    residuals, jacobian = np.empty(size), np.empty((size, size + 6))
    inputs = map(np.ascontiguousarray, (poses, odometry.previous_from_next, weights))
    compiled.step_equations(*inputs, residuals, jacobian)
    return residuals, jacobian


def measured_noise(
    used: OdometryNoise, odometry: OdometrySteps, residual: np.ndarray, redundancy: np.ndarray
) -> OdometryNoise:
    """Variance components, with the default counting as one more observation at first."""
    errors = residual.reshape(-1, 6) * used.by_component(odometry)
    groups = _PLANAR_GROUPS if odometry.planar else _SPATIAL_GROUPS
    squares = np.bincount(groups, (errors**2).sum(axis=0), 4)
    freedom = np.maximum(np.bincount(groups, redundancy.reshape(-1, 6).sum(axis=0), 4), 0)
    size = np.maximum(np.bincount(groups, minlength=4), 1) / 3
    weight = size / (1 + freedom / size / _PRIOR_FADES)
    variance = (squares + weight * OdometryNoise().by_group ** 2) / (freedom + weight)
    bias = errors[:, :3].mean(axis=0)
    if odometry.planar:
        bias[2] *= 2 * bias[2]  # a pitch that it does not know changes lengths to second order only
    # Independent errors leave a mean too, and the adjustment's covariance has that already.
    by_chance = errors[:, : 3 - odometry.planar].var(axis=0).sum() / max(len(errors) - 1, 1)
    stddevs = np.minimum(np.sqrt(variance), (2.0, 0.5, 2.0, 0.5))
    return OdometryNoise(*np.append(stddevs, np.sqrt(max(bias @ bias - by_chance, 0))).tolist())
