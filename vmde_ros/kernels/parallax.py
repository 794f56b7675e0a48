"""The parallax network for one frame on a CPU: in 8-bit integers, with channels last throughout."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from vmde_ros.kernels import compiled
from vmde_ros.kernels.int8 import Int8Linear, quantise
from vmde_ros.networks.multi_view import PRIOR_WIDTH, Evidence, ParallaxNetwork, cell_priors


class Int8Parallax:
    """Gives the log depth and σ of `ParallaxNetwork.forward`, and takes that network apart."""

    def __init__(self, network: ParallaxNetwork) -> None:
        self._network = network.requires_grad_(False)
        self._heads = _joined(network.scores, network.trust, network.neighbours)
        # Not `mix`, whose inputs differ too much in size to share a scale.
        quantise(network, ["look", "gather", "downs", "narrows", "ups"])

    def __call__(self, *maps: Tensor) -> tuple[Tensor, Tensor]:
        network, evidence = self._network, Evidence(*maps)
        of_cells = cell_priors(evidence.priors).contiguous()
        parts = [each.numpy()[0].transpose(1, 2, 0) for each in network.inputs(evidence, of_cells)]
        inputs = np.empty((*of_cells.shape[2:], network.mix.in_channels), np.float32)
        np.concatenate(parts, axis=2, out=inputs)
        x = network.u_net(network.mix(torch.from_numpy(inputs)[None].permute(0, 3, 1, 2)).relu_())

        matched, spread = (torch.empty(1, count, *x.shape[2:]) for count in (4, 1))
        compiled.choose_planes(
            self._heads(x[0].permute(1, 2, 0)).numpy(),
            inputs,
            of_cells.numpy()[0],
            PRIOR_WIDTH,
            matched.numpy()[0],
            spread.numpy()[0, 0],
        )
        return network.refine(x, matched, spread, evidence.priors)[:2]


def _joined(*layers: Any) -> Int8Linear:
    """1x1 convolutions as one linear layer."""
    weight = torch.cat([layer.weight.flatten(1) for layer in layers])
    return Int8Linear(weight, torch.cat([layer.bias for layer in layers]))
