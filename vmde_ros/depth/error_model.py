"""From each pixel's cues to its depth and σ. docs/depth.md gives the formulas.

The networks' σ is calibrated on the simulator. These coefficients take it to real images, and
`python -m vmde_ros.training.error_fit` fits them.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros import kernels
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.cues import Cues
from vmde_ros.networks import multi_view

BUNDLED = multi_view.BUNDLED.with_name("error_model.json")
_TYPICAL_STDDEV = 0.1
# Of the depths that a wide belief allows, a nearer one has less relative error and is the safer one
# to be wrong with. The mean moves by this much of the variance: 0.1 % at the edge of the mask.
_CAUTION = 0.3
_WIDEST = 5.0
# Of log depth: how far a floor lies from its plane, and how far something else does.
_UNEVENNESS, _OFF_PLANE = 0.02, 0.3
_RAMPS = 0.05  # share of the floor that is off the plane
_BEYOND_FLOOR = 0.3  # σ, as a share of how far a depth lies beyond the floor
_RATIO_NOISE = 2.0  # poor parallax, as from a turn on the spot, errs alike in all its pixels


class ErrorModel(NamedTuple):
    """Floats, or tensors while they are being fitted."""

    motion_gain: Any
    sunken: Any
    traffic: Any
    single_gain: Any
    single_misfit: Any
    single_scale: Any
    contradiction: Any
    single_weight: Any  # in the mean, beyond what its σ says
    independence: Any  # 0 gives the better source's σ, and 1 that of independent sources
    disagreement: Any
    plane_gain: Any
    single_traffic: Any
    wide: Any

    @classmethod
    def load(cls, path: Path = BUNDLED) -> "ErrorModel":
        return cls(**json.loads(path.read_text())["coefficients"])

    def predict(self, cues: Cues) -> tuple[Belief, Tensor]:
        """The belief with each pixel's own σ, and the σ of the scale that all pixels share."""
        motion_shift, single_shift, scale_stddev, unaligned = self._scale(cues)
        if cues.single.ndim == 4 and kernels.suits(cues.single):
            return self._compiled(cues, motion_shift, single_shift, unaligned), scale_stddev
        motion = cues.motion + motion_shift
        difference = motion - cues.single - single_shift
        motion_variance = self._motion_variance(cues)
        single_variance = (self.single_gain * cues.single_stddev) ** 2
        single_variance = single_variance + ((self.single_misfit * cues.misfit) ** 2 + unaligned)
        # A result is some frames old, and vehicles have moved since.
        among_traffic = 1 + self.single_traffic * cues.traffic * (1 - cues.on_floor)
        single_variance = single_variance * among_traffic**2
        # Parallax fails grossly more often than a single image does.
        surprise = difference**2 / (motion_variance + single_variance)
        motion_variance = motion_variance * (1 + self.contradiction * surprise)

        share = motion_variance / (motion_variance + single_variance / self.single_weight)
        log_depth = motion - share * (difference + cues.local_ratio)
        better = torch.minimum(motion_variance, single_variance)
        worse = torch.maximum(motion_variance, single_variance)
        variance = better / (1 + self.independence * better / worse)
        variance = variance + share * (1 - share) * (self.disagreement * difference) ** 2
        log_depth, variance = self._on_plane(cues, log_depth, variance)
        # It may be a drop, so the depth stays. But a reflection or a repeating pattern is likelier.
        variance = variance + (_BEYOND_FLOOR * (log_depth - cues.farthest).clamp(min=0)) ** 2

        # Where the networks are unsure, real scenes are harder than the simulator's.
        unsure = 1 / (1 + (_TYPICAL_STDDEV**2 / variance) ** 2)
        stddev = (variance.sqrt() * (1 + self.wide * unsure)).clamp(max=_WIDEST)
        unknown = torch.minimum(cues.motion_stddev, cues.single_stddev) > UNKNOWN / 10
        log_depth = log_depth - _CAUTION * variance.clamp(max=1)
        return Belief(log_depth, stddev.masked_fill(unknown, UNKNOWN)), scale_stddev

    def _compiled(self, cues: Cues, *scale: Tensor) -> Belief:
        """The rest of `predict`, as a kernel."""
        maps = np.stack([each.numpy().ravel() for each in cues if each.ndim])
        constants = _TYPICAL_STDDEV, _CAUTION, _WIDEST, _UNEVENNESS, _OFF_PLANE, _RAMPS
        result = torch.empty(2, *cues.single.shape)
        kernels.compiled.predict_errors(
            maps,
            np.array([*self, *constants, _BEYOND_FLOOR, UNKNOWN], np.float32),
            *map(float, (*scale, cues.traffic, cues.misfit)),
            result.numpy().reshape(2, -1),
        )
        return Belief(*result)

    def _on_plane(self, cues: Cues, log_depth: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """What looks like floor, and lies about where the floor does, is drawn to its plane."""
        difference = (cues.plane - log_depth).clamp(-1, 1)
        total = variance + (self.plane_gain * cues.plane_stddev) ** 2 + _UNEVENNESS**2
        fit = (
            cues.on_floor * torch.exp(-(difference**2) / total / 2) * (_OFF_PLANE**2 / total).sqrt()
        )
        chance, share = fit / (fit + 1 + _RAMPS - cues.on_floor), variance / total
        spread = chance * (1 - chance) * (share * difference) ** 2
        spread = spread + chance * share * (1 - share) * (self.disagreement * difference) ** 2
        return log_depth + chance * share * difference, variance * (1 - chance * share) + spread

    def _motion_variance(self, cues: Cues) -> Tensor:
        stddev, upright = self.motion_gain * cues.motion_stddev, 1 - cues.on_floor
        variance = stddev**2 + (self.sunken * cues.sunken * upright) ** 2
        return variance * (1 + self.traffic * cues.traffic * upright) ** 2

    def _scale(self, cues: Cues) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """What to add to each source, the σ of the scale after that, and the variance that is
        left between the two sources' scales.

        Their ratio is put down to the error of either scale and to its own, by their variances.
        A single image has a say only if the floor gave it metres, or if there is nothing else.
        """
        own = cues.motion_scale_stddev**2
        stated = cues.single_scale_stddev**2 + self.single_scale**2
        other = stated + (1 - cues.knows_metres) * UNKNOWN
        noise = (_RATIO_NOISE * cues.ratio_stddev) ** 2
        total = own + other + noise
        share, alone = own / total, own >= UNKNOWN
        surprise = (cues.ratio**2 - total).clamp(min=0)
        variance = torch.minimum(own, other + noise) + share**2 * surprise
        # A larger ratio is no error of scale: a vehicle alongside may be most of what matches well.
        most = other.sqrt()
        return (
            share * cues.ratio,
            (-other / total * cues.ratio).clamp(-most, most),
            torch.where(alone, cues.single_scale_stddev, variance.sqrt()),
            torch.where(alone, 0, torch.minimum(stated, noise)),
        )
