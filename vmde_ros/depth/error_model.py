"""From each pixel's cues to its depth and σ. docs/depth.md gives the formulas.

The networks' σ is calibrated on the simulator. These coefficients take it to real images, and
`python -m vmde_ros.training.error_fit` fits them.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.cues import Cues
from vmde_ros.networks import multi_view

BUNDLED = multi_view.BUNDLED.with_name("error_model.json")
_TYPICAL_STDDEV = 0.1


class ErrorModel(NamedTuple):
    """Floats, or tensors while they are being fitted."""

    least: Any  # the σ that no pixel falls below
    motion_gain: Any
    motion_power: Any
    edge: Any
    single_gain: Any
    single_misfit: Any
    single_scale: Any
    single_weight: Any  # in the mean, beyond what its σ says
    independence: Any  # 0 gives the better source's σ, and 1 that of independent sources
    farther: Any  # for parallax that is farther than the single image
    nearer: Any
    beyond_floor: Any

    @classmethod
    def load(cls, path: Path = BUNDLED) -> "ErrorModel":
        return cls(**json.loads(path.read_text())["coefficients"])

    def __call__(self, cues: Cues) -> tuple[Belief, Tensor]:
        """The belief with each pixel's own σ, and the σ of the scale that all pixels share."""
        motion_shift, single_shift, scale_stddev, unaligned = self._scale(cues)
        motion, single = cues.motion + motion_shift, cues.single + single_shift - cues.local_ratio
        motion_variance = self._motion_variance(cues)
        single_variance = self._single_variance(cues) + unaligned

        share = motion_variance / (motion_variance + single_variance / self.single_weight)
        difference = motion - single
        log_depth = motion - share * difference
        better = torch.minimum(motion_variance, single_variance)
        worse = torch.maximum(motion_variance, single_variance)
        variance = better / (1 + self.independence * better / worse)
        disagreement = torch.where(difference > 0, self.farther, self.nearer) * difference
        variance = variance + share * (1 - share) * disagreement**2
        # It may be a drop, so the depth stays. But a reflection or a repeating pattern is likelier.
        beyond = (log_depth - cues.farthest).clamp(min=0)
        variance = variance + (self.beyond_floor * beyond) ** 2 + self.least**2

        unknown = torch.minimum(cues.motion_stddev, cues.single_stddev) > UNKNOWN / 2
        return Belief(log_depth, variance.sqrt().masked_fill(unknown, UNKNOWN)), scale_stddev

    def _motion_variance(self, cues: Cues) -> Tensor:
        relative = cues.motion_stddev / _TYPICAL_STDDEV
        stddev = self.motion_gain * _TYPICAL_STDDEV * relative**self.motion_power
        return stddev**2 + (self.edge * cues.motion_edge) ** 2

    def _single_variance(self, cues: Cues) -> Tensor:
        return (self.single_gain * cues.single_stddev) ** 2 + (
            self.single_misfit * cues.misfit
        ) ** 2

    def _scale(self, cues: Cues) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """What to add to each source, the σ of the scale after that, and the variance that is
        left between the two sources' scales.

        Their ratio is put down to the error of either scale and to its own, by their variances.
        A single image has a say only if the floor gave it metres, or if there is nothing else.
        """
        own = cues.motion_scale_stddev**2
        stated = cues.single_scale_stddev**2 + self.single_scale**2
        other = stated + (1 - cues.knows_metres) * UNKNOWN
        noise = cues.ratio_stddev**2
        total = own + other + noise
        share, alone = own / total, own >= UNKNOWN
        surprise = (cues.ratio**2 - total).clamp(min=0)
        variance = torch.minimum(own, other + noise) + share**2 * surprise
        return (
            share * cues.ratio,
            -other / total * cues.ratio,
            torch.where(alone, stated, variance).sqrt(),
            torch.where(alone, 0, torch.minimum(stated, noise)),
        )
