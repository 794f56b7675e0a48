"""Earlier frames, matched along the refined odometry, as a source."""

import math

import torch

from vmde_ros.estimation.belief import Belief
from vmde_ros.estimation.evidence import Sweep, gather_evidence
from vmde_ros.model.device import mixed_precision
from vmde_ros.model.parallax import BUNDLED, ParallaxNetwork
from vmde_ros.odometry.window import KeyframeWindow

# Fusion takes no credit for averaging over frames, which narrows a confident σ.
# Where the network is in doubt, real scenes are harder than the simulator's.
NARROW_FACTOR, WIDE_FACTOR, _WIDE_FROM = 0.72, 1.15, 0.3
# The network has learnt to expect the poses to shift inverse depth by this share of the unit.
USUAL_OFFSET = 0.06
_MIN_STDDEV, _MAX_STDDEV = 0.029, 3.0


class ParallaxSource:
    def __init__(self, device: torch.device) -> None:
        self._network = ParallaxNetwork.load(BUNDLED, device)
        self._device = device

    def estimate(self, window: KeyframeWindow, sweep: Sweep) -> Belief:
        """At half the working resolution, and leaving out the doubt about the odometry's scale."""
        evidence = gather_evidence(window, sweep, self._device)
        with mixed_precision(self._device):
            prediction = self._network(*evidence)
        unusual = max(sweep.offset_doubt**2 - USUAL_OFFSET**2, 0) * torch.exp(
            2 * prediction.log_depth
        )
        wideness = (prediction.stddev / _WIDE_FROM).clamp(max=1)
        factor = NARROW_FACTOR + (WIDE_FACTOR - NARROW_FACTOR) * wideness
        stddev = torch.sqrt((factor * prediction.stddev) ** 2 + unusual)
        log_depth = prediction.log_depth - math.log(sweep.unit) + window.drag.correction
        return Belief(log_depth, stddev.clamp(_MIN_STDDEV, _MAX_STDDEV))
