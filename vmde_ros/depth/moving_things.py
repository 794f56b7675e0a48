"""Where a stored single-image map does not move as a still scene would.

Each function takes the stored `maps`, what has been `moved` into the current view so far, where
that `landed`, and the appearance that is `seen`. It replaces the patches that it fits better.
"""

import torch
from torch import Tensor

from vmde_ros import kernels
from vmde_ros.depth.anchor import Carry
from vmde_ros.depth.belief import UNKNOWN
from vmde_ros.geometry.neighbourhood import box_sum
from vmde_ros.geometry.warp import far_points, grid_of, in_view, pixel_grid, sample

_COMPANION, _FOLLOWED = 9, 7  # pixels: the side of the patch that must fit better
# Of log brightness, summed over the colours.
_CLEARLY_PUT, _NOISE = 0.06, 0.01
_BETTER = 1.5  # the flow was chosen to fit, so it must fit this much better
_FLOW_ERROR = 2.0  # pixels
_STRAY_STDDEV = 0.012  # of log depth for each pixel: what moves aside may also come nearer


def kept_in_place(maps: Tensor, moved: Tensor, landed: Tensor, seen: Tensor) -> tuple[Tensor, ...]:
    """What travels along stays put in the image."""
    if kernels.suits(maps):
        results = moved.numpy()[0], landed.numpy()[0, 0]
        kernels.compiled.keep_in_place(
            *kernels.arrays(maps[0], seen[0]), _COMPANION, _CLEARLY_PUT, *results
        )
        return moved, landed
    if_put, if_moved = _misfits(maps, moved, seen, _COMPANION)
    stays = 2 * if_put < if_moved
    maps = torch.where(stays, maps, moved)
    # A floor does not travel along, but a bumper may look like one.
    fixed = (if_moved - 2 * if_put > _CLEARLY_PUT * _COMPANION**2) & (maps[:, 5:] > 0.5)
    maps[:, 5:].masked_fill_(fixed, torch.nan)
    return maps, landed | stays


def along_flow(
    maps: Tensor, moved: Tensor, landed: Tensor, seen: Tensor, carry: Carry
) -> tuple[Tensor, ...]:
    """A thing comes nearer by the share of the camera's travel that its parallax shows."""
    assert carry.flow is not None
    if kernels.suits(maps):
        kernels.compiled.follow_flow(
            *kernels.arrays(maps[0], seen[0], carry.flow[0], carry.ahead[0], carry.back[0]),
            *(_FOLLOWED, _BETTER, _NOISE, _FLOW_ERROR, _STRAY_STDDEV, UNKNOWN),
            *(moved.numpy()[0], landed.numpy()[0, 0]),
        )
        return moved, landed
    height, width = maps.shape[2:]
    grid = pixel_grid(width, height, maps.device)[:2].permute(1, 2, 0) + carry.flow
    followed, far = sample(maps, grid), far_points(carry.back, height, width)
    across, down, constant, shift = carry.ahead[0]
    own = (across * grid[..., 0] + down * grid[..., 1] + constant) * followed[:, 0].exp()
    still = far + carry.back[..., 3, None, None] / (own + shift).clamp(min=1e-3)
    expected, found = (
        torch.stack([each[..., 0] * (width / 2), each[..., 1] * (height / 2)])
        for each in (grid_of(still) - grid_of(far), grid - grid_of(far))
    )
    share = ((expected * found).sum(0) + _FLOW_ERROR**2) / ((expected**2).sum(0) + _FLOW_ERROR**2)
    share = share.clamp(0, 1)
    depth, stray = (own + share * shift).clamp(min=1e-3), torch.hypot(*found - share * expected)
    stddev = torch.hypot(followed[:, 1] * own / depth, _STRAY_STDDEV * stray).clamp(max=UNKNOWN)
    followed = torch.cat([depth.log()[:, None], stddev[:, None], followed[:, 2:]], dim=1)

    if_followed, if_moved = _misfits(followed, moved, seen, _FOLLOWED)
    better = (_BETTER * if_followed + _NOISE * _FOLLOWED**2 < if_moved) & in_view(grid)[:, None]
    return torch.where(better, followed, moved), landed | better


def _misfits(first: Tensor, second: Tensor, seen: Tensor, side: int) -> tuple[Tensor, ...]:
    misfits = torch.cat([(each[:, 2:5] - seen).abs_().sum(1, True) for each in (first, second)], 1)
    return box_sum(misfits, side).split(1, dim=1)
