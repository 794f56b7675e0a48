"""Simulated pictures, made in worker processes while the network trains on the earlier ones."""

import itertools
import math
import multiprocessing
import os
from collections import deque
from multiprocessing.pool import AsyncResult
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.networks.single_image_head import TILT_STDDEV_RANGE, Viewpoint
from vmde_ros.simulation.stills import HAZARDOUS, SIZES, stills
from vmde_ros.simulation.textures import repaint_textures

SKY_DEPTH = 150.0  # metres
_PICTURES_PER_WORLD = 4
_SIZE_SHARES = (0.55, 0.23, 0.14, 0.08)  # about what `stills` gives
_HEIGHT_ERROR = 0.06  # so that it trusts the floor in view over the sizes that it knows


class Batch(NamedTuple):
    image: Tensor  # (B, 3, H, W) from 0 to 1
    viewpoint: Viewpoint
    log_depth: Tensor  # (B, 1, H/2, W/2), to the scale of the height that the viewpoint states
    floor: Tensor  # the same shape, bool
    pane: Tensor
    sky: Tensor

    def halved(self) -> "Batch":
        # The truth is that of one pixel in four, and so is the ray that goes with it.
        rays, *truth = (each[..., ::2, ::2] for each in (self.viewpoint.rays, *self[2:]))
        image = functional.avg_pool2d(self.image, 3, 2, 1, count_include_pad=False)
        return Batch(image, self.viewpoint._replace(rays=rays), *truth)


def _simulate(seed: int, hazards: float = HAZARDOUS) -> list[tuple[np.ndarray, ...]]:
    """Image; depth; 1 on floor and 2 on a pane; intrinsics, up, height and whether on wheels."""
    return [
        (
            still.image,
            still.depth.clip(max=SKY_DEPTH).astype(np.float16),
            (still.floor + 2 * still.pane).astype(np.uint8),
            np.array([*still.camera.intrinsics, *still.up, still.height, still.on_wheels], "f4"),
        )
        for still in stills(seed, _PICTURES_PER_WORLD, photographs=True, hazards=hazards)
    ]


def _start_worker() -> None:
    os.nice(3)  # the trainer comes first, but on a shared core it must not starve them
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    repaint_textures(None)  # each worker its own, so that the network cannot learn them by heart


class Simulators:
    """Make these before using CUDA, which does not survive a fork."""

    def __init__(self, workers: int, hazards: float = HAZARDOUS) -> None:
        self._workers, self._hazards = workers, hazards
        self._pool = multiprocessing.get_context("fork").Pool(workers, _start_worker)
        # They paint and compile while the device starts. Were this to fail in `_start_worker`,
        # the pool would start workers for ever, and say nothing.
        self._pool.map_async(_simulate, range(workers), 1)

    def __enter__(self) -> "Simulators":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.terminate()

    def start(self, first_seed: int) -> None:
        self._seeds = itertools.count(first_seed)
        self._pending = deque(self._submit() for _ in range(12 * self._workers))

    def take(self, worlds: int, wait: bool) -> list[tuple[np.ndarray, ...]]:
        """The pictures of up to that many worlds."""
        pictures: list[tuple[np.ndarray, ...]] = []
        for _ in range(worlds):
            if not wait and not self._pending[0].ready():
                break
            pictures += self._pending.popleft().get()
            self._pending.append(self._submit())
        return pictures

    def _submit(self) -> AsyncResult:
        return self._pool.apply_async(_simulate, (next(self._seeds), self._hazards))


