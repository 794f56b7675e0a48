"""Filters over square neighbourhoods. On a CPU they are several times as fast as pooling."""

from collections.abc import Callable
from functools import reduce

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros import kernels


def box_sum(maps: Tensor, side: int) -> Tensor:
    if kernels.suits(maps) and maps.dtype == torch.float32:
        sums = torch.empty(maps.shape)
        kernels.compiled.box_sum(*kernels.arrays(maps[0]), side, sums.numpy()[0])
        return sums
    return _combined(torch.add, functional.pad(maps, (side // 2,) * 4), side)


def box_max(maps: Tensor, side: int) -> Tensor:
    return _combined(torch.maximum, functional.pad(maps, (side // 2,) * 4, "replicate"), side)


def patches(pixels: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Those of the pixels that belong to a patch of at least this size."""
    opened = cv2.morphologyEx(pixels.view(np.uint8), cv2.MORPH_OPEN, np.ones((rows, columns)))
    return opened.view(bool)


def _combined(combine: Callable[[Tensor, Tensor], Tensor], padded: Tensor, side: int) -> Tensor:
    height, width = (length - side + 1 for length in padded.shape[2:])
    rows = reduce(combine, (padded[..., i : i + height, :] for i in range(side)))
    return reduce(combine, (rows[..., i : i + width] for i in range(side)))


def filled_in(image: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """With the holes smoothly continued from around them, by push-pull (Gortler et al. 1996)."""
    known = np.dstack([image, np.ones(holes.shape, np.uint8)])
    known[holes] = 0
    pyramid = [cv2.pyrDown(known.astype(np.float32))]
    while min(pyramid[-1].shape[:2]) > 2:
        pyramid.append(cv2.pyrDown(pyramid[-1]))
    smooth = pyramid[-1] / (pyramid.pop()[..., 3:] + 1e-6)
    for level in reversed(pyramid):
        smooth = level + (1 - level[..., 3:]) * cv2.pyrUp(smooth, dstsize=level.shape[1::-1])
    filling = cv2.resize(cv2.convertScaleAbs(smooth[..., :3]), holes.shape[::-1])
    return cv2.copyTo(filling, holes.view(np.uint8), image.copy())
