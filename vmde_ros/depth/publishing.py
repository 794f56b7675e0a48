"""The last dense work: the shared error joins each pixel's own, and the mask is drawn."""

from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros import kernels
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.fusion import widened
from vmde_ros.depth.reliability import GROSS_FAILURES, within_tolerance
from vmde_ros.depth.step import Depth
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.points import cloud_rows, on_stride


class Demands(NamedTuple):
    """The settings of the same names."""

    tolerance: Tensor
    confidence: Tensor
    min_range: Tensor
    max_range: Tensor


class PublishingInputs(NamedTuple):
    demands: Demands
    log_gain: Tensor  # from the odometry's metres to true ones
    gain_stddev: Tensor
    ignored: Tensor | None  # (H, W) bool
    colours: Tensor | None  # (H, W), from `packed_colours`; they ask for the cloud
    points_stride: int


class DepthMaps(NamedTuple):
    maps: Tensor  # (3, H, W): depth, its standard deviation, reliability
    mask: Tensor  # (H, W) bool
    scale_stddev: Tensor  # of log depth: the part of that standard deviation which is shared
    points: Tensor | None  # a row for every pixel on the stride, the mask's pixels first


def publishable(fused: Depth, inputs: PublishingInputs, camera: Pinhole) -> DepthMaps:
    scale_stddev = torch.hypot(fused.scale_stddev, inputs.gain_stddev)
    drawn = _compiled_maps if kernels.suits(fused.belief.stddev) else _maps
    maps, mask = drawn(fused.belief, scale_stddev, inputs)
    points = None
    if inputs.colours is not None:
        pixels, kept = on_stride(mask, inputs.points_stride)
        kept_first = pixels.index_select(0, kept.byte().argsort(descending=True, stable=True))
        points = cloud_rows(maps.unbind(), inputs.colours, kept_first, camera)
    return DepthMaps(maps, mask, scale_stddev, points)


def _maps(belief: Belief, scale_stddev: Tensor, inputs: PublishingInputs) -> tuple[Tensor, Tensor]:
    demands = inputs.demands
    log_depth, relative = (each[0, 0] for each in widened(belief, scale_stddev))
    maps = log_depth.new_empty(3, *log_depth.shape)
    depth, stddev, reliability = maps
    torch.exp(log_depth + inputs.log_gain, out=depth)
    torch.mul(depth, relative, out=stddev)
    reliability.copy_(within_tolerance(relative, demands.tolerance))
    unknown = ~((relative < UNKNOWN / 2) & (depth < torch.inf))
    if inputs.ignored is not None:
        unknown |= inputs.ignored
    maps[:2].masked_fill_(unknown, torch.nan)
    mask = reliability.masked_fill_(unknown, 0) >= demands.confidence
    mask &= (depth >= demands.min_range) & (depth <= demands.max_range)
    return maps, mask


def _compiled_maps(
    belief: Belief, scale_stddev: Tensor, inputs: PublishingInputs
) -> tuple[Tensor, Tensor]:
    size = belief.stddev.shape[2:]
    maps, mask = torch.empty(3, *size), torch.empty(size, dtype=torch.bool)
    ignored = torch.zeros_like(mask) if inputs.ignored is None else inputs.ignored
    kernels.compiled.publish_maps(
        *kernels.arrays(belief.log_depth[0, 0], belief.stddev[0, 0], ignored),
        *map(float, (scale_stddev, inputs.log_gain, *inputs.demands)),
        *(GROSS_FAILURES, UNKNOWN),
        maps.numpy(),
        mask.numpy(),
    )
    return maps, mask
