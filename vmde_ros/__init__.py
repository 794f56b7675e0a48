"""Metric monocular depth that says where it can be trusted."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vmde_ros.errors import VmdeError
    from vmde_ros.feed import Camera
    from vmde_ros.pipeline import Pipeline

# OpenMP reads this as PyTorch loads. By default an idle thread spins for milliseconds, on a core
# that its team-mate or another node is waiting for.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

__all__ = ["Camera", "Pipeline", "VmdeError"]
_HOMES = {"Camera": "feed", "Pipeline": "pipeline", "VmdeError": "errors"}


def __getattr__(name: str) -> object:
    """PyTorch takes seconds to load, in which the node should already be finding its peers."""
    if name not in _HOMES:
        raise AttributeError(f"module 'vmde_ros' has no attribute '{name}'")
    return getattr(import_module(f"vmde_ros.{_HOMES[name]}"), name)
