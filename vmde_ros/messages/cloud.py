"""The reliable pixels as a covariance-tagged PointCloud2."""

import numpy as np
import torch

from vmde_ros.frame import DepthEstimate
from vmde_ros.geometry.covariance import point_covariance
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message

PIXEL_STDDEV = 0.5
_COVARIANCE_FIELDS = ("cov_xx", "cov_xy", "cov_xz", "cov_yy", "cov_yz", "cov_zz")
FIELDS = ("x", "y", "z", "rgb", *_COVARIANCE_FIELDS, "reliability")


def reliable_gaussians(
    estimate: DepthEstimate, stride: int
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]:
    """The masked pixels on a grid: their rows and columns, means (N, 3), covariances (N, 3, 3)."""
    rows, columns = np.nonzero(estimate.mask[::stride, ::stride])
    pixels = rows * stride, columns * stride
    camera = estimate.frame.camera
    rays = camera.unproject(np.column_stack(pixels[::-1])).astype(np.float32)
    depth, stddev = estimate.depth[pixels], estimate.stddev[pixels]
    covariance = point_covariance(
        torch.from_numpy(rays),
        torch.from_numpy(depth),
        torch.from_numpy(stddev),
        (PIXEL_STDDEV / camera.fx, PIXEL_STDDEV / camera.fy),
    )
    return pixels, rays * depth[:, None], covariance.numpy()


def cloud_message(builder: MessageBuilder, estimate: DepthEstimate, stride: int) -> Message:
    pixels, means, covariances = reliable_gaussians(estimate, stride)
    points = np.zeros((len(means), len(FIELDS)), "<f4")
    points[:, :3] = means
    # PCL and RViz read the bytes blue, green, red out of a float.
    points.view(np.uint8)[:, 12:15] = estimate.frame.image[pixels][:, ::-1]
    points[:, 4:10] = covariances.reshape(-1, 9)[:, [0, 1, 2, 4, 5, 8]]
    points[:, 10] = estimate.reliability[pixels]
    return builder.cloud(estimate.frame.stamp, estimate.frame.frame_id, FIELDS, points)
