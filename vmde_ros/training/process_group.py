"""The processes that train together under `torchrun`. Alone, torch.distributed is not needed."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from importlib import import_module

import torch
from torch import Tensor, distributed, nn

from vmde_ros.errors import VmdeError

_PATIENCE = timedelta(days=1)  # one rank may have far more to read than another


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone writes the checkpoint and the model."""
        return self.rank == 0

    def wait_for_all(self) -> None:
        self.greatest(0.0)

    def greatest(self, value: float) -> float:
        """Of every rank's value."""
        if self.size == 1:
            return value
        distributed.all_reduce(self._shared.fill_(value), distributed.ReduceOp.MAX)
        return float(self._shared)

    @cached_property
    def _shared(self) -> Tensor:
        # It outlives the group: PyTorch 2.4 hangs at exit if Gloo's thread is left to free it.
        return torch.zeros(1, dtype=torch.float64, device=self.device)

    def averaging(self, network: nn.Module, loss: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """The same loss, whose gradients for `network` are then the mean over all ranks."""
        if self.size == 1:
            return loss
        return nn.parallel.DistributedDataParallel(_Loss(network, loss))


class _Loss(nn.Module):
    """A step runs the network twice, and DistributedDataParallel expects one forward pass."""

    def __init__(self, network: nn.Module, loss: Callable[[], Tensor]) -> None:
        super().__init__()
        self.network, self._loss = network, loss

    def forward(self) -> Tensor:
        return self._loss()


@contextmanager
def joined_group(device: torch.device) -> Iterator[ProcessGroup]:
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1 or "LOCAL_RANK" not in os.environ:
        yield ProcessGroup(device)
        return
    if not distributed.is_available():
        raise VmdeError("This PyTorch has no torch.distributed. Run `vmde train` without torchrun.")
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        if device.index >= torch.cuda.device_count():
            raise VmdeError("There are more ranks than GPUs. Use `torchrun --nproc-per-node gpu`.")
        torch.cuda.set_device(device)
    # Imported later, this keeps the group in default arguments, and Gloo's threads then outlive it
    # and may abort the exit.
    import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    group = ProcessGroup(device, distributed.get_rank(), size)
    try:
        yield group
    finally:
        distributed.destroy_process_group()
