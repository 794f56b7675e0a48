"""Small array operations that run many times a frame."""

import numpy as np
import torch
from torch import Tensor


def median(values: np.ndarray) -> np.ndarray:
    """Along the last axis. On a few hundred values, NumPy's own takes five times as long."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def nanmedian(values: Tensor) -> Tensor:
    """Of all elements. Without a dimension, PyTorch would wait for the GPU."""
    return values.flatten().nanmedian(dim=0).values


def floats(values: np.ndarray | float) -> Tensor:
    """A float32 tensor on the CPU."""
    return torch.from_numpy(np.asarray(values, np.float32))
