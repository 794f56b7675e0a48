"""Earlier estimates, carried into the current view and checked against its image.

A stored map has the channels log depth, its σ, the three of `appearance`, and any others that
are to come along. It stays in the view that it was made in, so that standing does not blur it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros.depth.anchor import Carry
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.change import change_between, changed_patches
from vmde_ros.geometry.neighbourhood import box_sum
from vmde_ros.geometry.warp import in_view, pixel_grid, sample

# Variance of log depth that is added...
_PER_TRAVEL = 0.01  # for moving by the whole depth
_PER_SECOND = 5e-5
_SUSPECT_STDDEV = 0.35  # where the image may have changed
_MAX_LANDING_ERROR = 1.0  # pixels


class Memory(NamedTuple):
    """What parallax has measured so far."""

    maps: Tensor  # (1, 5, h, w)
    scale_stddev: Tensor
    alarm: Tensor  # see `updated_alarm`

    @classmethod
    def empty(cls, width: int, height: int, device: torch.device) -> "Memory":
        return cls(*(torch.zeros(size, device=device) for size in ((1, 5, height, width), (), 2)))


class Recalled(NamedTuple):
    """What a stored map says of the current view, (B, 1, h, w) each."""

    belief: Belief  # unknown wherever the image has changed for certain
    changed: Tensor  # bool: wherever it may have
    floor: Tensor | None = None  # probability, NaN if unknown; from the single-image network


def recall_memory(maps: Tensor, carry: Carry, seen: Tensor) -> Recalled:
    """`seen` is the current view's appearance."""
    moved, landed = _carried(maps, carry)
    return _checked(moved, landed, carry, seen)


def recall_single_image(maps: Tensor, carry: Carry, seen: Tensor) -> Recalled:
    """Unlike parallax, it knows the depth of what travels along, which stays put in the image."""
    moved, landed = _carried(maps, carry)
    misfits = torch.cat([(each[:, 2:5] - seen).abs_().sum(1, True) for each in (maps, moved)], 1)
    if_put, if_moved = box_sum(misfits, 9).split(1, dim=1)
    stays = 2 * if_put < if_moved
    return _checked(torch.where(stays, maps, moved), landed | stays, carry, seen)


def _checked(maps: Tensor, landed: Tensor, carry: Carry, seen: Tensor) -> Recalled:
    log_depth, stddev = maps[:, :1], maps[:, 1:2]
    suspect, certain = changed_patches(change_between(maps[:, 2:5].detach(), seen, landed))
    seconds, travel = (each[:, None, None, None] for each in (carry.seconds, carry.travel))
    variance = torch.addcmul(_PER_SECOND * seconds, stddev, stddev)
    variance.addcdiv_(_PER_TRAVEL * travel, log_depth.exp())
    variance.add_(suspect, alpha=_SUSPECT_STDDEV**2).add_(certain | ~landed, alpha=UNKNOWN**2)
    floor = None
    if maps.shape[1] > 5:
        floor = maps[:, 5:].masked_fill(~landed | suspect & (maps[:, 5:] > 0.5), torch.nan)
    return Recalled(Belief(log_depth, variance.sqrt().clamp(max=UNKNOWN)), suspect, floor)


def _carried(maps: Tensor, carry: Carry) -> tuple[Tensor, Tensor]:
    """The maps in the new view, and which of its pixels the old one saw."""
    log_depth, stddev = maps[:, :1], maps[:, 1:2]
    pixels = pixel_grid(maps.shape[3], maps.shape[2], maps.device).flatten(1)
    # N(Tμ, RΣRᵀ) along the new optical axis: only the old depth's share of it is uncertain.
    shift = carry.ahead[:, 3, None, None, None]
    own_share = (carry.ahead[:, :3] @ pixels).view_as(log_depth) * log_depth.exp()
    moved = (own_share + shift).clamp(min=1e-3)
    stddev = ((moved - shift).abs() * stddev / moved).clamp(max=UNKNOWN)
    maps = torch.cat([moved.log(), stddev, maps[:, 2:]], dim=1)
    grid, landed = _where_seen_before(maps[:, :1].detach(), carry.back)
    return sample(maps, grid), landed


def _where_seen_before(moved_log_depth: Tensor, back: Tensor) -> tuple[Tensor, Tensor]:
    """For each new pixel, the old one that moved there, and whether there is one.

    A fixed-point search needs only look-ups, where scattering points would leave holes.
    """
    height, width = moved_log_depth.shape[2:]
    far = back[..., :3] @ pixel_grid(width, height, back.device).flatten(1)
    far = far.view(-1, 3, height, width)
    place = previous = far[:, :2] / far[:, 2:].clamp(min=1e-6)
    for _ in range(3):
        depth = sample(moved_log_depth, place.permute(0, 2, 3, 1)).exp_()
        points = torch.addcdiv(far, back[..., 3, None, None], depth)
        previous, place = place, points[:, :2] / points[:, 2:].clamp_(min=1e-6)
    across, down = (place - previous).abs_().unbind(1)
    settled = across.mul_(width).add_(down, alpha=height) < 2 * _MAX_LANDING_ERROR
    grid = place.permute(0, 2, 3, 1)
    return grid, (settled & in_view(grid))[:, None]
