"""The last estimate, carried into the current view as a source."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.arrays import floats, nanmedian
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.neighbourhood import box_sum
from vmde_ros.geometry.warp import grid_projection, in_view, pixel_grid, sample
from vmde_ros.tracking.window import Window

# Variance of log depth that is added...
_PER_TRAVEL = 0.01  # for moving by the whole depth
_PER_SECOND = 5e-5
_MAX_LANDING_ERROR = 1.0  # pixels
# A small change of log brightness may be a new thing, or only a glint.
_SUSPECT_CHANGE, _CERTAIN_CHANGE = 0.07, 0.25
_SUSPECT_STDDEV = 0.35
_CHANGE_PER_SLOPE = 0.7  # pixels of misalignment that are forgiven


class Memory(NamedTuple):
    """It stays in the view that last measured it, so that standing still does not blur it."""

    maps: Tensor  # (1, 5, h, w): log depth, its σ, and the `appearance`
    scale_stddev: Tensor
    alarm: Tensor  # see `updated_alarm`

    @classmethod
    def empty(cls, width: int, height: int, device: torch.device) -> "Memory":
        return cls(*(torch.zeros(size, device=device) for size in ((1, 5, height, width), (), 2)))


class Carry(NamedTuple):
    """The way from the view that the memory lies in to the current one."""

    ahead: Tensor  # (4,): the last row of the `grid_projection` from the memory
    back: Tensor  # (3, 4): the one to the memory
    age_variance: Tensor
    travel_variance: Tensor  # for an inverse depth of 1 per metre
    scale_stddev: Tensor  # that the way adds


@dataclass(frozen=True)
class Anchor:
    """The view that the memory lies in. Poses stay on the CPU, and the maps on the device."""

    stamp: int
    unit: float  # the scene's typical inverse depth
    view_from_memory: np.ndarray = field(default_factory=lambda: np.eye(4))
    by_odometry: np.ndarray = field(default_factory=lambda: np.eye(4))

    @property
    def travel(self) -> float:
        return float(np.linalg.norm(self.view_from_memory[:3, 3]))

    @property
    def agreed_travel(self) -> float:
        """Both must say so: wheels spin, and traffic moves the picture of a robot that stands."""
        return min(self.travel, float(np.linalg.norm(self.by_odometry[:3, 3])))

    def stepped(self, window: Window) -> "Anchor":
        return replace(
            self,
            view_from_memory=window.newest_step @ self.view_from_memory,
            by_odometry=window.odometry_step @ self.by_odometry,
        )

    def carry(self, window: Window) -> Carry:
        poses = np.stack([self.view_from_memory, np.linalg.inv(self.view_from_memory)])
        ahead, back = grid_projection(poses, window.camera)
        seconds = (window.frames[-1].stamp - self.stamp) / NANOSECONDS
        disputed = float(np.linalg.norm((self.by_odometry - self.view_from_memory)[:3, 3]))
        variances = _PER_SECOND * seconds, _PER_TRAVEL * self.travel
        return Carry(*map(floats, (ahead[2], back, *variances, disputed * self.unit)))


def carried(maps: Tensor, carry: Carry, seen: Tensor) -> tuple[Belief, Tensor]:
    """What a memory's `maps` say of the view with the appearance `seen`, and where that has
    changed. Whatever has changed is unknown."""
    log_depth, stddev, before = maps.split([1, 1, 3], dim=1)
    pixels = pixel_grid(maps.shape[3], maps.shape[2], maps.device).flatten(1)
    # N(Tμ, RΣRᵀ) along the new optical axis: only the old depth's share of it is uncertain.
    own_share = (carry.ahead[:3] @ pixels).view_as(log_depth) * log_depth.exp()
    moved = (own_share + carry.ahead[3]).clamp(min=1e-3)
    stddev = ((moved - carry.ahead[3]).abs() * stddev / moved).clamp(max=UNKNOWN)
    maps = torch.cat([moved.log(), stddev, before], dim=1)

    grid, landed = _where_seen_before(maps[:, :1].detach(), carry.back)
    log_depth, stddev, before = sample(maps, grid).split([1, 1, 3], dim=1)
    change = change_between(before.detach(), seen, landed)
    suspect, certain = _patches(torch.cat([change > _SUSPECT_CHANGE, change > _CERTAIN_CHANGE]))
    variance = torch.addcmul(carry.age_variance, stddev, stddev)
    variance.addcdiv_(carry.travel_variance, log_depth.exp())
    variance.add_(suspect, alpha=_SUSPECT_STDDEV**2).add_(certain | ~landed, alpha=UNKNOWN**2)
    return Belief(log_depth, variance.sqrt().clamp(max=UNKNOWN)), suspect[None]


def _where_seen_before(moved_log_depth: Tensor, back: Tensor) -> tuple[Tensor, Tensor]:
    """For each new pixel, the old one that moved there, and whether there is one.

    A fixed-point search needs only look-ups, where scattering points would leave holes.
    """
    height, width = moved_log_depth.shape[2:]
    far = (back[:, :3] @ pixel_grid(width, height, back.device).flatten(1)).view(3, height, width)
    place = previous = far[:2] / far[2].clamp(min=1e-6)
    for _ in range(3):
        depth = sample(moved_log_depth, place.permute(1, 2, 0)[None])[0].exp_()
        points = torch.addcdiv(far, back[:, 3, None, None], depth)
        previous, place = place, points[:2] / points[2].clamp_(min=1e-6)
    across, down = (place - previous).abs_()
    settled = across.mul_(width).add_(down, alpha=height) < 2 * _MAX_LANDING_ERROR
    grid = place.permute(1, 2, 0)[None]
    return grid, (settled & in_view(grid))[:, None]


def appearance(picture: Tensor) -> Tensor:
    """(h, w, 3) uint8 to (1, 3, h, w) log brightness, so that a change of exposure is an offset."""
    planes = picture.permute(2, 0, 1).to(torch.float32, memory_format=torch.contiguous_format)
    return planes.add_(25).log_()[None]


def change_between(before: Tensor, now: Tensor, comparable: Tensor) -> Tensor:
    """(1, 1, h, w): how much more two aligned appearances differ than light and jitter explain."""
    difference = now - before
    sparse = torch.where(comparable[..., ::4, ::4], difference[..., ::4, ::4], torch.nan)
    exposure = nanmedian(sparse).nan_to_num().clamp(-0.3, 0.3)
    grey = torch.cat([each.sum(dim=1, keepdim=True) for each in (before, now)], dim=1)
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).abs_()
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).abs_()
    # Only an edge that is in both pictures can be misaligned.
    slope = torch.minimum(*across.add_(down)[0]) / 6
    excess = difference.sub_(exposure).abs_().amax(dim=1, keepdim=True)
    return excess.sub_(slope, alpha=_CHANGE_PER_SLOPE).mul_(comparable)


def _patches(outliers: Tensor) -> Tensor:
    """Parts of a new thing happen to look like what they hide, so neighbours count too."""
    return box_sum(outliers.view(torch.uint8), 5) >= 3
