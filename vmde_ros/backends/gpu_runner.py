"""One upload, one graph launch and one download for each call of a fixed-shape function."""

import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from vmde_ros.backends.device import first_line
from vmde_ros.backends.packing import layout, packed, unpacked

Job = TypeVar("Job")
Result = TypeVar("Result")
_CPU = torch.device("cpu")
# A capture begins by waiting for the whole device, which would break another thread's capture.
_CAPTURING = threading.Lock()


@dataclass
class _Slot:
    """For the jobs of one layout."""

    inbox: Tensor
    graph: torch.cuda.CUDAGraph | None = None
    outputs: tuple[Tensor, Any] | None = None  # the graph's, packed and as the step gave them


class GpuRunner(Generic[Job, Result]):
    """Jobs and results are named tuples of CPU tensors; `step` sees them on the device.

    A graph replays kernels, not Python. So whatever varies between jobs of one layout must be a
    tensor in the job, state must be updated in place, and `step` must not read a tensor's value.
    """

    def __init__(self, step: Callable[[Job], Result], device: torch.device, graphs: bool) -> None:
        self._step, self._device, self._graphs = step, device, graphs
        self._slots: dict[Hashable, _Slot] = {}
        self._busy = threading.Lock()
        self._pinned = device.type == "cuda"
        self._stream = torch.cuda.Stream(device)
        self._stream.wait_stream(torch.cuda.current_stream(device))
        # Graphs may share memory, because each one's result is fetched before another runs.
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, job: Job) -> Result:
        outgoing, key = packed(job, _CPU, self._pinned), layout(job)
        with self._busy, torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            slot = self._slots.get(key)
            if slot is None:
                # The first run is an ordinary one, in which libraries and caches may allocate.
                slot = self._slots[key] = _Slot(torch.empty_like(outgoing, device=self._device))
            elif self._graphs and slot.graph is None:
                self._capture(slot, job)
            slot.inbox.copy_(outgoing, non_blocking=True)
            if slot.graph:
                slot.graph.replay()
            outbox, result = slot.outputs or self._run(slot.inbox, job)
            incoming = torch.empty(len(outbox), dtype=torch.uint8, pin_memory=self._pinned)
            return unpacked(incoming.copy_(outbox), result)

    def _capture(self, slot: _Slot, like: Job) -> None:
        """A capture runs no kernel, so one that fails leaves the step's state as it was."""
        try:
            graph = torch.cuda.CUDAGraph()
            with _CAPTURING, torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                outputs = self._run(slot.inbox, like)
        except RuntimeError as error:
            self._graphs = False
            logging.getLogger(__name__).warning(
                "A CUDA graph could not be captured (%s); going on without.", first_line(error)
            )
        else:
            slot.graph, slot.outputs = graph, outputs

    def _run(self, inbox: Tensor, like: Job) -> tuple[Tensor, Result]:
        result = self._step(unpacked(inbox, like))
        return packed(result, self._device), result
