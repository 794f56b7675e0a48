"""The parallax network for one frame on a CPU: in 8-bit integers, with channels last throughout."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.kernels import compiled
from vmde_ros.kernels.int8 import Int8Linear, quantise
from vmde_ros.networks.multi_view import ParallaxNetwork
from vmde_ros.networks.planes import FARTHEST, inverse_depth_at


class Int8Parallax:
    """Gives the log depth and σ of `ParallaxNetwork.forward`, and takes that network apart."""

    def __init__(self, network: ParallaxNetwork) -> None:
        self._network = network.requires_grad_(False)
        self._heads = _joined(network.scores, network.trust, network.neighbours)
        first, _, self._uncertainty = list[Any](network.uncertainty)
        self._on_features, self._on_summary = first.weight.flatten(1).tensor_split([-2], dim=1)
        self._bias = first.bias[:, None]
        # Not `mix`, whose inputs differ too much in size to share a scale.
        quantise(network, ["look", "gather", "downs", "narrows", "ups"])

    def __call__(self, picture: Tensor, costs: Tensor, hints: Tensor) -> tuple[Tensor, Tensor]:
        brightness = float(picture.mean())
        seen = self._network.look((picture - brightness).div_(brightness + 0.1)).relu_()
        parts = costs.mul(4).sub_(1), hints, seen
        inputs = np.concatenate([each.numpy()[0].transpose(1, 2, 0) for each in parts], axis=2)
        inputs = np.ascontiguousarray(inputs)
        mixed = self._network.mix(torch.from_numpy(inputs)[None].permute(0, 3, 1, 2))
        features = self._network.u_net(mixed.relu_())[0].permute(1, 2, 0)

        fine, spread = torch.empty(4, *costs.shape[2:]), torch.empty(costs.shape[2:])
        compiled.choose_planes(self._heads(features).numpy(), inputs, fine.numpy(), spread.numpy())
        log_depth = inverse_depth_at(fine).clamp_(min=FARTHEST).log_().neg_()

        summary = torch.stack([spread, log_depth.mean(dim=0)]).flatten(1)
        hidden = torch.addmm(self._bias, self._on_summary, summary)
        hidden.addmm_(self._on_features, features.flatten(0, 1).T).relu_()
        last = self._uncertainty
        logit = torch.addmm(last.bias[:, None] - 4, last.weight.flatten(1), hidden).view_as(fine)
        stddev = logit.add_(spread).sigmoid_().mul_(3).add_(0.005)
        return functional.pixel_shuffle(log_depth[None], 2), functional.pixel_shuffle(
            stddev[None], 2
        )


def _joined(*layers: Any) -> Int8Linear:
    """1x1 convolutions as one linear layer."""
    weight = torch.cat([layer.weight.flatten(1) for layer in layers])
    return Int8Linear(weight, torch.cat([layer.bias for layer in layers]))
