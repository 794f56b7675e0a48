"""The last estimate, carried into the current view as a source."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.estimation.belief import UNKNOWN, Belief
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.warp import in_view, move_points, sample, sampling_grid

# Variance of log depth that is added...
_PER_TRAVEL = 0.01  # for moving by the whole depth
_PER_SECOND = 5e-5
_MAX_LANDING_ERROR = 1.0  # pixels
# A small change of log brightness may be a new thing, or only a glint.
_SUSPECT_CHANGE, _CERTAIN_CHANGE = 0.07, 0.25
_SUSPECT_STDDEV = 0.35
_CHANGE_PER_SLOPE = 0.7  # pixels of misalignment that are forgiven


@dataclass
class Memory:
    """It stays in the view that last measured it, so that standing still does not blur it."""

    frame: Frame
    belief: Belief
    scale_doubt: float
    unit: float  # the scene's typical inverse depth
    appearance: Tensor  # (1, 3, h, w)
    view_from_memory: np.ndarray  # (4, 4); the owner keeps it current

    def carried(self, frame: Frame, seen: Tensor) -> Belief:
        """What is known of `frame`, whose appearance is `seen`. Whatever has changed is unknown."""
        height, width = seen.shape[2:]
        camera = frame.camera.resized(width, height)
        view_from_memory = torch.from_numpy(self.view_from_memory).to(seen)[None]
        rays = camera.rays(seen.device)[None]
        # N(Tμ, RΣRᵀ) along the new optical axis: only the old depth's share of it is uncertain.
        old_points = rays * self.belief.log_depth.exp()
        moved = move_points(view_from_memory, old_points)[:, 2:].clamp(min=1e-3)
        stddev = self.belief.stddev * (moved - view_from_memory[0, 2, 3]).abs() / moved
        maps = torch.cat([moved.log(), stddev.clamp(max=UNKNOWN), self.appearance], dim=1)

        grid, landed = _where_seen_before(maps[:, :1], view_from_memory, rays, camera)
        log_depth, stddev, before = sample(maps, grid).split([1, 1, 3], dim=1)
        travel = float(np.linalg.norm(self.view_from_memory[:3, 3]))
        age = (frame.stamp - self.frame.stamp) / NANOSECONDS
        variance = stddev**2 + _PER_SECOND * age
        variance = variance + _PER_TRAVEL * travel * torch.exp(-log_depth)
        change = change_between(before, seen, landed)
        variance = variance + _SUSPECT_STDDEV**2 * _patches(change > _SUSPECT_CHANGE)
        valid = landed & ~_patches(change > _CERTAIN_CHANGE)
        return Belief(log_depth, torch.where(valid, variance.sqrt().clamp(max=UNKNOWN), UNKNOWN))


def appearance(frame: Frame, device: torch.device) -> Tensor:
    """(1, 3, H / 2, W / 2): log brightness, so that a change of exposure is one offset."""
    half = cv2.resize(frame.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    planes = np.ascontiguousarray(half.transpose(2, 0, 1))
    return torch.log(torch.from_numpy(planes).to(device)[None] + 25.0)


def change_between(before: Tensor, now: Tensor, comparable: Tensor) -> Tensor:
    """(1, 1, h, w): how much more two aligned appearances differ than light and jitter explain."""
    difference = now - before
    sparse = torch.where(comparable, difference, torch.nan)[..., ::4, ::4]
    exposure = sparse.flatten().nanmedian().nan_to_num().clamp(-0.3, 0.3)
    grey = torch.cat([before, now]).mean(dim=1, keepdim=True)
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).abs()
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).abs()
    # Only an edge that is in both pictures can be misaligned.
    slope = (across + down).amin(dim=0, keepdim=True) / 2
    excess = (difference - exposure).abs().amax(dim=1, keepdim=True) - _CHANGE_PER_SLOPE * slope
    return excess * comparable


def _patches(outliers: Tensor) -> Tensor:
    """Parts of a new thing happen to look like what they hide, so neighbours count too."""
    return _box_sum(outliers.float(), 5) >= 3


def _box_sum(maps: Tensor, side: int) -> Tensor:
    padded = functional.pad(maps, (side // 2,) * 4)
    height, width = maps.shape[2:]
    rows = sum((padded[..., i : i + height, :] for i in range(1, side)), padded[..., :height, :])
    return sum((rows[..., i : i + width] for i in range(1, side)), rows[..., :width])


def _where_seen_before(
    moved_log_depth: Tensor, view_from_memory: Tensor, rays: Tensor, camera: Pinhole
) -> tuple[Tensor, Tensor]:
    """For each new pixel, the old one that moved there, and whether there is one.

    A fixed-point search needs only look-ups, where scattering points would leave holes.
    """
    memory_from_view = torch.linalg.inv(view_from_memory)
    far = (memory_from_view[:, :3, :3] @ rays.flatten(2)).reshape(rays.shape)
    grid = previous = sampling_grid(far, camera)
    for _ in range(3):
        inverse_depth = torch.exp(-sample(moved_log_depth, grid))
        points = far + memory_from_view[:, :3, 3, None, None] * inverse_depth
        previous, grid = grid, sampling_grid(points, camera)
    miss = (grid - previous).abs()
    settled = miss[..., 0] * camera.width + miss[..., 1] * camera.height < 2 * _MAX_LANDING_ERROR
    return grid, (settled & in_view(grid))[:, None]
