"""Bundle adjustment of a window of views, with the odometry's steps as measurements.

The corners fix the shape of the path, the odometry fixes its size, and how well the two
agree says how far that size can be trusted. A pose is perturbed in its own frame, by a
translation and then a rotation vector.
"""

import statistics
from dataclasses import dataclass, field

import cv2
import numpy as np

from vmde_ros.geometry.pose import relative
from vmde_ros.odometry.tracks import Tracks

CORNER_STDDEV = 0.5  # pixels
# Drift, rolling shutter and calibration errors are shared between corners, so against the
# odometry they count for less than their number.
_SHARED_ERROR = 4.0
_ROBUST_WIDTH = 0.5  # pixels; the Cauchy kernel ends this narrow
_INVERSE_DEPTH_DAMPING = 0.1  # square metres; holds points that have no parallax yet
# When the camera turns, a wrong focal length looks like parallax, so it is adjusted too.
_ZOOM_STDDEV = 0.03
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # v to the matrix of v × …
# Odometry misjudges every turn by the same share, which no number of steps averages out.
_TURN_GAIN_STDDEV = 0.05
_PRIOR_FADES = 5.0  # observations
_MIN_STEP = 1e-3  # metres


@dataclass(frozen=True)
class OdometryNoise:
    """Error of one step, per axis. The defaults are what is assumed before any is seen."""

    translation: float = 0.15  # share of the step's length
    rotation: float = 0.01  # radians
    bias: float = 0.0  # the part of `translation` that the window's steps have in common


@dataclass(frozen=True)
class Adjustment:
    world_from_views: np.ndarray  # (K, 4, 4)
    zoom: float = 1.0  # the focal length that fits, over the calibrated one
    noise: OdometryNoise = OdometryNoise()  # as this window's residuals show it
    corner_error: np.ndarray = field(
        default_factory=lambda: np.empty(0)
    )  # (K, N) pixels, zero where unseen
    inverse_depth_stddev: np.ndarray = field(
        default_factory=lambda: np.empty(0)
    )  # (N,) per metre, given the poses
    covariance: np.ndarray = field(default_factory=lambda: np.empty(0))  # of the poses and the zoom
    # (6 K + 1, N): how each inverse depth answers to the poses and the zoom
    sensitivity: np.ndarray = field(default_factory=lambda: np.empty(0))

    def offset_stddev(self, points: np.ndarray, inverse_depth: np.ndarray, view: int) -> float:
        """Of the part of those points' inverse-depth error that is no error of scale, per metre."""
        weight = 1 / np.maximum(
            self.inverse_depth_stddev[points], np.median(self.inverse_depth_stddev[points])
        )
        shared = self.sensitivity[:, points] @ weight / weight.sum()
        typical = inverse_depth @ weight / weight.sum()
        # Stretching the path by 1 % shrinks every inverse depth by 1 %; that part is counted apart.
        stretch = self._baseline_gradient(view, -1)
        gradient = shared - typical * stretch
        return float(np.sqrt(abs(gradient @ self.covariance @ gradient)))

    def baseline_doubt(self, first: int, second: int) -> float:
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
    start: Adjustment, odom_from_views: np.ndarray, tracks: Tracks, focal: float, iterations: int
) -> Adjustment:
    """Gauss-Newton with the points eliminated. Moves `tracks.point`; the first view stays put."""
    poses, zoom, noise = start.world_from_views, start.zoom, start.noise
    views = len(poses)
    odometry_steps = relative(odom_from_views[:-1], odom_from_views[1:])
    for remaining in reversed(range(iterations)):
        width = _ROBUST_WIDTH * 2.0 ** min(remaining, 3)
        residual, by_view, by_point = _linearise_corners(poses, zoom, tracks, focal, width)
        point_gradient = np.einsum("kirn,krn->in", by_point, residual)
        point_covariance = _point_covariance(by_point, point_gradient, tracks.point[2])
        coupling = _gathered(np.einsum("karn,kirn->kain", by_view, by_point))
        gain = np.einsum("ain,ijn->ajn", coupling, point_covariance).reshape(len(coupling), -1)
        coupling = coupling.reshape(len(coupling), -1)

        flat = by_view.reshape(views, 7, -1)
        blocks = np.zeros((views, 7, views, 7))
        blocks[np.arange(views), :, np.arange(views)] = flat @ flat.transpose(0, 2, 1)
        hessian = _gathered(_gathered(blocks).transpose(1, 2, 0)) - gain @ coupling.T
        gradient = _gathered((flat @ residual.reshape(views, -1, 1))[..., 0])
        gradient -= gain @ point_gradient.ravel()

        step_residual, step_jacobian = _linearise_steps(poses, odometry_steps, noise)
        hessian[:-1, :-1] += step_jacobian.T @ step_jacobian
        gradient[:-1] += step_jacobian.T @ step_residual
        hessian[-1, -1] += _ZOOM_STDDEV**-2
        gradient[-1] += np.log(zoom) * _ZOOM_STDDEV**-2

        covariance = np.zeros_like(hessian)
        covariance[6:, 6:] = np.linalg.inv(hessian[6:, 6:])
        update = -covariance @ gradient
        pull = point_gradient + (update @ coupling).reshape(3, -1)
        tracks.point -= np.einsum("ijn,jn->in", point_covariance, pull)
        tracks.point[2] = np.maximum(tracks.point[2], 0)
        poses = poses @ _perturbation(update[:-1].reshape(views, 6))
        zoom = float(np.clip(zoom * (1 + update[-1]), 0.8, 1.25))

    pose_covariance = covariance[:-1, :-1]
    redundancy = 1 - np.einsum("ra,ra->r", step_jacobian @ pose_covariance, step_jacobian)
    turns = np.zeros((views - 1, 6))
    turns[:, 3:] = [cv2.Rodrigues(step[:3, :3])[0][:, 0] for step in odometry_steps]
    by_turn_gain = covariance[:, :-1] @ step_jacobian.T @ turns.ravel() / noise.rotation
    points = tracks.scaled_points(poses)
    offset = zoom * points[:, :2] / np.maximum(points[:, 2:], 1e-2) - tracks.measured
    return Adjustment(
        poses,
        zoom,
        _measured_noise(noise, step_residual + step_jacobian @ update[:-1], redundancy),
        focal * np.hypot(offset[:, 0], offset[:, 1]) * tracks.seen,
        np.sqrt(point_covariance[2, 2]) / _SHARED_ERROR,
        covariance + _TURN_GAIN_STDDEV**2 * np.outer(by_turn_gain, by_turn_gain),
        gain.reshape(len(gain), 3, -1)[:, 2],
    )


