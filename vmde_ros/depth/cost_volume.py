"""How well the newest picture matches earlier ones, on each plane."""

from itertools import product

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros import kernels
from vmde_ros.geometry.warp import pixel_grid
from vmde_ros.networks.planes import PLANES, inverse_depth_at

_OUT_OF_VIEW = 8.0  # lifts the patterns above the zero padding, so that outside costs the most


def local_pattern(image: np.ndarray) -> np.ndarray:
    """(H, W) float32: brightness against its surroundings, in units of their contrast."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = cv2.GaussianBlur(grey, (3, 3), 0.7) - cv2.blur(grey, (11, 11))
    return detail / (cv2.blur(np.abs(detail), (11, 11)) + 2) + _OUT_OF_VIEW


def matching_costs(view: Tensor, sources: Tensor, projections: Tensor) -> Tensor:
    """(S, PLANES, H / 4, W / 4), from 0 to 1, which also means that the point is out of view.

    `view` is the newest pattern at half size, `sources` (S, H, W) are the earlier ones, and
    `projections` (S, 3, 4) lead to them as `grid_projection` describes.
    """
    if any(each.requires_grad for each in (view, sources, projections)):
        return plain_matching_costs(view, sources, projections)
    count, height, width = sources.shape
    rows, columns = height // 4, width // 4
    inverse_depths = inverse_depth_at(torch.arange(PLANES, device=view.device))
    if kernels.suits(view[None]):
        costs = view.new_empty(rows, columns, count, PLANES)
        inputs = kernels.arrays(view, sources, projections, inverse_depths)
        kernels.compiled.matching_costs(*inputs, costs.numpy())
        return costs.permute(2, 3, 0, 1)
    far = projections[..., :3] @ pixel_grid(columns, rows, view.device).flatten(1)
    shift = projections[..., 3:] * inverse_depths
    points = far[:, :, None] + shift[..., None]
    # Planar coordinates, handed over as a view: interleaving them costs more than sampling does.
    grids = points[:, :2].div_(points[:, 2:].clamp_(min=1e-3)).permute(0, 2, 3, 1)
    # A cell is compared at four places. They move as one, so they are four shifted pictures.
    shifted = functional.pad(sources, (1, 1, 1, 1)).unfold(1, height, 2).unfold(2, width, 2)
    wanted = view.view(rows, 2, columns, 2).permute(1, 3, 0, 2).reshape(2, 2, 1, -1)
    costs = view.new_empty(count, PLANES, rows * columns)
    for pictures, grid, cost in zip(shifted, grids, costs, strict=True):
        found = functional.grid_sample(pictures, grid.expand(2, -1, -1, -1), align_corners=False)
        torch.sum(found.sub_(wanted).abs_(), dim=(0, 1), out=cost)
    return costs.mul_(1 / 12).clamp_(max=1).view(count, PLANES, rows, columns)


def plain_matching_costs(view: Tensor, sources: Tensor, projections: Tensor) -> Tensor:
    """The same costs, slower, easier to follow, and differentiable."""
    count, height, width = sources.shape
    rows, columns = height // 4, width // 4
    cells = pixel_grid(columns, rows, view.device).flatten(1)
    padded = functional.pad(sources[:, None], (1, 1, 1, 1))
    costs = []
    for inverse_depth in inverse_depth_at(torch.arange(PLANES, device=view.device)):
        points = projections[..., :3] @ cells + projections[..., 3:] * inverse_depth
        grid = (points[:, :2] / points[:, 2:].clamp(min=1e-3)).mT.view(count, rows, columns, 2)
        differences = []
        for down, across in product((0, 1), repeat=2):
            shifted = padded[..., 2 * down : 2 * down + height, 2 * across : 2 * across + width]
            found = functional.grid_sample(shifted, grid, align_corners=False)[:, 0]
            differences.append((found - view[down::2, across::2]).abs())
        costs.append(torch.stack(differences).mean(dim=0) / 3)
    return torch.stack(costs, dim=1).clamp(max=1)
