"""How the process uses the CPU's threads and the allocator."""

import ctypes
import os
import platform

import cv2
import torch
from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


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
