"""Whether two aligned images show the same things."""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros import kernels
from vmde_ros.geometry.neighbourhood import box_sum, patches

# Of log brightness. A small change may be a new thing, or only a glint.
_SUSPECT_CHANGE, _CERTAIN_CHANGE = 0.07, 0.25
_MISALIGNMENT = 0.7  # pixels that are forgiven
_MAX_EXPOSURE_CHANGE = 0.3
# Noise explains this many times the lower quartile of the differences (3 σ), in grey levels.
_NOISE_PER_QUARTILE, _MOST_NOISE = 9.4, 12.0
_PATCH, _LEAST_OUTLIERS = 5, 3  # pixels: its side, and how many of them
_LEAST_PATCH = 0.04  # of the picture's side; smaller changes are noise
_FILLED = 0.7  # share of such a patch
_SPARSE = ..., slice(None, None, 4), slice(None, None, 4)


def appearance(picture: Tensor) -> Tensor:
    """(B, h, w, 3) uint8 to (B, 3, h, w) log brightness, in which exposure is an offset."""
    planes = picture.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    return planes.add_(25).log_()


def change_between(before: Tensor, now: Tensor, comparable: Tensor) -> Tensor:
    """(B, 1, h, w): how much more two appearances differ than light, noise and jitter explain."""
    if kernels.suits(now):
        change = torch.empty(comparable.shape)
        inputs = kernels.arrays(before[0], now[0], comparable[0, 0])
        limits = _MISALIGNMENT, _MAX_EXPOSURE_CHANGE, _NOISE_PER_QUARTILE, _MOST_NOISE
        kernels.compiled.change_between(*inputs, *limits, _SUSPECT_CHANGE, change.numpy()[0, 0])
        return change
    difference = now - before
    exposure = _median(difference[_SPARSE], comparable[_SPARSE])
    difference.sub_(exposure.clamp(-_MAX_EXPOSURE_CHANGE, _MAX_EXPOSURE_CHANGE)).abs_()
    # In the dark, the sensor's noise alone would pass for a change.
    level = torch.maximum(before, now).exp_()
    sizes = difference[_SPARSE] * level[_SPARSE]
    quartile = _median(sizes, comparable[_SPARSE] & (sizes <= _median(sizes, comparable[_SPARSE])))
    noise = (_NOISE_PER_QUARTILE * quartile).clamp(max=_MOST_NOISE)
    difference.sub_((noise / level - _SUSPECT_CHANGE).clamp_(min=0))
    grey = torch.cat([each.sum(dim=1, keepdim=True) for each in (before, now)], dim=1)
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).abs_()
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).abs_()
    # Only an edge that is in both images can be misaligned.
    slope = torch.minimum(*across.add_(down).split(1, dim=1)) / 6
    excess = difference.amax(dim=1, keepdim=True).clamp_(min=0)
    return excess.sub_(slope, alpha=_MISALIGNMENT).mul_(comparable)


def _median(values: Tensor, counted: Tensor) -> Tensor:
    found = torch.where(counted, values, torch.nan).flatten(1).nanmedian(dim=1).values
    return found.nan_to_num()[:, None, None, None]


def changed_patches(change: Tensor) -> tuple[Tensor, ...]:
    """Where a change is suspected, and where it is certain.

    Parts of a new thing happen to look like what they hide, so neighbours count too.
    """
    if kernels.suits(change):
        found, (plane,) = np.empty((2, *change.shape), bool), kernels.arrays(change[0, 0])
        for threshold, each in zip((_SUSPECT_CHANGE, _CERTAIN_CHANGE), found, strict=True):
            kernels.compiled.changed_patches(plane, threshold, _PATCH, _LEAST_OUTLIERS, each[0, 0])
        return torch.from_numpy(found).unbind()
    outliers = torch.cat([change > _SUSPECT_CHANGE, change > _CERTAIN_CHANGE], dim=1)
    return (box_sum(outliers.view(torch.uint8), _PATCH) >= _LEAST_OUTLIERS).split(1, dim=1)


def large_patches(changed: np.ndarray) -> np.ndarray:
    """Those of the (H, W) changed pixels that may be a thing, and not an edge or noise."""
    side = _least_side(changed)
    return patches(changed, side, side)


def is_filled_with_change(change: Tensor) -> bool:
    """Whether most of some large patch is suspect. On the CPU."""
    suspect = (change[0, 0].numpy() > _SUSPECT_CHANGE).astype(np.float32)
    side = max(_least_side(suspect), _PATCH + 2)
    return bool(cv2.blur(suspect, (side, side)).max() > _FILLED)


def _least_side(pixels: np.ndarray) -> int:
    return round(_LEAST_PATCH * np.sqrt(pixels.size)) | 1
