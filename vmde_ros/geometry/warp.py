"""Looking pixels up in another view."""

import functools

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.geometry.camera import Pinhole


# Never evicted: CUDA graphs hold on to its address.
@functools.cache
def pixel_grid(width: int, height: int, device: torch.device) -> Tensor:
    """(3, H, W): each pixel's homogeneous grid coordinates."""
    spanning = Pinhole(width, height, width / 2, height / 2, (width - 1) / 2, (height - 1) / 2)
    with torch.inference_mode(False):  # or no later caller could take gradients through it
        return spanning.rays(device)


def grid_projection(other_from_view: np.ndarray, camera: Pinhole) -> np.ndarray:
    """(..., 3, 4): takes a pixel's grid coordinates and inverse depth, (u, v, 1, ρ), to its
    homogeneous grid coordinates in the other view."""
    projection = camera.grid_matrix @ other_from_view[..., :3, :]
    projection[..., :3] = projection[..., :3] @ np.linalg.inv(camera.grid_matrix)
    return projection


def far_points(projection: Tensor, height: int, width: int) -> Tensor:
    """(B, 3, H, W): where a `grid_projection` takes each pixel's point at infinity."""
    far = projection[..., :3] @ pixel_grid(width, height, projection.device).flatten(1)
    return far.view(-1, 3, height, width)


def grid_of(points: Tensor) -> Tensor:
    """(B, H, W, 2) grid coordinates, from (B, 3, H, W) homogeneous ones."""
    return (points[:, :2] / points[:, 2:].clamp(min=1e-6)).permute(0, 2, 3, 1)


def move_points(other_from_view: Tensor, points: Tensor) -> Tensor:
    """Apply (B, 4, 4) poses to (B, 3, ...) points."""
    moved = other_from_view[:, :3, :3] @ points.flatten(2) + other_from_view[:, :3, 3:]
    return moved.reshape(points.shape)


def sampling_grid(points: Tensor, camera: Pinhole) -> Tensor:
    """Project (B, 3, ...) points to (B, ..., 2) coordinates that span -1 to 1 over the picture."""
    z = points[:, 2].clamp(min=1e-6)
    u = points[:, 0] / z * (2 * camera.fx / camera.width) + (2 * camera.cx + 1) / camera.width
    v = points[:, 1] / z * (2 * camera.fy / camera.height) + (2 * camera.cy + 1) / camera.height
    return torch.stack([u, v], dim=-1) - 1


def in_view(grid: Tensor) -> Tensor:
    return (grid[..., 0].abs() <= 1) & (grid[..., 1].abs() <= 1)


def sample(image: Tensor, grid: Tensor) -> Tensor:
    """Bilinear look-up of (B, C, H, W) at (B, h, w, 2); the border repeats."""
    return functional.grid_sample(image, grid, padding_mode="border", align_corners=False)


def warp(
    source: Tensor, depth: Tensor, source_from_view: Tensor, camera: Pinhole
) -> tuple[Tensor, Tensor]:
    """Redraw `source` (B, C, H, W) from the view with `depth` (B, 1, H, W).

    Returns the picture, and where the source saw the point, as (B, 1, H, W).
    """
    grid = sampling_grid(move_points(source_from_view, camera.rays(depth.device) * depth), camera)
    return sample(source, grid), in_view(grid)[:, None]


def resample(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """(B, C, h, w) to `size` = (H, W), bilinearly."""
    return functional.interpolate(maps, size=size, mode="bilinear", align_corners=False)
