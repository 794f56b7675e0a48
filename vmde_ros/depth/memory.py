"""Earlier estimates, carried into the current view and checked against its image.

A stored map has the channels log depth, its σ, the three of `appearance`, and any others that
are to come along. It stays in the view that it was made in, so that standing does not blur it.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros import kernels
from vmde_ros.depth.anchor import Carry
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.change import change_between, changed_patches
from vmde_ros.depth.moving_things import along_flow, kept_in_place
from vmde_ros.geometry.warp import far_points, grid_of, in_view, pixel_grid, sample

# Variance of log depth that is added...
_PER_TRAVEL = 0.01  # for moving by the whole depth
_PER_SECOND = 5e-5
SUSPECT_STDDEV = 0.35  # where the image may have changed
_MAX_LANDING_ERROR, _MAX_MISS = 1.0, 0.04  # pixels, or else log depth
_LEAST_STEP = 0.25
_TOLERATED_MISPLACEMENT = 0.4  # pixels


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
    # From the single-image network alone:
    floor: Tensor | None = None  # probability, NaN if unknown
    unseen: Tensor | None = None  # bool: turned into view since; the depth is a neighbour's


def recall_memory(maps: Tensor, carry: Carry, seen: Tensor) -> Recalled:
    """`seen` is the current view's appearance."""
    moved, landed, _ = _carried(maps, carry)
    return _checked(moved, landed, change_between(moved[:, 2:5].detach(), seen, landed), carry)


def recall_single_image(maps: Tensor, carry: Carry, seen: Tensor) -> Recalled:
    """Unlike parallax, it knows the depth of what moves, so that is followed."""
    moved, landed, flow = _carried(maps, carry)
    moved, landed = kept_in_place(maps, moved, landed, seen)
    maps, landed = (
        (moved, landed) if carry.flow is None else along_flow(maps, moved, landed, seen, carry)
    )
    # A rough depth carries a pixel to a rough place, where the images differ even if nothing has
    # changed.
    misplacement = flow * maps[:, 1:2] / _TOLERATED_MISPLACEMENT
    change = change_between(maps[:, 2:5], seen, landed) / (1 + misplacement**2)
    turned = grid_of(far_points(carry.back, *maps.shape[2:]))
    unseen = ~(landed | in_view(turned)[:, None])
    return _checked(maps, landed, change, carry)._replace(unseen=unseen)


def _checked(maps: Tensor, landed: Tensor, change: Tensor, carry: Carry) -> Recalled:
    log_depth, stddev = maps[:, :1], maps[:, 1:2]
    suspect, certain = changed_patches(change)
    if kernels.suits(maps):
        flags = (each.numpy()[0, 0] for each in (landed, suspect, certain))
        ageing = _PER_SECOND * float(carry.seconds), _PER_TRAVEL * float(carry.travel)
        kernels.compiled.widen_recalled(*flags, *ageing, SUSPECT_STDDEV, UNKNOWN, maps.numpy()[0])
        return Recalled(
            Belief(log_depth, stddev), suspect, maps[:, 5:] if maps.shape[1] > 5 else None
        )
    seconds, travel = (each[:, None, None, None] for each in (carry.seconds, carry.travel))
    variance = torch.addcmul(_PER_SECOND * seconds, stddev, stddev)
    variance.addcdiv_(_PER_TRAVEL * travel, log_depth.exp())
    variance.add_(suspect, alpha=SUSPECT_STDDEV**2).add_(certain | ~landed, alpha=UNKNOWN**2)
    floor = None
    if maps.shape[1] > 5:
        floor = maps[:, 5:].masked_fill(~landed | suspect & (maps[:, 5:] > 0.5), torch.nan)
    return Recalled(Belief(log_depth, variance.sqrt().clamp(max=UNKNOWN)), suspect, floor)


def _carried(maps: Tensor, carry: Carry) -> tuple[Tensor, Tensor, Tensor]:
    """The maps in the new view, which of its pixels the old one saw, and their parallax."""
    log_depth, stddev = maps[:, :1], maps[:, 1:2]
    if kernels.suits(maps):
        carried, flow = torch.empty(maps.shape), torch.empty(stddev.shape)
        landed = torch.empty(stddev.shape, dtype=torch.bool)
        kernels.compiled.carry_maps(
            *kernels.arrays(maps[0], carry.ahead[0], carry.back[0]),
            *(_MAX_LANDING_ERROR, _MAX_MISS, _LEAST_STEP, UNKNOWN),
            *(carried.numpy()[0], landed.numpy()[0, 0], flow.numpy()[0, 0]),
        )
        return carried, landed, flow
    pixels = pixel_grid(maps.shape[3], maps.shape[2], maps.device).flatten(1)
    # N(Tμ, RΣRᵀ) along the new optical axis: only the old depth's share of it is uncertain.
    shift = carry.ahead[:, 3, None, None, None]
    own_share = (carry.ahead[:, :3] @ pixels).view_as(log_depth) * log_depth.exp()
    moved = (own_share + shift).clamp(min=1e-3)
    stddev = ((moved - shift).abs() * stddev / moved).clamp(max=UNKNOWN)
    moved = moved.log()
    grid, landed, flow = _where_seen_before(log_depth.detach(), moved.detach(), carry.back)
    return sample(torch.cat([moved, stddev, maps[:, 2:]], dim=1), grid), landed, flow


def _where_seen_before(log_depth: Tensor, moved: Tensor, back: Tensor) -> tuple[Tensor, ...]:
    """For each new pixel, the old one that moved there, whether there is one, and its parallax.

    It solves for the depth that leads back to a pixel whose `moved` log depth is the same. That
    needs only look-ups, where scattering points would leave holes. The first guess is right for
    a floor or a wall that the camera moves along, and the second for what it faces.
    """
    height, width = moved.shape[2:]
    far = far_points(back, height, width)

    def place(guess: Tensor) -> Tensor:
        return grid_of(far.addcdiv(back[..., 3, None, None], guess.exp()))

    def pixels(shift: Tensor) -> Tensor:
        across, down = shift.abs_().unbind(-1)
        return across.mul_(width / 2).add_(down, alpha=height / 2)[:, None]

    turned = grid_of(far)
    guess = sample(log_depth, turned)
    step = miss = sample(moved, place(guess)) - guess
    for _ in range(2):
        guess = guess + step
        previous, grid = miss, place(guess)
        miss = sample(moved, grid) - guess
        # The secant method, too cautious to settle on the ramp between two surfaces.
        step = miss * (step / (previous - miss)).nan_to_num(1.0).clamp(_LEAST_STEP, 1)
    settled = pixels(place(guess + miss) - grid) < _MAX_LANDING_ERROR
    landed = (settled | (miss.abs() < _MAX_MISS)) & in_view(grid)[:, None]
    return grid, landed, pixels(grid - turned)
