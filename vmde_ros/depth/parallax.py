"""Earlier frames, matched along the refined odometry, as a source."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.evidence import ClueCollector, Clues
from vmde_ros.depth.view_selection import Sweep
from vmde_ros.networks.multi_view import Evidence
from vmde_ros.tracking.window import KeyframeWindow

# Fusion takes no credit for averaging over frames, which narrows a confident σ.
# Where the network is in doubt, real scenes are harder than the simulator's.
NARROW_FACTOR, WIDE_FACTOR, _WIDE_FROM = 0.72, 1.15, 0.3
# The network has learnt to expect the poses to shift inverse depth by this share of the unit.
USUAL_OFFSET = 0.06
_MIN_STDDEV, _MAX_STDDEV = 0.029, 3.0

# From a network's inputs to its outputs, in PyTorch or in ONNX Runtime.
Network = Callable[..., Sequence[Tensor]]


class Measurement(NamedTuple):
    """What is to be measured in one frame."""

    clues: Clues
    log_metres: Tensor  # of the planes' unit
    unusual_offset: Tensor  # variance of inverse depth that the network does not expect
    scale_doubt: Tensor

    @classmethod
    def planned(
        cls, window: KeyframeWindow, sweep: Sweep, collector: ClueCollector
    ) -> "Measurement":
        return cls(
            collector.collect(window, sweep),
            floats(window.drag.correction - math.log(sweep.unit)),
            floats(max(sweep.offset_doubt**2 - USUAL_OFFSET**2, 0)),
            floats(window.scale_doubt(sweep.views[-1], -1)),
        )


def measured(network: Network, evidence: Evidence, measurement: Measurement) -> Belief:
    """At half the working resolution, and leaving out the doubt about the odometry's scale."""
    log_depth, stddev = network(*evidence)[:2]
    unusual = measurement.unusual_offset * torch.exp(2 * log_depth)
    wideness = (stddev / _WIDE_FROM).clamp_(max=1)
    stddev = stddev * (NARROW_FACTOR + (WIDE_FACTOR - NARROW_FACTOR) * wideness)
    stddev = torch.addcmul(unusual, stddev, stddev).sqrt_().clamp_(_MIN_STDDEV, _MAX_STDDEV)
    return Belief(log_depth + measurement.log_metres, stddev)
