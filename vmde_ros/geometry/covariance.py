"""A pixel's depth distribution as a 3-D Gaussian."""

import torch
from torch import Tensor


def point_covariance(
    x: Tensor, y: Tensor, depth: Tensor, stddev: Tensor, ray_stddev: tuple[float, float]
) -> tuple[Tensor, ...]:
    """Σ = σ² r rᵀ + d² diag(σu²/fx², σv²/fy², 0) for the ray r = (x, y, 1), in square metres,
    as its entries xx, xy, xz, yy, yz and zz. `ray_stddev` is (σu/fx, σv/fy)."""
    zz, squared_depth = stddev * stddev, depth * depth
    xz, yz = zz * x, zz * y
    xx = (xz * x).add_(squared_depth, alpha=ray_stddev[0] ** 2)
    yy = (yz * y).add_(squared_depth, alpha=ray_stddev[1] ** 2)
    return xx, xz * y, xz, yy, yz, zz


def log_determinant(depth: Tensor, stddev: Tensor, ray_stddev: tuple[float, float]) -> Tensor:
    """log|Σ| = 2 log(σ d² σu σv / (fx fy)). A rotation leaves it unchanged."""
    return 2 * torch.log(stddev * depth**2 * (ray_stddev[0] * ray_stddev[1]))


def squared_mahalanobis(
    points: Tensor, rays: Tensor, depth: Tensor, stddev: Tensor, ray_stddev: tuple[float, float]
) -> Tensor:
    """Δ (B, I, J) from `points` (B, I, 3) to Gaussians given as (B, J, 3), (B, J) and (B, J)."""
    x, y, z = points[:, :, None].unbind(-1)
    rays, depth, stddev = rays[:, None], depth[:, None], stddev[:, None]
    # The mean lies on the ray, so it drops out of both lateral terms.
    across_x = (x - rays[..., 0] * z) / (depth * ray_stddev[0])
    across_y = (y - rays[..., 1] * z) / (depth * ray_stddev[1])
    return across_x**2 + across_y**2 + ((z - depth) / stddev) ** 2
