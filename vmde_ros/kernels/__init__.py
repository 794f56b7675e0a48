"""Compiled versions of what would be many small operations on a CPU. The sources are in `src`.

They write into arrays that the caller provides, and release the GIL.
"""

import ctypes
import importlib
import platform
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

_AT_HWCAP, _HWCAP_ASIMDDP = 16, 1 << 20


def has_extended_instructions() -> bool:
    """AVX2 with FMA on x86-64, and dot products on aarch64."""
    if platform.machine() == "aarch64":
        return bool(ctypes.CDLL(None).getauxval(_AT_HWCAP) & _HWCAP_ASIMDDP)
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


def _load() -> ModuleType:
    name = f"{__name__}.{'_extended' if has_extended_instructions() else '_baseline'}"
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{name} has not been built. Install the package with pip or colcon, or run "
            "`python setup.py build_ext --inplace` in its folder."
        ) from error


compiled = _load()


def suits(maps: Tensor) -> bool:
    """Whether a kernel can take the plain version's place: for one picture, on the CPU,
    where no gradient can be asked for."""
    return maps.is_cpu and len(maps) == 1 and torch.is_inference_mode_enabled()


def arrays(*inputs: Tensor) -> list[np.ndarray]:
    """As a kernel reads them."""
    return [np.ascontiguousarray(each.numpy()) for each in inputs]
