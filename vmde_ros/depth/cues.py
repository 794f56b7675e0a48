"""What the error model is told about each pixel, at half the working resolution."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros import kernels
from vmde_ros.arrays import floats, nanmedian
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.floor import Floor
from vmde_ros.geometry.neighbourhood import box_sum
from vmde_ros.geometry.warp import pixel_grid, resample

_FLOOR_SLOPE = 0.02  # radians by which a floor may fall away from its plane
_USEFUL_STDDEV = 0.5  # of the ratio of the two sources at one pixel
_MIN_USEFUL_SHARE = 0.02
_SAME_SURFACE = 0.3  # of log depth
_ABOVE_FLOOR = 0.2  # of log depth
_HIDDEN_FOOT = 10.0  # of log depth, for each second of traffic
_MOST_HIDDEN = 0.15  # enough to leave the mask; with more, it could not be placed as an obstacle
_UNSEEN_STDDEV = 0.5  # too wide to place an obstacle or a floor
_UNCHANGED_STDDEV = 0.3  # a suspected change, which also leaves the floor unknown, has more
_FIXED_STDDEV, _FIXED_PATCH = 0.075, 15  # just outside the mask; pixels
_SURE = 0.06  # σ at about which a pixel enters the mask


class SingleImage(NamedTuple):
    belief: Belief
    floor: Tensor  # probability; NaN if unknown
    unseen: Tensor  # bool: the depth is only that of the nearest pixel that it saw
    shared_stddev: Tensor
    knows_metres: Tensor  # 1 if the floor gave its scale, else 0


class Cues(NamedTuple):
    """Maps, or single numbers that hold for the whole frame. Depths are logarithms."""

    motion: Tensor  # the depth by parallax and memory
    motion_stddev: Tensor
    motion_scale_stddev: Tensor  # UNKNOWN if there is no such depth
    traffic: Tensor  # see `updated_traffic`
    single: Tensor  # the depth by the single-image network
    single_stddev: Tensor
    single_scale_stddev: Tensor
    knows_metres: Tensor
    on_floor: Tensor  # probability
    ratio: Tensor  # single - motion, over the pixels where both are surest; 0 if there are none
    ratio_stddev: Tensor  # those pixels' typical σ by motion; UNKNOWN if there are none
    misfit: Tensor  # by how much those pixels typically differ from that
    local_ratio: Tensor  # what the pixel's surroundings add to the ratio
    plane: Tensor  # where the ray meets the floor's plane
    plane_stddev: Tensor  # UNKNOWN if it does not
    farthest: Tensor  # where the floor must have been met
    sunken: Tensor  # by how much the foot of the pixel's surface lies beyond that


def floor_plane(floor: Floor | None, camera: Pinhole, log_gain: float) -> Tensor:
    """(3, 3): from a pixel's grid coordinates to the floor's inverse depth, the σ of that, and
    the least inverse depth that the floor allows."""
    if floor is None:
        return torch.zeros(3, 3)
    downward, tilt = -floor.up @ np.linalg.inv(camera.grid_matrix), np.array([0, 0, 1.0])
    least = downward - (2 * floor.tilt_stddev + _FLOOR_SLOPE) * tilt
    least /= 1 + 2 * floor.height_stddev / floor.height
    stddev = np.hypot(floor.tilt_stddev, floor.unconfirmed_tilt) * tilt
    stddev += floor.unconfirmed_height * downward
    return floats(np.stack([downward, stddev, least]) * np.exp(log_gain) / floor.height)


def gather_cues(
    motion: Belief, scale_stddev: Tensor, traffic: Tensor, single: SingleImage | None, floor: Tensor
) -> Cues:
    height, width = motion.log_depth.shape[2:]
    planes = (floor @ pixel_grid(width, height, floor.device).flatten(1)).clamp(min=1e-6)
    inverse_depth, plane_stddev, least = planes.view(3, *motion.log_depth.shape)
    farthest = -least.log()
    zero, sunken = torch.zeros_like(scale_stddev), _sunken(motion, farthest)
    ratio, ratio_stddev, misfit, local_ratio = zero, zero + UNKNOWN, zero, zero
    if single:
        ratio, ratio_stddev, misfit = _compared(motion, single.belief)
        local_ratio = _local_ratio(motion, single.belief, ratio)
        useful = (motion.stddev < _USEFUL_STDDEV).float().mean() > _MIN_USEFUL_SHARE
        scale_stddev = torch.where(useful, scale_stddev, UNKNOWN)
        # What a turn brings into view has next to no parallax, and is more like its neighbours.
        guessed = single.unseen & (motion.stddev < UNKNOWN / 10)
        stddev = single.belief.stddev.masked_fill(guessed, _UNSEEN_STDDEV)
        single = single._replace(belief=single.belief._replace(stddev=stddev))
    else:
        single = SingleImage(Belief(zero, zero + UNKNOWN), zero, zero, zero + UNKNOWN, zero)
        # A body that clears the road shows no sunken foot, and only its look would give it away.
        stands = (motion.log_depth + inverse_depth.log() < -_ABOVE_FLOOR) & (floor != 0).any()
        sunken = sunken.maximum((_HIDDEN_FOOT * traffic).clamp(max=_MOST_HIDDEN) * stands)
    return Cues(
        *motion,
        scale_stddev,
        traffic,
        *single.belief,
        single.shared_stddev,
        single.knows_metres,
        single.floor.nan_to_num(),
        ratio,
        ratio_stddev,
        misfit,
        local_ratio,
        -inverse_depth.log(),
        torch.where(least > 1e-6, plane_stddev / inverse_depth, UNKNOWN),
        farthest,
        sunken,
    )


def doubting_a_fixed_floor(belief: Belief, single: SingleImage) -> Belief:
    """Both networks take a bumper for floor until it has been found to be fixed. So σ is widened
    around what looked like floor, but has kept its place in the picture instead of moving."""
    put = single.floor.isnan() & (single.belief.stddev < _UNCHANGED_STDDEV)
    around = box_sum(put.float(), _FIXED_PATCH) > _FIXED_PATCH**2 / 5
    return belief._replace(stddev=belief.stddev.maximum(_FIXED_STDDEV * around))


def _sunken(motion: Belief, farthest: Tensor) -> Tensor:
    """A repeating wall, or a vehicle that is being overtaken, matches well and too far. Only its
    foot shows that, by lying beyond the floor. The rest stands above it, at about its depth."""
    beyond = (motion.log_depth - farthest).clamp(0, 1) * (motion.stddev < _USEFUL_STDDEV)
    worst, row = (box_sum(beyond, 5) / 25).max(dim=2, keepdim=True)
    return worst * ((motion.log_depth - motion.log_depth.gather(2, row)).abs() < _SAME_SURFACE)


def _compared(motion: Belief, single: Belief) -> tuple[Tensor, Tensor, Tensor]:
    if kernels.suits(motion.stddev):
        result, maps = (
            floats(np.array([0, UNKNOWN, 0])),
            (each[0, 0] for each in (*motion, *single)),
        )
        limits = _USEFUL_STDDEV, _MIN_USEFUL_SHARE
        kernels.compiled.compare_sources(*kernels.arrays(*maps), *limits, result.numpy())
        return result[0], result[1], result[2]
    sparse = (..., slice(1, None, 3), slice(1, None, 3))
    stddev = torch.hypot(motion.stddev[sparse], single.stddev[sparse])
    useful = stddev < _USEFUL_STDDEV
    surer = stddev <= nanmedian(torch.where(useful, stddev, torch.nan))
    ratios = torch.where(surer, single.log_depth[sparse] - motion.log_depth[sparse], torch.nan)
    enough = useful.float().mean() > _MIN_USEFUL_SHARE
    ratio = nanmedian(ratios)
    misfit = nanmedian((ratios - ratio).abs())
    typical = nanmedian(torch.where(surer, motion.stddev[sparse], torch.nan))
    return ratio.where(enough, 0), typical.where(enough, UNKNOWN), misfit.where(enough, 0)


def _local_ratio(motion: Belief, single: Belief, ratio: Tensor) -> Tensor:
    """A single image errs by whole surfaces, so where parallax is sure it corrects those nearby."""
    sparse = (..., slice(1, None, 4), slice(1, None, 4))
    residual = (single.log_depth[sparse] - motion.log_depth[sparse] - ratio).clamp(-0.5, 0.5)
    weight = (single.stddev[sparse] < 1) / (1 + (motion.stddev[sparse] / _SURE) ** 2) ** 2
    sums = box_sum(box_sum(torch.cat([weight * residual, weight], dim=1), 5), 5) / 5**4
    return resample(sums[:, :1] / (sums[:, 1:] + _MIN_USEFUL_SHARE), motion.log_depth.shape[2:])
