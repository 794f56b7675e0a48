"""The bound's term on the picture, E_q log p(I | Q), and the smoothness that goes with it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.warp import warp

Photometric = Callable[[Tensor, Tensor], Tensor]


def squared_error(redrawn: Tensor, image: Tensor) -> Tensor:
    """The paper's ‖I - Î‖², from (B, 3, H, W) pictures to (B, 1, H, W)."""
    return ((redrawn - image) ** 2).sum(dim=1, keepdim=True)


def ssim_and_absolute_error(redrawn: Tensor, image: Tensor) -> Tensor:
    """The field's usual 0.85 SSIM + 0.15 L1, with SSIM on brightness."""
    x, y = redrawn.mean(dim=1, keepdim=True), image.mean(dim=1, keepdim=True)
    mean_x, mean_y = _local_mean(x), _local_mean(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = _local_mean(x * y) - product, _local_mean(x * x + y * y) - squares
    ssim = (2 * product + 1e-4) * (2 * covariance + 9e-4) / ((squares + 1e-4) * (variances + 9e-4))
    return 0.85 * (1 - ssim) / 2 + 0.15 * (redrawn - image).abs().mean(dim=1, keepdim=True)


PHOTOMETRIC: dict[str, Photometric] = {"ssim": ssim_and_absolute_error, "squared": squared_error}


def reconstruction_error(
    images: Tensor,
    sources: Tensor,
    sources_from_view: Tensor,
    depth: Tensor,
    camera: Pinhole,
    photometric: Photometric,
) -> Tensor:
    """Error (B, 1, H, W) of `images` redrawn from the best of `sources` (S, B, 3, H, W).

    The unwarped sources compete too. They win, and so teach nothing, on things that travel
    with the camera.
    """
    best = torch.stack([photometric(source, images) for source in sources]).amin(dim=0)
    for source, source_from_view in zip(sources, sources_from_view, strict=True):
        redrawn, visible = warp(source, depth, source_from_view, camera)
        error = photometric(redrawn, images)
        best = torch.where(visible & (error < best), error, best)
    return best


def roughness(depth: Tensor, images: Tensor) -> Tensor:
    """Mean slope of log depth, forgiven where the picture has an edge."""
    log_depth = depth.log()
    slopes = [
        log_depth.diff(dim=axis).abs() * torch.exp(-10 * images.diff(dim=axis).abs().mean(1, True))
        for axis in (2, 3)
    ]
    return slopes[0].mean() + slopes[1].mean()


def _local_mean(maps: Tensor) -> Tensor:
    """3x3 box filter; slices are several times faster than pooling on a CPU."""
    padded = functional.pad(maps, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
