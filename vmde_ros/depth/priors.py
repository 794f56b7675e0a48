"""The memory and the single image, as the parallax network is shown them."""

import torch
from torch import Tensor

from vmde_ros.arrays import nanmedian
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.memory import Recalled
from vmde_ros.networks.planes import plane_at

_HALF_CERTAIN, _USELESS = 0.1, 2.0  # σ of log depth


def prior_maps(
    corner_log_depth: Tensor, memory: Recalled | None, single_image: Recalled | None
) -> Tensor:
    """`Evidence.priors`. Each is scaled to fit the corners, so that it lends its shape alone, and
    the measurement remains an independent witness of the scale."""
    nothing = corner_log_depth.new_zeros(1, 1, *(2 * side for side in corner_log_depth.shape))
    planes, certainties = zip(
        *(
            _on_planes(each.belief, corner_log_depth) if each else (nothing, nothing)
            for each in (memory, single_image)
        ),
        strict=True,
    )
    floor = single_image.floor if single_image else None
    floor = nothing if floor is None else floor.nan_to_num() * certainties[1].sign()
    return torch.cat([*planes, *certainties, floor], dim=1)


def _on_planes(belief: Belief, corner_log_depth: Tensor) -> tuple[Tensor, Tensor]:
    (log_depth, stddev), cells = belief, (..., slice(None, None, 2), slice(None, None, 2))
    known = stddev < _USELESS
    ratio = nanmedian(torch.where(known[cells], log_depth[cells] - corner_log_depth, torch.nan))
    known = known & ratio.isfinite()
    plane = plane_at(torch.exp(ratio - log_depth))
    return plane.where(known, 0), (_HALF_CERTAIN / (_HALF_CERTAIN + stddev)).where(known, 0)
