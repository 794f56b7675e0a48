"""All of a frame's dense work, as one fixed-shape step on one device."""

from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros.backends.loading import Networks
from vmde_ros.depth.belief import UNKNOWN, Belief, cautious, enlarged
from vmde_ros.depth.fusion import fuse_scaled, with_shared_doubt
from vmde_ros.depth.motion import MotionSource
from vmde_ros.depth.motion_plan import MotionPlan
from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.depth.site_model import Shown, learned
from vmde_ros.frame import Lap
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.points import cloud_rows, on_stride


class Demands(NamedTuple):
    """The settings of the same names."""

    tolerance: Tensor
    confidence: Tensor
    min_range: Tensor
    max_range: Tensor
    odometry_scale_error: Tensor


class Job(NamedTuple):
    motion: MotionPlan | None
    shown: Shown | None
    demands: Demands
    ignored: Tensor | None  # (H, W) bool
    colours: Tensor | None  # (H, W), from `packed_colours`; they ask for the cloud
    points_stride: int


class Result(NamedTuple):
    maps: Tensor  # (3, H, W): depth, its standard deviation, reliability
    mask: Tensor  # (H, W) bool
    scale_doubt: Tensor  # the memory's
    points: Tensor | None  # a row for every pixel on the stride, the mask's pixels first


class PerPixelStep:
    def __init__(self, networks: Networks, camera: Pinhole, device: torch.device, lap: Lap) -> None:
        self._networks, self._camera, self._device, self._lap = networks, camera, device, lap
        self._motion = MotionSource(networks.parallax, camera, device, lap)

    def __call__(self, job: Job) -> Result:
        demands = job.demands
        log_depth, relative = with_shared_doubt(self._belief(job), demands.odometry_scale_error)
        maps = log_depth.new_empty(3, *log_depth.shape[2:])
        depth, stddev, reliability = maps
        torch.exp(log_depth[0, 0], out=depth)
        torch.mul(depth, relative[0, 0], out=stddev)
        reliability.copy_(within_tolerance(relative[0, 0], demands.tolerance))
        unknown = ~((relative[0, 0] < UNKNOWN / 2) & (depth < torch.inf))
        if job.ignored is not None:
            unknown |= job.ignored
        maps[:2].masked_fill_(unknown, torch.nan)
        mask = reliability.masked_fill_(unknown, 0) >= demands.confidence
        mask &= (depth >= demands.min_range) & (depth <= demands.max_range)

        points = None
        if job.colours is not None:
            pixels, kept = on_stride(mask, job.points_stride)
            kept_first = pixels.index_select(0, kept.byte().argsort(descending=True, stable=True))
            points = cloud_rows(maps.unbind(), job.colours, kept_first, self._camera)
        return Result(maps, mask, self._motion.memory.scale_doubt, points)

    def _belief(self, job: Job) -> Belief:
        size = self._camera.height, self._camera.width
        if job.shown:
            assert self._networks.single_image
            belief, learned_doubt = learned(self._networks.single_image, job.shown, size)
            self._lap("single-image network")
            if job.motion is None:
                return belief
            moved, doubt = self._motion.estimate(job.motion)
            return fuse_scaled(enlarged(cautious(moved), size), doubt, belief, learned_doubt)
        if job.motion:
            moved, doubt = self._motion.estimate(job.motion)
            return enlarged(with_shared_doubt(cautious(moved), doubt), size)
        nothing = torch.full((1, 1, *size), UNKNOWN, device=self._device)
        return Belief(torch.zeros_like(nothing), nothing)
