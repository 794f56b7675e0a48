"""How the process uses the CPU's threads and the allocator."""

import ctypes
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2
import scipy.linalg  # noqa: F401  (it has a BLAS of its own)
import torch
from threadpoolctl import ThreadpoolController

from vmde_ros.kernels import compiled
from vmde_ros.settings import Settings

_SWITCH_INTERVAL = 2e-4  # seconds
_AHEAD = 8  # pieces
Result = TypeVar("Result")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Found once, before any thread of ours: a scan of the libraries deadlocks with another's import.
_POOLS = ThreadpoolController()


def limit_threads(count: int) -> None:
    """For PyTorch. The other libraries get one, because their idle threads spin against it."""
    _POOLS.select(user_api="blas").limit(limits=1)
    cv2.setNumThreads(1)
    torch.set_num_threads(usable_threads(count))


def use_one_core() -> None:
    """For PyTorch's operations in the calling thread alone."""
    torch.get_num_threads()  # PyTorch sets a new thread's count at its first use
    _POOLS.select(user_api="openmp").limit(limits=1)


def use_two_cores() -> None:
    """For the 8-bit layers in the calling thread. PyTorch's threads would spin, so it gets one."""
    use_one_core()
    compiled.take_helper()


def has_second_core(settings: Settings) -> bool:
    return settings.pipelined and usable_threads(2) > 1


def usable_threads(count: int) -> int:
    return min(count, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else count


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and the page faults then cost a fifth of a frame."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**27)):
            ctypes.CDLL(None).mallopt(option, size)


class SecondThread:
    """Does one piece of work at a time, while the caller prepares the next."""

    def __init__(self, settings: Settings) -> None:
        self._overlaps = has_second_core(settings)
        if self._overlaps:
            # Each of PyTorch's many small operations would otherwise wait up to 5 ms for the GIL.
            sys.setswitchinterval(_SWITCH_INTERVAL)
        self._pool = ThreadPoolExecutor(1, "vmde depth")

    def __enter__(self) -> "SecondThread":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def start(self, work: Callable[[], Result]) -> "Future[Result]":
        if self._overlaps:
            return self._pool.submit(work)
        done: Future[Result] = Future()
        done.set_result(work())
        return done

    def in_turn(self, pieces: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Each result, a few pieces later. While one waits, the caller's core has work."""
        running: list[Future[Result]] = []
        for piece in pieces:
            running.append(self.start(piece))
            if len(running) > _AHEAD:
                yield running.pop(0).result()
        yield from (last.result() for last in running)
