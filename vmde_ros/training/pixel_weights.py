"""How much each pixel counts in a loss. Floor is easy, and would hide the rest in a mean."""

import math

import torch
from torch import Tensor
from torch.nn import functional

_OUTLINE_REACH, _OUTLINE_STEP = 0.04, -math.log(0.8)  # share of the width; a fifth nearer
_FLOOR_WEIGHT, _SKY_WEIGHT, _HAZARD_WEIGHT = 0.5, 0.1, 2.5


def pixel_weights(
    log_depth: Tensor, floor: Tensor, sky: Tensor, hazard: Tensor | bool = False
) -> Tensor:
    """Most for hazards, and for what is a fifth nearer than a neighbour, as legs and rails are."""
    reach = round(_OUTLINE_REACH * log_depth.shape[-1])
    beside = functional.max_pool2d(log_depth, (1, 2 * reach + 1), 1, (0, reach))
    around = beside.maximum(functional.max_pool2d(log_depth, (2 * reach + 1, 1), 1, (reach, 0)))
    weights = torch.where((around - log_depth > _OUTLINE_STEP) | hazard, _HAZARD_WEIGHT, 1.0)
    weights = torch.where(sky, _SKY_WEIGHT, torch.where(floor, _FLOOR_WEIGHT, weights))
    return weights / weights.mean()