def _gathered(per_view: np.ndarray) -> np.ndarray:
    """(K, 7, ...) to (6 K + 1, ...): six pose rows for each view, then the zoom they share."""
    pose_rows = per_view[:, :6].reshape(-1, *per_view.shape[2:])
    return np.concatenate([pose_rows, per_view[:, 6].sum(axis=0)[None]])


def _linearise_corners(
    poses: np.ndarray, zoom: float, tracks: Tracks, focal: float, width: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whitened residuals (K, 2, N) and their Jacobians (K, 7, 2, N) and (K, 3, 2, N)."""
    views, count = tracks.seen.shape
    points = tracks.scaled_points(poses)
    inverse_z = 1 / np.maximum(points[:, 2], 1e-2)
    projected = points[:, :2] * inverse_z[:, None]
    offset = projected - tracks.measured / zoom
    squared = (offset[:, 0] ** 2 + offset[:, 1] ** 2) * (focal / width) ** 2
    weight = tracks.seen * (zoom * focal / (CORNER_STDDEV * _SHARED_ERROR)) / np.sqrt(1 + squared)

    x, y = projected[:, 0], projected[:, 1]
    near, wx, wy = weight * tracks.point[2] * inverse_z, weight * x, weight * y
    by_view = np.zeros((views, 7, 2, count))
    by_view[:, 0, 0] = by_view[:, 1, 1] = -near
    by_view[:, 2] = projected * near[:, None]
    by_view[:, 3, 0], by_view[:, 3, 1] = wx * y, weight + wy * y
    by_view[:, 4, 0], by_view[:, 4, 1] = -weight - wx * x, -wx * y
    by_view[:, 5, 0], by_view[:, 5, 1] = wy, -wx
    by_view[:, 6, 0], by_view[:, 6, 1] = wx, wy

    view_from_world = poses[:, :3, :3].transpose(0, 2, 1)
    axes = tracks.anchor[:, [0, 1, 3]].transpose(1, 0, 2)
    moved = view_from_world[:, None] @ axes
    moved[:, 2] -= view_from_world @ poses[:, :3, 3:]
    by_point = moved[:, :, :2] - projected[:, None] * moved[:, :, 2:]
    by_point *= (weight * inverse_z)[:, None, None]
    return offset * weight[:, None], by_view, by_point


def _point_covariance(
    by_point: np.ndarray, gradient: np.ndarray, inverse_depth: np.ndarray
) -> np.ndarray:
    """(3, 3, N). A point that is pushed beyond infinity is held there."""
    hessian = np.einsum("kirn,kjrn->ijn", by_point, by_point)
    held = (inverse_depth <= 0) & (gradient[2] > 0)
    hessian[0, 0] += 1
    hessian[1, 1] += 1
    hessian[2, 2] += _INVERSE_DEPTH_DAMPING + held * 100 * hessian[2, 2]
    # The adjugate is several times faster than N calls to LAPACK.
    next_row, last_row = hessian[[1, 2, 0]], hessian[[2, 0, 1]]
    adjugate = (
        next_row[:, [1, 2, 0]] * last_row[:, [2, 0, 1]]
        - next_row[:, [2, 0, 1]] * last_row[:, [1, 2, 0]]
    )
    return adjugate / (hessian[0] * adjugate[0]).sum(axis=0)


def _linearise_steps(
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
    lengths = np.maximum(lengths, max(statistics.median(lengths.tolist()), _MIN_STEP))
    weight = np.empty((count, 6))
    weight[:, :3], weight[:, 3:] = 1 / (noise.translation * lengths[:, None]), 1 / noise.rotation

    jacobian = np.zeros((count, 6, count + 1, 6))
    step = np.arange(count)
    jacobian[step, :3, step, :3] = -np.eye(3)
    jacobian[step, :3, step, 3:] = (shift @ _CROSS).reshape(count, 3, 3)
    jacobian[step, :3, step + 1, :3] = turn
    jacobian[step, 3:, step, 3:] = -turn.transpose(0, 2, 1)
    jacobian[step, 3:, step + 1, 3:] = np.eye(3)
    return (residual * weight).ravel(), jacobian.reshape(6 * count, -1) * weight.reshape(-1, 1)


def _perturbation(update: np.ndarray) -> np.ndarray:
    change = np.tile(np.eye(4), (len(update), 1, 1))
    change[:, :3, 3] = update[:, :3]
    change[:, :3, :3] = [cv2.Rodrigues(turn)[0] for turn in update[:, 3:]]
    return change


def _measured_noise(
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
