"""The floor's plane in one frame's depth by parallax."""

from dataclasses import dataclass

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.depth.measurement import Measurement
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.floor import NOT_FLOOR_PROBABILITY, SURE_FLOOR_PROBABILITY

_SAMPLES = 2000  # about this many pixels are looked at
_MAX_PIXEL_STDDEV = 0.15  # of log depth
_MIN_DESCENT = 0.09  # of a ray, per unit of depth: the floor counts up to 11 camera heights away
_SURE_CORNER = 0.1  # relative σ
_LANE = 1.5  # camera heights to either side, beyond which kerbs and verges count less
_MIN_SUPPORT = 0.02  # share of the pixels
_HEIGHT_STEP = 0.03  # of log height, in the search
_WIDEST_SEARCH = 0.12  # radians
_MAX_SLOPE = 0.15  # radians between the expected plane and the one that fits
# Neighbouring pixels err alike, so the whole floor counts as this many measurements at most.
_INDEPENDENT_PATCHES = 6.0
# Of log height, for a floor without corners: its depth is then the network's guess.
_BARE_BIAS = 0.07


@dataclass(frozen=True)
class FloorFit:
    log_height: float  # of the camera, in the measurement's metres
    height_stddev: float  # of that logarithm
    height_bias: float  # σ of a further error, which the next frames share
    up: np.ndarray  # (3,) in the optical frame, as the depth alone shows it
    tilt_stddev: float  # radians


def fit_floor(
    measurement: Measurement, camera: Pinhole, up: np.ndarray, tilt_stddev: float
) -> FloorFit | None:
    """The lowest plane that faces about `up`. No height is assumed, so that it can be a witness."""
    log_depth, stddev = (each[0, 0].numpy() for each in measurement.belief)
    stride = max(round(np.sqrt(log_depth.size / _SAMPLES)), 1)
    small = camera.resized(*stddev.shape[::-1])
    log_depth, stddev = log_depth[::stride, ::stride], stddev[::stride, ::stride]
    rays = small.unproject(np.mgrid[: small.width : stride, : small.height : stride].T)
    usable = (stddev < _MAX_PIXEL_STDDEV) & (rays @ up < -_MIN_DESCENT)
    if (probability := measurement.floor_probability) is not None:
        # A worktop, or the bottom of a stairwell, is as level as the floor.
        usable &= ~(probability[0, 0, ::stride, ::stride].numpy() < NOT_FLOOR_PROBABILITY)
    least = _MIN_SUPPORT * stddev.size
    if usable.sum() < least:
        return None
    rays, depth, stddev = rays[usable], np.exp(log_depth[usable]), stddev[usable]
    ahead = np.array([0, 0, 1]) - up[2] * up + (0, -1e-3, 0)
    ahead /= np.linalg.norm(ahead)
    axes = np.stack([np.cross(ahead, up), ahead, -up])  # right, ahead, down
    points = rays @ axes.T * depth[:, None]
    lane = 1 / (1 + (points[:, 0] / points[:, 2] / _LANE) ** 2)

    # An error that all inverse depths share looks just like a pitch.
    offset = measurement.sweep.offset_stddev * measurement.sweep.unit
    start = _lowest_plane(points, lane, np.hypot(tilt_stddev, offset * np.median(points[:, 2])))
    plane, weight = _refined(start, points, stddev, lane)
    support = float((weight * stddev**2 / lane).sum())
    height = 1 / np.linalg.norm(plane)
    if support < least or plane[2] * height < np.cos(_MAX_SLOPE):
        return None
    patches = _INDEPENDENT_PATCHES * min(support / (8 * least), 1) ** 0.5
    information = (points.T * weight) @ points * (patches / support) / height**2
    covariance = np.linalg.inv(information + 1e-6 * np.eye(3))
    tilt = np.sqrt(max(covariance[0, 0], covariance[1, 1] + (offset * height) ** 2))
    # Knowing the tilt makes the height surer, most where only a narrow strip of floor is seen.
    known = np.array([tilt_stddev**2, tilt_stddev**2 + (offset * height) ** 2])
    gain = covariance[2, :2] @ np.linalg.inv(covariance[:2, :2] + np.diag(known))
    guessed = _BARE_BIAS / np.sqrt(1 + _corners_on(plane @ axes, measurement, camera))
    log_height = float(np.log(height) + gain @ plane[:2] * height)
    return FloorFit(
        _by_corners(log_height, measurement, camera, up, tilt_stddev),
        float(np.sqrt(covariance[2, 2] - gain @ covariance[:2, 2])),
        float(np.hypot(guessed, gain[1] * tilt_stddev)),
        -height * plane @ axes,
        float(tilt),
    )


