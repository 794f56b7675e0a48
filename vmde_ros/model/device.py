"""Where the networks run."""

import ctypes
import logging
import os
import platform
import re
from pathlib import Path

import cv2
import torch
from threadpoolctl import threadpool_limits

from vmde_ros.errors import VmdeError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_NVIDIA_DEVICES = (Path("/dev/nvidiactl"), Path("/dev/nvhost-ctrl-gpu"), Path("/dev/nvmap"))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        if any(path.exists() for path in _NVIDIA_DEVICES):
            logging.getLogger(__name__).warning(
                "This machine has an NVIDIA GPU that PyTorch %s cannot use; running on the CPU.",
                torch.__version__,
            )
        return torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise VmdeError(f"device is '{name}', but must be auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise VmdeError(f"device is '{name}', but PyTorch {torch.__version__} finds no such GPU.")
    return device


def limit_threads(count: int) -> None:
    """For PyTorch. The other libraries get one, because their idle threads spin against it."""
    threadpool_limits(1, user_api="blas")
    cv2.setNumThreads(1)
    torch.set_num_threads(usable_threads(count))


def usable_threads(count: int) -> int:
    return min(count, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else count


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and the page faults then cost a fifth of a frame."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**27)):
            ctypes.CDLL(None).mallopt(option, size)


def inference_type(device: torch.device) -> torch.dtype:
    """bfloat16, where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    halved = inference_type(device) == torch.bfloat16
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=halved)
