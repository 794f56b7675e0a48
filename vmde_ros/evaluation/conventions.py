"""Two habits of the literature, for comparing with its tables. Both flatter the figures."""

from dataclasses import replace

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.metrics import Samples
from vmde_ros.geometry.camera import Pinhole

# Garg et al. (ECCV 2016), as shares of the width and the height.
_CROP_START, _CROP_END = (0.03594771, 0.40810811), (0.96405229, 0.99189189)


def in_kitti_crop(points: np.ndarray, camera: Pinhole) -> np.ndarray:
    shares = (camera.project(points) + 0.5) / camera.size
    return points[((shares >= _CROP_START) & (shares < _CROP_END)).all(axis=1)]


def median_scaled(estimate: DepthEstimate, points: np.ndarray) -> DepthEstimate:
    samples = Samples.at(estimate, points)
    known = np.isfinite(samples.depth)
    if not known.any():
        return estimate
    scale = np.median(samples.truth[known]) / np.median(samples.depth[known])
    return replace(estimate, depth=estimate.depth * scale, stddev=estimate.stddev * scale)
