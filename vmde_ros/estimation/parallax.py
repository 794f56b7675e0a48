"""Earlier frames, matched along the refined odometry, as a source."""

import math

import torch

from vmde_ros.estimation.belief import Belief
from vmde_ros.estimation.evidence import Sweep, gather_evidence
from vmde_ros.model.device import mixed_precision
from vmde_ros.model.parallax import BUNDLED, ParallaxNetwork
from vmde_ros.odometry.window import KeyframeWindow

# Real pictures hold errors that the simulator's do not.
STDDEV_FACTOR = 1.0
STDDEV_FLOOR = 0.01
# The network has learnt to expect the poses to shift inverse depth by this share of the unit.
USUAL_OFFSET = 0.04
_MAX_STDDEV = 3.0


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
        stddev = torch.sqrt((STDDEV_FACTOR * prediction.stddev) ** 2 + STDDEV_FLOOR**2 + unusual)
        return Belief(prediction.log_depth - math.log(sweep.unit), stddev.clamp(max=_MAX_STDDEV))
