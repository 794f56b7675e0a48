"""The state of an unfinished run."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from vmde_ros.errors import VmdeError
from vmde_ros.networks.file import read_file, write_file

_KIND = "training checkpoint"


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: dict[str, Any]  # what must be the same for a run to continue from it

    def save(self, network: nn.Module, optimizer: Optimizer, progress: Progress) -> None:
        tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
        for name, parameter in network.named_parameters():
            for moment, value in optimizer.state.get(parameter, {}).items():
                tensors[f"{moment}/{name}"] = value
        write_file(self.path, _KIND, tensors, {"run": self.run, "progress": asdict(progress)})

    def restore(self, network: nn.Module, optimizer: Optimizer) -> Progress:
        with read_file(self.path, _KIND) as (tensors, metadata):
            changed = [
                key for key, value in self.run.items() if metadata["run"].get(key, value) != value
            ]
            if changed:
                raise VmdeError(
                    f"{self.path} is from an unfinished run with other {' and '.join(changed)}. "
                    "Repeat that command to resume it, or delete the file to start afresh."
                )
            network.load_state_dict(
                {key: tensors[f"network/{key}"] for key in network.state_dict()}
            )
            parameters = dict(network.named_parameters())
            for key, value in tensors.items():
                moment, _, name = key.partition("/")
                if moment != "network":
                    like = torch.empty_like(parameters[name])
                    optimizer.state[parameters[name]][moment] = like.copy_(value)
            return Progress(**metadata["progress"])


def stored_run(path: Path) -> dict[str, Any]:
    with read_file(path, _KIND) as (_, metadata):
        return dict(metadata["run"])
