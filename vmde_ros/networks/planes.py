"""The planes that parallax is searched on.

Inverse depth counts in a unit that the scene sets, so nothing here knows a desk from a road.
Plane 1 lies at infinity, and plane 0 beyond it, where things match that outrun the camera.
"""

import math

import torch
from torch import Tensor

PLANES = 32
NEAREST, FARTHEST = 7.0, 0.02  # relative inverse depths that can be estimated
KNEE = 0.35  # spacing is even in inverse depth below this, and even in log depth above
STEP = math.log1p(NEAREST / KNEE) / (PLANES - 2)


def inverse_depth_at(plane: Tensor) -> Tensor:
    return KNEE * torch.exp(STEP * (plane - 1)) - KNEE


def plane_at(inverse_depth: Tensor) -> Tensor:
    return (torch.log1p(inverse_depth / KNEE) / STEP + 1).clamp(max=PLANES - 1)
