"""Nested named tuples of tensors, packed into one buffer so that they cross the bus in one copy."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch
from torch import Tensor

Parts = TypeVar("Parts")
_ALIGNMENT = 256  # bytes, as CUDA's own allocations have


def layout(parts: Any) -> Hashable:
    """Everything about `parts` but its tensors' values."""
    return _mapped(lambda tensor: (tensor.shape, tensor.dtype), parts)


def packed(parts: Any, device: torch.device, pinned: bool = False) -> Tensor:
    tensors = _tensors(parts)
    size = sum(map(_room, tensors))
    buffer = torch.empty(size, dtype=torch.uint8, device=device, pin_memory=pinned)
    for place, tensor in zip(_tensors(unpacked(buffer, parts)), tensors, strict=True):
        place.copy_(tensor)
    return buffer


def unpacked(buffer: Tensor, like: Parts) -> Parts:
    """Views of a buffer that `packed` made from parts with the layout of `like`."""
    start = 0

    def view(tensor: Tensor) -> Tensor:
        nonlocal start
        place = buffer[start : start + tensor.nbytes]
        start += _room(tensor)
        return place.view(tensor.dtype).view(tensor.shape)

    return _mapped(view, like)


def _room(tensor: Tensor) -> int:
    return -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT


def _tensors(parts: Any) -> list[Tensor]:
    found: list[Tensor] = []
    _mapped(found.append, parts)
    return found


def _mapped(function: Callable[[Tensor], Any], parts: Any) -> Any:
    if isinstance(parts, Tensor):
        return function(parts)
    if hasattr(parts, "_make"):
        return parts._make(_mapped(function, part) for part in parts)
    return parts
