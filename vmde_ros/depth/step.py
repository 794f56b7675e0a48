"""The dense step: memory, measurement and single image to one depth map, and the next memory.

It has fixed shapes, reads no tensor's value and keeps no state, so it can be replayed as a CUDA
graph, and training can take gradients through it.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import torch
from torch import Tensor

from vmde_ros.depth.belief import UNKNOWN, Belief, enlarged
from vmde_ros.depth.change import appearance
from vmde_ros.depth.cues import Cues, SingleImage, doubting_a_fixed_floor, gather_cues
from vmde_ros.depth.fusion import better_of, fuse_scaled, narrowed, renewed, widened
from vmde_ros.depth.measurement import Network
from vmde_ros.depth.memory import Memory
from vmde_ros.depth.scale_alarm import updated_alarm
from vmde_ros.depth.site_model import SiteCrop, site_belief

_FAR_AWAY = 10.0  # log metres; such a map is carried by rotation alone


class Update(Enum):
    """What a frame does with the memory."""

    WATCH = auto()  # no depth is known; the image is kept, to tell what changes
    NOTHING = auto()  # no depth is known, and the kept image still serves
    START = auto()  # the first measurement becomes the memory
    RECALL = auto()  # there is no new parallax
    FILL_IN = auto()  # mostly turning: the measurement adds what comes into view, and is not kept
    RENEW = auto()  # the two are fused, and that becomes the memory


class StepInputs(NamedTuple):
    update: Update
    picture: Tensor  # (1, H / 2, W / 2, 3) uint8
    remembered: Belief | None
    carry_stddev: Tensor  # what the way from the memory's view adds to its error of scale
    measured: Belief | None
    scale_stddev: Tensor  # the measurement's
    fading: Tensor  # the scale alarm's
    traffic: Tensor
    floor_plane: Tensor
    single_image: SingleImage | None
    site_crop: SiteCrop | None  # if there is a site model of format 1


class Depth(NamedTuple):
    belief: Belief  # at the working resolution; its σ is each pixel's own
    scale_stddev: Tensor  # of log depth, shared by all pixels


def step(
    error_model: Callable[[Cues], tuple[Belief, Tensor]],
    site_network: Network | None,
    inputs: StepInputs,
    memory: Memory,
) -> tuple[Depth, Memory]:
    (belief, scale_stddev), memory = _from_motion(inputs, memory)
    cues = gather_cues(
        belief, scale_stddev, inputs.traffic, inputs.single_image, inputs.floor_plane
    )
    belief, scale_stddev = error_model(cues)
    if inputs.single_image:
        belief = doubting_a_fixed_floor(belief, inputs.single_image)
    size = 2 * inputs.picture.shape[1], 2 * inputs.picture.shape[2]
    belief = enlarged(belief, size)
    if site_network and inputs.site_crop:
        single, single_scale_stddev = site_belief(site_network, inputs.site_crop, size)
        if inputs.update in (Update.WATCH, Update.NOTHING):
            belief, scale_stddev = narrowed(single, single_scale_stddev), single_scale_stddev
        else:
            belief, scale_stddev = fuse_scaled(belief, scale_stddev, single, single_scale_stddev)
    return Depth(belief, scale_stddev), memory


def _from_motion(inputs: StepInputs, memory: Memory) -> tuple[Depth, Memory]:
    """At half the working resolution."""
    measured, remembered, alarm = inputs.measured, inputs.remembered, memory.alarm
    if remembered and inputs.update is not Update.RENEW:
        if measured:
            remembered = better_of(remembered, widened(measured, inputs.scale_stddev))
        return Depth(remembered, torch.hypot(memory.scale_stddev, inputs.carry_stddev)), memory
    seen = appearance(inputs.picture)
    if measured is None:
        belief = Belief(*(torch.full_like(seen[:, :1], each) for each in (_FAR_AWAY, UNKNOWN)))
        depth = Depth(belief, torch.full_like(inputs.scale_stddev, UNKNOWN))
        if inputs.update is Update.NOTHING:
            return depth, memory
    else:
        if remembered:
            alarm = updated_alarm(alarm, measured, remembered, inputs.fading)
            measured = renewed(remembered, measured)
        depth = Depth(measured, torch.maximum(inputs.scale_stddev, alarm[1]))
    return depth, Memory(torch.cat([*depth.belief, seen], dim=1), depth.scale_stddev, alarm)
