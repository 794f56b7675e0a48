"""Compiled versions of what would be many small operations on a CPU. The sources are in `src`.

They write into arrays that the caller provides, and release the GIL.
"""

import importlib
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import Tensor


def usable_builds() -> list[str]:
    """Of those in setup.py, the fastest last. ATEN_CPU_CAPABILITY limits them too."""
    cpuinfo = Path("/proc/cpuinfo")
    flags = cpuinfo.read_text().split() if cpuinfo.exists() else []
    capability = torch.backends.cpu.get_cpu_capability()
    usable = {
        "_baseline": True,
        "_extended": capability in ("AVX2", "AVX512") or "asimddp" in flags,
        "_vnni": capability == "AVX512" and "avx512_vnni" in flags,
    }
    return [name for name in usable if usable[name]]


def _load() -> ModuleType:
    name = f"{__name__}.{usable_builds()[-1]}"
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
