"""The dense step: memory, measurement and single image to one depth map, and the next memory.

It has fixed shapes, reads no tensor's value and keeps no state, so it can be replayed as a CUDA
graph, and training can take gradients through it.
"""

from enum import Enum, auto
from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros.depth.belief import UNKNOWN, Belief, cautious, enlarged
from vmde_ros.depth.fusion import better_of, fuse, fuse_scaled, narrowed, widened
from vmde_ros.depth.measurement import Network
from vmde_ros.depth.memory import Carry, Memory, appearance, carried
from vmde_ros.depth.scale_alarm import updated_alarm
from vmde_ros.depth.site_model import SiteCrop, site_belief

_HANDOVER = 1.03  # σ grows by this whenever an estimate is resampled and kept again


class Update(Enum):
    """What a frame does with the memory."""

    NOTHING = auto()  # there is neither a memory nor a measurement
    START = auto()  # the first measurement becomes the memory
    RECALL = auto()  # there is no new parallax
    FILL_IN = auto()  # mostly turning: the measurement adds what comes into view, and is not kept
    RENEW = auto()  # the two are fused, and that becomes the memory


class StepInputs(NamedTuple):
    update: Update
    picture: Tensor  # (H / 2, W / 2, 3) uint8
    carry: Carry | None  # if there is a memory
    measured: Belief | None  # if there is a measurement
    scale_stddev: Tensor  # the measurement's
    fading: Tensor  # the scale alarm's
    site_crop: SiteCrop | None  # if there is a site model


class Depth(NamedTuple):
    belief: Belief  # at the working resolution; its σ is each pixel's own
    scale_stddev: Tensor  # of log depth, shared by all pixels
    changed: Tensor  # (1, 1, H / 2, W / 2) bool


def step(site_network: Network | None, inputs: StepInputs, memory: Memory) -> tuple[Depth, Memory]:
    (belief, scale_stddev, changed), memory = _from_motion(inputs, memory)
    size = 2 * inputs.picture.shape[0], 2 * inputs.picture.shape[1]
    belief = enlarged(cautious(belief), size)
    if site_network and inputs.site_crop:
        single, single_scale_stddev = site_belief(site_network, inputs.site_crop, size)
        if inputs.update is Update.NOTHING:
            belief, scale_stddev = narrowed(single, single_scale_stddev), single_scale_stddev
        else:
            belief, scale_stddev = fuse_scaled(belief, scale_stddev, single, single_scale_stddev)
    return Depth(belief, scale_stddev, changed), memory


def _from_motion(inputs: StepInputs, memory: Memory) -> tuple[Depth, Memory]:
    """At half the working resolution."""
    seen, belief, alarm = appearance(inputs.picture), inputs.measured, memory.alarm
    changed = torch.zeros_like(seen[:, :1], dtype=torch.bool)
    if inputs.carry:
        recalled, changed = carried(memory.maps, inputs.carry, seen)
        if belief and inputs.update is Update.RENEW:
            alarm = updated_alarm(alarm, belief, recalled, inputs.fading)
            belief = fuse(belief, Belief(recalled.log_depth, recalled.stddev * _HANDOVER))
        else:
            if belief:
                recalled = better_of(recalled, widened(belief, inputs.scale_stddev))
            scale_stddev = torch.hypot(memory.scale_stddev, inputs.carry.scale_stddev)
            return Depth(recalled, scale_stddev, changed), memory
    if belief is None:
        unknown = Belief(torch.zeros_like(seen[:, :1]), torch.full_like(seen[:, :1], UNKNOWN))
        return Depth(unknown, inputs.scale_stddev, changed), memory
    scale_stddev = torch.maximum(inputs.scale_stddev, alarm[1])
    renewed = Memory(torch.cat([*belief, seen], dim=1), scale_stddev, alarm)
    return Depth(belief, scale_stddev, changed), renewed
