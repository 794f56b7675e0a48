"""Layers that multiply in 8-bit integers, for inference on a CPU.

Weights are rounded once, with a step for each output. Inputs are rounded as they come, so nothing
has to be calibrated.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.kernels import compiled
from vmde_ros.networks.dinov2 import TransformerBlock

_BLOCK = 16  # outputs, and inputs
_CHAIN_LIMIT = 128  # times an input of 255, it still fits in 16 bits


class _Int8Layer(nn.Module):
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

    def forward(self, x: Tensor) -> Tensor:
        rows = np.ascontiguousarray(x.numpy()).reshape(-1, x.shape[-1])
        result = np.empty((len(rows), self._outputs), np.float32)
        compiled.int8_linear(rows, self._weights, self._columns, result)
        return torch.from_numpy(result.reshape(*x.shape[:-1], -1))


class Int8Convolution(_Int8Layer):
    """For one picture, best with its channels last."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__(layer.weight.permute(0, 2, 3, 1), layer.get_parameter("bias"))
        self._stride, self._padding = layer.stride[0], int(layer.padding[0])

    def forward(self, x: Tensor) -> Tensor:
        (pixels,) = np.ascontiguousarray(x.numpy().transpose(0, 2, 3, 1))
        size = ((side + 2 * self._padding - self._side) // self._stride + 1 for side in x.shape[2:])
        result = np.empty((1, *size, self._outputs), np.float32)
        compiled.int8_convolution(
            pixels, self._weights, self._columns, self._stride, self._padding, result[0]
        )
        return torch.from_numpy(result.transpose(0, 3, 1, 2))


class Int8Block(nn.Module):
    """A `TransformerBlock`, for one picture."""

    def __init__(self, block: TransformerBlock) -> None:
        super().__init__()
        self.heads, self.norm1, self.norm2 = block.heads, block.norm1, block.norm2
        self.qkv, self.merge, self.expand, self.contract = map(
            _quantised, (block.qkv, block.merge, block.expand, block.contract)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        count = tokens.shape[1]
        qkv = self.qkv(self.norm1(tokens)).numpy().reshape(count, 3, self.heads, -1)
        attended = np.empty((count, *qkv.shape[2:]), np.float32)
        compiled.attention(qkv, attended)
        tokens = self.merge(torch.from_numpy(attended).view_as(tokens)).add_(tokens)
        hidden = self.expand(self.norm2(tokens))
        compiled.gelu(hidden.numpy().reshape(-1))
        return self.contract(hidden).add_(tokens)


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
