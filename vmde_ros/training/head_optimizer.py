"""AdamW for the single-image head, on a schedule that runs from 0 to 1, with a checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from vmde_ros.networks.file import read_file, write_file

KIND = "single-image checkpoint"
_WARM_UP, _COOL_DOWN = 0.03, 0.6  # shares of the schedule


class HeadOptimizer:
    def __init__(self, head: nn.Module, learning_rate: float, checkpoint: Path) -> None:
        """Goes on from the checkpoint, if there is one."""
        self._head, self._learning_rate, self._checkpoint = head, learning_rate, checkpoint
        self._parameters = list(head.requires_grad_().parameters())
        groups = [
            {"params": [each for each in self._parameters if each.ndim > 1], "weight_decay": 0.05},
            {"params": [each for each in self._parameters if each.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        if checkpoint.exists():
            self._restore()

    @staticmethod
    def progress(checkpoint: Path) -> dict[str, Any]:
        """What was given to `save`, if anything."""
        if not checkpoint.exists():
            return {}
        with read_file(checkpoint, KIND) as (_, metadata):
            return dict(metadata["progress"])

    def step(self, loss: Tensor, done: float) -> None:
        share = min(0.02 + done / _WARM_UP, 1.0, (1 - done) / _COOL_DOWN)
        for group in self._adam.param_groups:
            group["lr"] = self._learning_rate * max(share, 0.0)
        self._adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._adam.step()

    def save(self, progress: Mapping[str, Any]) -> None:
        tensors = {f"head/{name}": value for name, value in self._head.state_dict().items()}
        for number, moments in self._adam.state_dict()["state"].items():
            tensors |= {f"{number}/{name}": value for name, value in moments.items()}
        write_file(self._checkpoint, KIND, tensors, {"progress": dict(progress)})

    def _restore(self) -> None:
        with read_file(self._checkpoint, KIND) as (tensors, _):
            parts: dict[str, dict[str, Tensor]] = {}
            for key, value in tensors.items():
                owner, name = key.split("/")
                parts.setdefault(owner, {})[name] = value
            self._head.load_state_dict(parts.pop("head"))
            moments = {int(number): values for number, values in parts.items()}
            self._adam.load_state_dict({**self._adam.state_dict(), "state": moments})