class PictureStore:
    """About the latest `capacity` pictures, on the device."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self._random = np.random.default_rng(0)
        self._capacities = [math.ceil(share * capacity) for share in _SIZE_SHARES]
        self._counts = [0] * len(SIZES)
        self._stores = [
            (
                torch.empty(count, height, width, 3, dtype=torch.uint8, device=device),
                torch.empty(count, height, width, dtype=torch.float16, device=device),
                torch.empty(count, height, width, dtype=torch.uint8, device=device),
                torch.empty(count, 9, device=device),
            )
            for count, (width, height) in zip(self._capacities, SIZES, strict=True)
        ]

    def __len__(self) -> int:
        """All that were ever added."""
        return sum(self._counts)

    def add(self, picture: tuple[np.ndarray, ...]) -> None:
        size = SIZES.index(picture[1].shape[::-1])
        for store, values in zip(self._stores[size], picture, strict=True):
            slot = store[self._counts[size] % self._capacities[size]]
            slot.copy_(torch.from_numpy(values), non_blocking=True)
        self._counts[size] += 1

    def batch(self, count: int) -> Batch:
        """Of one size, each picture cropped, recoloured and given errors of calibration."""
        size = self._random.choice(len(SIZES), p=np.divide(self._counts, len(self)))
        stores, filled = self._stores[size], min(self._counts[size], self._capacities[size])
        chosen = torch.randint(filled, (count,), device=stores[0].device)
        image, depth, kind, stated = (store[chosen] for store in stores)
        intrinsics, up, height, on_wheels = stated.split([4, 3, 1, 1], dim=1)
        truth = torch.stack([depth.float(), kind.float()], dim=1)
        image, truth, rays, up = _cropped(image, truth, intrinsics, up)
        depth, kind = truth.split(1, dim=1)
        viewpoint, log_scale = _as_calibrated(rays, up, height[:, 0], on_wheels[:, 0] > 0)
        log_depth = depth.log() + log_scale.view(-1, 1, 1, 1)
        return Batch(
            recoloured(image), viewpoint, log_depth, kind == 1, kind == 2, depth >= SKY_DEPTH
        )


def _cropped(
    image: Tensor, truth: Tensor, intrinsics: Tensor, up: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A random part of each picture, mirrored one time in two."""
    count, _, height, width = truth.shape
    share = 1 - 0.3 * torch.rand_like(up[:, :1]) ** 2
    centre = (1 - share) * (2 * torch.rand_like(up[:, :2]) - 1)
    flip = torch.where(torch.rand_like(share) < 0.5, -1.0, 1.0)
    affine = torch.cat(
        [torch.diag_embed(torch.cat([share * flip, share], 1)), centre[..., None]], 2
    )
    fine = functional.affine_grid(affine, [count, 1, height, width], align_corners=False)
    half = functional.affine_grid(affine, [count, 1, height // 2, width // 2], False)
    image = functional.grid_sample(
        image.permute(0, 3, 1, 2) / 255, fine, "bilinear", "border", False
    )
    truth = functional.grid_sample(truth, half, "nearest", "border", False)
    fx, fy, cx, cy = intrinsics.T[..., None, None]
    x = (((half[..., 0] + 1) * width - 1) / 2 - cx) / fx * flip[..., None]
    y = (((half[..., 1] + 1) * height - 1) / 2 - cy) / fy
    rays = torch.stack([x, y, torch.ones_like(x)], dim=1)
    return image, truth, rays, torch.cat([up[:, :1] * flip, up[:, 1:]], dim=1)


def _as_calibrated(
    rays: Tensor, up: Tensor, height: Tensor, on_wheels: Tensor
) -> tuple[Viewpoint, Tensor]:
    """What a robot would believe, and the log of its height over the true one."""
    low, high = TILT_STDDEV_RANGE
    tilt_stddev = low * (high / low) ** torch.rand_like(height)
    outlier = 1 + 1.5 * (torch.rand_like(height) < 0.15)
    up = functional.normalize(up + (outlier * tilt_stddev)[:, None] * torch.randn_like(up), dim=1)
    has_floor = torch.rand_like(height) < torch.where(on_wheels, 0.88, 0.2)
    has_up = has_floor | (torch.rand_like(height) < 0.4)
    log_scale = _HEIGHT_ERROR * torch.randn_like(height) * has_floor
    stated_height = height * log_scale.exp() * has_floor
    return Viewpoint(rays, up * has_up[:, None], tilt_stddev, stated_height), log_scale


def recoloured(image: Tensor) -> Tensor:
    """As other cameras would show it: sharpness, colour, vignetting, contrast and noise."""
    count, _, height, width = image.shape

    def normal(stddev: float, *shape: int) -> Tensor:
        return stddev * torch.randn(count, *shape or (1, 1, 1), device=image.device)

    blurred = functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)
    image = image + (normal(0.7) + 0.6).clamp(-1, 2) * (image - blurred)
    image = torch.lerp(image, image.roll(1, dims=1), normal(0.15))
    image = torch.lerp(image.mean(1, keepdim=True), image, normal(0.3).exp())
    shading = functional.interpolate(normal(0.12, 1, 3, 4), (height, width), mode="bilinear")
    image = image * (shading + normal(0.15) + normal(0.05, 3, 1, 1)).exp()
    image = image.clamp(1e-4, 1) ** normal(0.15).exp()
    image = torch.lerp(image, image * image * (3 - 2 * image), (normal(0.5) + 0.2).clamp(-0.5, 1))
    # Some cameras have little dynamic range: their shadows are black and their sunlight is white.
    harshness = normal(0.25).clamp(min=0)
    image = (image - 0.25 * harshness) * (1 + 1.5 * harshness)
    return (image + normal(0.01) * torch.randn_like(image)).clamp(0, 1)
