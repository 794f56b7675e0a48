"""The reliable pixels as a covariance-tagged PointCloud2."""

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.points import FIELDS, PIXEL_STDDEV
from vmde_ros.kernels import compiled
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message


def reliable_points(estimate: DepthEstimate, stride: int) -> np.ndarray:
    """(N, len(FIELDS)) float32: the masked pixels in every `stride`-th row and column."""
    frame, mask = estimate.frame, estimate.mask
    rows = np.empty((np.count_nonzero(mask[::stride, ::stride]), len(FIELDS)), np.float32)
    maps = (estimate.depth, estimate.stddev, estimate.reliability)
    compiled.cloud_rows(
        *(np.ascontiguousarray(each, np.float32) for each in maps),
        *map(np.ascontiguousarray, (frame.image, mask)),
        *(stride, *frame.camera.intrinsics, PIXEL_STDDEV),
        rows,
    )
    return rows


def gaussians(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those rows as means (N, 3) and covariances (N, 3, 3)."""
    return points[:, :3], points[:, [[4, 5, 6], [5, 7, 8], [6, 8, 9]]]


def cloud_message(builder: MessageBuilder, estimate: DepthEstimate, stride: int) -> Message:
    points = reliable_points(estimate, stride) if estimate.points is None else estimate.points
    return builder.cloud(estimate.frame.stamp, estimate.frame.frame_id, FIELDS, points)
