"""The reliable pixels as a covariance-tagged PointCloud2."""

import numpy as np
import torch

from vmde_ros.arrays import floats
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.points import FIELDS, cloud_rows, packed_colours
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message


def reliable_points(estimate: DepthEstimate, stride: int) -> np.ndarray:
    """(N, len(FIELDS)) float32: the masked pixels in every `stride`-th row and column."""
    frame, kept = estimate.frame, np.zeros_like(estimate.mask)
    kept[::stride, ::stride] = estimate.mask[::stride, ::stride]
    maps = [floats(each) for each in (estimate.depth, estimate.stddev, estimate.reliability)]
    pixels = torch.from_numpy(np.flatnonzero(kept))
    return cloud_rows(maps, packed_colours(frame.image), pixels, frame.camera).numpy()


def gaussians(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those rows as means (N, 3) and covariances (N, 3, 3)."""
    return points[:, :3], points[:, [[4, 5, 6], [5, 7, 8], [6, 8, 9]]]


def cloud_message(builder: MessageBuilder, estimate: DepthEstimate, stride: int) -> Message:
    points = reliable_points(estimate, stride) if estimate.points is None else estimate.points
    return builder.cloud(estimate.frame.stamp, estimate.frame.frame_id, FIELDS, points)
