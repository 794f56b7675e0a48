"""The parallax network for one frame on a CPU: in 8-bit integers, with channels last throughout."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.kernels import arrays, compiled
from vmde_ros.kernels.int8 import Calls, Int8Convolution, Int8Linear
from vmde_ros.networks.multi_view import PRIOR_WIDTH, PRIORS, ParallaxNetwork, levelled
from vmde_ros.networks.planes import FARTHEST, KNEE, STEP

_RECALL_WIDTH = 16  # as the kernel takes it


class _Residual:
    def __init__(self, block: Any) -> None:
        self._layers = [Int8Convolution(each, True) for each in (block.conv1, block.conv2)]

    def plan(self, calls: Calls, x: np.ndarray) -> np.ndarray:
        """In place."""
        return self._layers[1].plan(calls, self._layers[0].plan(calls, x), onto=x)


class Int8Parallax:
    """Gives the log depth and σ of `ParallaxNetwork.forward`."""

    def __init__(self, network: ParallaxNetwork) -> None:
        layers: Any = network.requires_grad_(False)
        self._look, self._gather = (Int8Convolution(x, True) for x in (layers.look, layers.gather))
        recall = _with_bias(layers.recall).T
        (self._recall,) = arrays(functional.pad(recall, (0, _RECALL_WIDTH - recall.shape[1])))
        # In floats, since its inputs differ too much in size to share a scale.
        self._mix = layers.mix.weight.flatten(1), layers.mix.bias
        self._downs = [(Int8Convolution(x[0], True), _Residual(x[2])) for x in layers.downs]
        self._ups = [
            (Int8Convolution(narrow), _Residual(up))
            for narrow, up in zip(layers.narrows, layers.ups, strict=True)
        ]
        self._heads = _joined(*map(_with_bias, (layers.scores, layers.trust, layers.neighbours)))
        refine, (first, _, last) = layers.refine, layers.refine.uncertainty
        of_features = torch.cat([first.weight.flatten(1)[:, :-2], first.bias[:, None]], dim=1)
        self._features = _joined(_with_bias(refine.context), of_features)
        self._refine = arrays(
            _with_bias(refine.detail),
            _with_bias(refine.choice),
            first.weight.flatten(1)[:, -2:],
            _with_bias(last),
            torch.tensor([KNEE, STEP, FARTHEST]),
        )

    def __call__(
        self, picture: Tensor, costs: Tensor, hints: Tensor, priors: Tensor
    ) -> tuple[Tensor, Tensor]:
        last = levelled(picture)[0].permute(1, 2, 0), costs[0].permute(1, 2, 0)
        pixels, by_plane, hinted, prior_maps = arrays(*last, hints[0], priors[0])
        size, calls = by_plane.shape[:2], Calls()
        inputs = np.empty((*size, self._mix[0].shape[1]), np.float32)
        of_cells, matched = (np.empty((count, *size), np.float32) for count in (2 * PRIORS, 4))
        given = by_plane, hinted, self._look.plan(calls, pixels), prior_maps, self._recall
        compiled.run_all([*calls, (compiled.parallax_inputs, *given, inputs, of_cells)])
        mixed = functional.linear(torch.from_numpy(inputs), *self._mix).relu_().numpy()

        calls, spread, result = [], np.empty(size, np.float32), torch.empty(2, *priors.shape[2:])
        x = self._plan_u_net(calls, mixed)
        heads = self._heads.plan(calls, x)
        calls.append(
            (compiled.choose_planes, heads, inputs, of_cells, PRIOR_WIDTH, matched, spread)
        )
        chosen = self._features.plan(calls, x), matched, spread, prior_maps
        compiled.run_all([*calls, (compiled.refine_pixels, *chosen, *self._refine, result.numpy())])
        return result[None, :1], result[None, 1:]

    def _plan_u_net(self, calls: Calls, x: np.ndarray) -> np.ndarray:
        skips = [self._gather.plan(calls, x, onto=x)]
        for halve, block in self._downs:
            skips.append(block.plan(calls, halve.plan(calls, skips[-1])))
        x = skips.pop()
        for narrow, block in self._ups:
            narrowed, skip = narrow.plan(calls, x), skips.pop()
            calls.append((compiled.add_enlarged, narrowed, skip))
            x = block.plan(calls, skip)
        return x


def _with_bias(layer: Any) -> Tensor:
    return torch.cat([layer.weight.flatten(1), layer.bias[:, None]], dim=1)


def _joined(*layers: Tensor) -> Int8Linear:
    """1x1 convolutions, each `_with_bias`, as one linear layer."""
    both = torch.cat(layers)
    return Int8Linear(both[:, :-1], both[:, -1])
