"""Earlier frames, matched along the refined odometry, as a source."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.evidence import MatchInputs, PatternCache, evidence_from, match_inputs
from vmde_ros.depth.memory import Recalled
from vmde_ros.depth.view_selection import Sweep
from vmde_ros.tracking.window import Window

# Fusion takes no credit for averaging over frames, which narrows a confident σ.
# Where the network is unsure, real scenes are harder than the simulator's.
NARROW_FACTOR, WIDE_FACTOR, _WIDE_FROM = 0.72, 1.15, 0.3
# With no single image, it too readily takes a bare thing for more of the surface around it.
_UNAIDED_FACTOR = 1.12
# The network has learnt to expect the poses to shift inverse depth by this share of the unit.
USUAL_OFFSET = 0.06
_TURN_ERROR, _USUAL_TURN = 0.1, 7.0  # share of a turn; turn over parallax
_MIN_STDDEV, _MAX_STDDEV = 0.029, 3.0

# From a network's inputs to its outputs, in PyTorch or in ONNX Runtime.
Network = Callable[..., Sequence[Tensor]]


class Measurement(NamedTuple):
    """One frame's depth by parallax, in the odometry's metres."""

    belief: Belief  # at half the working resolution, on the CPU; without the error of scale
    scale_stddev: float  # of log depth, shared by all pixels
    sweep: Sweep
    floor_probability: Tensor | None = None  # by the single-image network; NaN if unknown


class MeasurementInputs(NamedTuple):
    matching: MatchInputs
    log_metres: Tensor  # of the planes' unit
    unusual_offset: Tensor  # variance of inverse depth that the network does not expect


def measurement_inputs(window: Window, sweep: Sweep, patterns: PatternCache) -> MeasurementInputs:
    return MeasurementInputs(
        match_inputs(window, sweep, patterns),
        floats(window.drift.correction - math.log(sweep.unit)),
        floats(max(sweep.offset_stddev**2 - USUAL_OFFSET**2, 0) + _turn_error(window, sweep) ** 2),
    )


def _turn_error(window: Window, sweep: Sweep) -> float:
    """In the sweep's unit. The lens and the shutter misplace a share of every turn. Where the turn
    is many times the parallax, that passes for parallax and makes everything too near."""
    view = sweep.views[-1]
    turn = math.acos(min((window.relative_pose(view, -1)[:3, :3].trace() - 1) / 2, 1))
    return _TURN_ERROR * max(turn / window.newest_parallax[0][view] - _USUAL_TURN, 0)


def measure(
    network: Network,
    inputs: MeasurementInputs,
    memory: Recalled | None = None,
    single_image: Recalled | None = None,
) -> Belief:
    log_depth, stddev = network(*evidence_from(inputs.matching, memory, single_image))[:2]
    unusual = inputs.unusual_offset * torch.exp(2 * log_depth)
    wideness = (stddev / _WIDE_FROM).clamp(max=1)
    stddev = stddev * (NARROW_FACTOR + (WIDE_FACTOR - NARROW_FACTOR) * wideness)
    stddev = stddev if single_image else _UNAIDED_FACTOR * stddev
    stddev = torch.addcmul(unusual, stddev, stddev).sqrt().clamp(_MIN_STDDEV, _MAX_STDDEV)
    return Belief(log_depth + inputs.log_metres, stddev)
