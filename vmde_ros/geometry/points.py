"""Pixels as the rows of the published cloud."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.covariance import point_covariance
from vmde_ros.geometry.warp import pixel_grid

PIXEL_STDDEV = 0.5
_COVARIANCE_FIELDS = ("cov_xx", "cov_xy", "cov_xz", "cov_yy", "cov_yz", "cov_zz")
FIELDS = ("x", "y", "z", "rgb", *_COVARIANCE_FIELDS, "reliability")


def packed_colours(image: np.ndarray) -> Tensor:
    """(H, W) float32, out of which PCL and RViz read the bytes blue, green, red."""
    packed = cv2.cvtColor(image, cv2.COLOR_RGB2BGRA).view("<u4")[..., 0] & 0xFFFFFF
    return torch.from_numpy(packed.view(np.float32))


def on_stride(mask: Tensor, stride: int) -> tuple[Tensor, Tensor]:
    """The numbers of the pixels in every `stride`-th row and column, and the mask at those."""
    numbers = torch.arange(mask.numel(), device=mask.device).view_as(mask)
    return numbers[::stride, ::stride].flatten(), mask[::stride, ::stride].flatten()


def cloud_rows(maps: Sequence[Tensor], colours: Tensor, pixels: Tensor, camera: Pinhole) -> Tensor:
    """(N, len(FIELDS)) for N pixel numbers. The maps are depth, its σ and reliability."""
    across, down, _ = pixel_grid(*camera.size, pixels.device)
    x, y, colour, depth, stddev, reliability = (
        each.flatten().index_select(0, pixels) for each in (across, down, colours, *maps)
    )
    (scale_x, _, centre_x), (_, scale_y, centre_y), _ = camera.grid_matrix.tolist()
    x, y = x.sub_(centre_x).div_(scale_x), y.sub_(centre_y).div_(scale_y)
    ray_stddev = PIXEL_STDDEV / camera.fx, PIXEL_STDDEV / camera.fy
    covariance = point_covariance(x, y, depth, stddev, ray_stddev)
    return torch.stack([x * depth, y * depth, depth, colour, *covariance, reliability], dim=1)