def _by_corners(
    log_height: float, measurement: Measurement, camera: Pinhole, up: np.ndarray, tilt_stddev: float
) -> float:
    """Drawn to what the corners on the floor say. Between them, its depth is partly a guess."""
    if measurement.floor_probability is None:
        return log_height
    corners = measurement.sweep.landmarks.within(_SURE_CORNER)
    descent = -camera.unproject(corners.pixels) @ up
    offsets = np.log(np.maximum(descent, 1e-6) / corners.inverse_depth) - log_height
    on_floor = corners.read(measurement.floor_probability[0, 0].numpy()) > SURE_FLOOR_PROBABILITY
    on_floor &= (descent > _MIN_DESCENT) & (np.abs(offsets) < 3 * _BARE_BIAS)
    if not on_floor.any():
        return log_height
    variance = _SURE_CORNER**2 / on_floor.sum() + (tilt_stddev / median(descent[on_floor])) ** 2
    return log_height + float(median(offsets[on_floor]) / (1 + variance / _BARE_BIAS**2))


def _corners_on(plane: np.ndarray, measurement: Measurement, camera: Pinhole) -> int:
    corners = measurement.sweep.landmarks.within(_MAX_PIXEL_STDDEV)
    misfit = camera.unproject(corners.pixels) @ plane / corners.inverse_depth - 1
    return int((np.abs(misfit) < 2 * _HEIGHT_STEP).sum())


def _lowest_plane(points: np.ndarray, weight: np.ndarray, tilt_stddev: float) -> np.ndarray:
    """(3,) n with n · p = 1, by a vote over pitch and height. Points below a plane count against
    it, which rules out table tops."""
    reach = min(3 * tilt_stddev, _WIDEST_SEARCH)
    best, plane = -np.inf, np.zeros(3)
    for pitch in np.linspace(-reach, reach, 1 + 2 * round(reach / 0.015)):
        normal = np.array([0, np.sin(pitch), np.cos(pitch)])
        log_height = np.log(np.maximum(points @ normal, 1e-3))
        lowest = log_height.min()
        votes = np.bincount(((log_height - lowest) / _HEIGHT_STEP).astype(int), weight)
        near = np.convolve(votes, (0.5, 1, 0.5))[1:-1]
        below = np.append(votes[::-1].cumsum()[::-1], np.zeros(5))[5:]
        score = (near - below) * np.exp(-0.05 * (pitch / tilt_stddev) ** 2)
        if score.max() > best:
            best, plane = (
                score.max(),
                normal / np.exp(lowest + (score.argmax() + 0.5) * _HEIGHT_STEP),
            )
    return plane


def _refined(
    plane: np.ndarray, points: np.ndarray, stddev: np.ndarray, lane: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By least squares with Tukey's weights, which it also returns. n · p − 1 is a pixel's
    relative error of depth."""
    for width in (3.0, 2.5, 2.0, 2.0, 2.0):
        misfit = (points @ plane - 1) / (width * np.minimum(stddev, 0.05))
        weight = lane * np.maximum(1 - misfit**2, 0) ** 2 / stddev**2
        weighted = points.T * weight
        plane = plane + np.linalg.solve(
            weighted @ points + 1e-6 * np.eye(3), weighted @ (1 - points @ plane)
        )
    return plane, weight
