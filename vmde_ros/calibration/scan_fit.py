"""A 2-D LiDAR's ranges against one frame's depth by parallax."""

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.calibration.scale import Sighting
from vmde_ros.depth.measurement import Measurement
from vmde_ros.geometry.camera import Pinhole

_MAX_PIXEL_STDDEV = 0.12  # of log depth
_MIN_POINTS = 10
_INDEPENDENT_POINTS = 5.0
_BIAS = 0.035  # of log depth: the same few walls are compared again and again
_MAX_SCATTER = 0.15  # of log depth; with more, the two sensors do not see the same things


def compare_with_scan(
    measurement: Measurement, camera: Pinhole, points: np.ndarray
) -> Sighting | None:
    """Of the measured over the scanned depth, for (N, 3) points in the optical frame."""
    log_depth, stddev = (each[0, 0].numpy() for each in measurement.belief)
    camera = camera.resized(*stddev.shape[::-1])
    pixels = camera.project(points)
    seen = camera.contains(pixels)
    column, row = np.rint(pixels[seen]).astype(int).T
    sure = stddev[row, column] < _MAX_PIXEL_STDDEV
    if sure.sum() < _MIN_POINTS:
        return None
    ratios = (log_depth[row, column] - np.log(points[seen, 2]))[sure]
    ratio = float(median(ratios))
    scatter = 1.48 * float(median(np.abs(ratios - ratio)))
    if scatter > _MAX_SCATTER:
        return None
    spread = max(scatter, float(median(stddev[row, column][sure])))
    return Sighting(ratio, spread / _INDEPENDENT_POINTS**0.5, _BIAS)
