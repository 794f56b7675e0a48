"""The variational bound's terms on the point cloud: H[q] + E_q log p(Q | I)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.covariance import log_determinant, squared_mahalanobis
from vmde_ros.geometry.warp import in_view, move_points, sampling_grid
from vmde_ros.training.transport import sinkhorn

GRID_POINTS = 200
SINKHORN_EPSILON = 1.0
SINKHORN_ITERATIONS = 5


@dataclass(frozen=True)
class Cloud:
    """B clouds of N Gaussians, each in its own camera's frame."""

    rays: Tensor  # (B, N, 3)
    depth: Tensor  # (B, N) metres
    stddev: Tensor  # (B, N) metres
    ray_stddev: tuple[float, float]  # (σu / fx, σv / fy)
    usable: Tensor | float = 1.0  # (1, N): 0 for points on the robot itself

    def log_determinant(self) -> Tensor:
        return log_determinant(self.depth, self.stddev, self.ray_stddev)


def strided_cloud(depth: Tensor, stddev: Tensor, usable: Tensor, camera: Pinhole) -> Cloud:
    """About GRID_POINTS pixels of (B, 1, H, W) maps, on a grid with a random offset."""
    stride = max(1, round(math.sqrt(camera.width * camera.height / GRID_POINTS)))
    top, left = torch.randint(stride, (2,)).tolist()
    grid = (..., slice(top, None, stride), slice(left, None, stride))
    rays = camera.rays(depth.device)[grid].flatten(1).T.expand(len(depth), -1, -1)
    # The nearest grid point is up to half a stride away, which is no fault of the depth.
    ray_stddev = (stride / 2 / camera.fx, stride / 2 / camera.fy)
    return Cloud(
        rays, depth[grid].flatten(1), stddev[grid].flatten(1), ray_stddev, usable[grid].flatten(1)
    )


def sample_depth(depth: Tensor, stddev: Tensor) -> Tensor:
    """d + σ ε, reparameterised so that σ gets a gradient, and kept in front of the camera."""
    return torch.maximum(depth + stddev * torch.randn_like(depth), 0.1 * depth)


def sample_posterior(cloud: Cloud, other_from_view: Tensor) -> Tensor:
    """One draw (B, N, 3) from q = N(Tμ, RΣRᵀ): a draw from N(μ, Σ), moved by T."""
    across = torch.randn_like(cloud.rays) * cloud.rays.new_tensor([*cloud.ray_stddev, 0.0])
    along = cloud.rays * sample_depth(cloud.depth, cloud.stddev)[..., None]
    points = along + across * cloud.depth[..., None]
    return move_points(other_from_view, points.mT).mT


def entropy(cloud: Cloud, mass: Tensor) -> Tensor:
    """H[q] = ½ Σ log|Σ_q|, without its constant, as (B,). Moving a cloud does not change it."""
    return 0.5 * (mass * cloud.log_determinant()).sum(dim=1)


def expected_log_prior(samples: Tensor, sample_mass: Tensor, prior: Cloud, mass: Tensor) -> Tensor:
    """E_q log p(Q | I) = -½ Σ_j log|Σ_j| - ½ Σ_ij π_ij Δ_ij, as (B,)."""
    distance = squared_mahalanobis(samples, prior.rays, prior.depth, prior.stddev, prior.ray_stddev)
    plan = sinkhorn(distance, sample_mass, mass, SINKHORN_EPSILON, SINKHORN_ITERATIONS)
    return -0.5 * ((mass * prior.log_determinant()).sum(dim=1) + (plan * distance).sum(dim=(1, 2)))


@torch.no_grad()
def visible_mass(cloud: Cloud, other_from_view: Tensor, camera: Pinhole) -> Tensor:
    """(B, N): equal shares for the points that the other view sees, none for the rest."""
    means = move_points(other_from_view, (cloud.rays * cloud.depth[..., None]).mT)
    visible = in_view(sampling_grid(means, camera)).float() * cloud.usable
    return visible / visible.sum(dim=1, keepdim=True).clamp(min=1)


def rigid_inverse(poses: Tensor) -> Tensor:
    """Of (B, 4, 4). `torch.linalg.inv` needs cuSOLVER, which some Jetson builds cannot load."""
    rotation = poses[:, :3, :3].mT
    top = torch.cat([rotation, -rotation @ poses[:, :3, 3:]], dim=2)
    return torch.cat([top, poses[:, 3:]], dim=1)


def cloud_bound(first: Cloud, second: Cloud, second_from_first: Tensor, camera: Pinhole) -> Tensor:
    """Both terms, averaged over both directions of each pair, as (B,).

    Each cloud has the same masses as posterior and as prior, so that the log-determinants
    cancel. Otherwise σ drifts.
    """
    first_from_second = rigid_inverse(second_from_first)
    one = (first, visible_mass(first, second_from_first, camera), second_from_first)
    two = (second, visible_mass(second, first_from_second, camera), first_from_second)
    bound = torch.zeros_like(first.depth[:, 0])
    for (posterior, posterior_mass, pose), (prior, prior_mass, _) in ((one, two), (two, one)):
        samples = sample_posterior(posterior, pose)
        bound = bound + entropy(posterior, posterior_mass)
        bound = bound + expected_log_prior(samples, posterior_mass, prior, prior_mass)
    overlapping = (one[1].sum(dim=1) > 0) & (two[1].sum(dim=1) > 0)
    return bound / 2 * overlapping
