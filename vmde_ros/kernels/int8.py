"""Layers that multiply in 8-bit integers, for inference on a CPU.

Weights are rounded once, with a step for each output. Inputs are rounded as they come, so nothing
has to be calibrated.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.kernels import compiled
from vmde_ros.networks.dinov2 import TransformerBlock

_BLOCK = 16  # outputs, and inputs
_CHAIN_LIMIT = 128  # times an input of 255, it still fits in 16 bits

Calls = list[tuple[Any, ...]]  # each a kernel and its arguments


class _Planned(nn.Module):
    """Its kernels run in one go. After each, a thread might wait long to get the GIL back."""

    def forward(self, x: Tensor) -> Tensor:
        calls: Calls = []
        result = self.plan(calls, np.ascontiguousarray(x.numpy()))
        compiled.run_all(calls)
        return torch.from_numpy(result)

    def plan(self, calls: Calls, x: np.ndarray) -> np.ndarray:
        """Adds to the `calls`, and returns the array that they will fill."""
        raise NotImplementedError


class _Int8Layer(_Planned):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        """`weight` is (outputs, side, side, channels)."""
        super().__init__()
        self._outputs, self._side = weight.shape[:2]
        spare = -self._outputs % _BLOCK
        weight = functional.pad(weight.detach().float(), (0,) * 7 + (spare,))
        # Rounding adds less than 1 to each of a chain's eight.
        steps = _heaviest_chain(_blocked(weight)).clamp(min=1e-20) / (_CHAIN_LIMIT - 8)
        levels = _rounded(weight / steps.view(-1, 1, 1, 1))
        blocks = _blocked(levels.to(torch.int8)).unflatten(2, (-1, 4)).unflatten(0, (-1, _BLOCK))
        self._weights = blocks.permute(0, 2, 3, 1, 4).flatten(3).contiguous().numpy()
        biases = functional.pad(bias.detach().float(), (0, spare))
        self._columns = torch.stack([steps, levels.sum(dim=(1, 2, 3)), biases]).numpy()


class Int8Linear(_Int8Layer):
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__(weight[:, None, None], bias)

    def plan(self, calls: Calls, x: np.ndarray) -> np.ndarray:
        result = np.empty((*x.shape[:-1], self._outputs), np.float32)
        calls.append(self.call(x, result))
        return result

    def call(self, x: np.ndarray, result: np.ndarray, adds: bool = False) -> tuple[Any, ...]:
        rows, outputs = (each.reshape(-1, each.shape[-1]) for each in (x, result))
        return compiled.int8_linear, rows, self._weights, self._columns, adds, outputs


class Int8Convolution(_Int8Layer):
    """For one picture, best with its channels last."""

    def __init__(self, layer: nn.Conv2d, rectifies: bool = False) -> None:
        super().__init__(layer.weight.permute(0, 2, 3, 1), layer.get_parameter("bias"))
        self._stride, self._padding = layer.stride[0], int(layer.padding[0])
        self._rectifies = rectifies

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x[0].permute(1, 2, 0))[None].permute(0, 3, 1, 2)

    def plan(self, calls: Calls, x: np.ndarray, onto: np.ndarray | None = None) -> np.ndarray:
        """`x` is (H, W, C). The result is added `onto` that array, before it is rectified."""
        size = ((side + 2 * self._padding - self._side) // self._stride + 1 for side in x.shape[:2])
        result = np.empty((*size, self._outputs), np.float32) if onto is None else onto
        how = self._stride, self._padding, onto is not None, self._rectifies
        calls.append((compiled.int8_convolution, x, self._weights, self._columns, *how, result))
        return result


class Int8Block(_Planned):
    """A `TransformerBlock`."""

    def __init__(self, block: TransformerBlock) -> None:
        super().__init__()
        self._heads = block.heads
        self._norms = [
            (torch.stack([norm.weight, norm.bias]).detach().numpy(), norm.eps)
            for norm in (block.norm1, block.norm2)
        ]
        self.qkv, self.merge, self.expand, self.contract = (
            Int8Linear(layer.weight, layer.bias)
            for layer in (block.qkv, block.merge, block.expand, block.contract)
        )

    def plan(self, calls: Calls, x: np.ndarray) -> np.ndarray:
        pictures = x.copy()
        for tokens in pictures:
            self._plan_in_place(calls, tokens)
        return pictures

    def _plan_in_place(self, calls: Calls, tokens: np.ndarray) -> None:
        between = np.empty_like(tokens)
        calls.append((compiled.layer_norm, tokens, *self._norms[0], between))
        by_head = between.reshape(len(tokens), self._heads, -1)
        qkv = self.qkv.plan(calls, between).reshape(len(tokens), 3, *by_head.shape[1:])
        calls.append((compiled.attention, qkv, by_head))
        calls.append(self.merge.call(between, tokens, adds=True))
        calls.append((compiled.layer_norm, tokens, *self._norms[1], between))
        hidden = self.expand.plan(calls, between)
        calls.append((compiled.gelu, hidden.reshape(-1)))
        calls.append(self.contract.call(hidden, tokens, adds=True))


def runs_fast(device: torch.device) -> bool:
    return device.type == "cpu" and bool(compiled.INT8_IS_FAST)


def quantise(network: nn.Module, parts: Iterable[str]) -> None:
    """Replaces the layers in the submodules of those names."""
    for part in parts:
        parent, _, name = part.rpartition(".")
        setattr(network.get_submodule(parent), name, _quantised(network.get_submodule(part)))


def _quantised(module: nn.Module) -> nn.Module:
    if isinstance(module, TransformerBlock):
        return Int8Block(module)
    if isinstance(module, nn.Linear):
        return Int8Linear(module.weight, module.bias)
    if isinstance(module, nn.Conv2d):
        return Int8Convolution(module)
    if isinstance(module, nn.Sequential) and isinstance(module[-1], nn.ReLU):
        layers = list[Any](module)[::2]  # each is followed by one
        return nn.Sequential(*(Int8Convolution(layer, rectifies=True) for layer in layers))
    quantise(module, [name for name, _ in module.named_children()])
    return module


def _blocked(weight: Tensor) -> Tensor:
    """(outputs, side, inputs): each row of the kernel, filled up to whole blocks."""
    rows = weight.flatten(2)
    return functional.pad(rows, (0, -rows.shape[2] % _BLOCK))


def _heaviest_chain(weight: Tensor) -> Tensor:
    """Of every 16 inputs, the kernel sums two chains of eight products in 16 bits. This is, for
    each output, the most that a chain's positive weights or its negative ones add up to."""
    member = functional.one_hot(torch.arange(_BLOCK) // 2 % 2).float()
    blocks = weight.reshape(len(weight), -1, _BLOCK)
    return (blocks.abs() @ member + (blocks @ member).abs()).amax(dim=(1, 2)) / 2


def _rounded(levels: Tensor) -> Tensor:
    """Neighbouring pixels are alike, so a channel's weights are rounded so as to keep their sum."""
    if levels.shape[1] == 1:
        return levels.round()
    taps = levels.flatten(1, 2)
    remainders = taps - taps.floor()
    ranks = remainders.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    return (taps.floor() + (ranks < remainders.sum(dim=1, keepdim=True).round())).view_as(levels)
