"""Depth from the camera's own motion: parallax when it moves, memory when it does not."""

import torch
from torch import Tensor

from vmde_ros.depth.belief import Belief
from vmde_ros.depth.evidence import evidence_from
from vmde_ros.depth.fusion import better_of, fuse, with_shared_doubt
from vmde_ros.depth.memory import Memory, appearance
from vmde_ros.depth.motion_plan import MotionPlan
from vmde_ros.depth.parallax import Network, measured
from vmde_ros.depth.scale_alarm import ScaleAlarm
from vmde_ros.frame import Lap
from vmde_ros.geometry.camera import Pinhole

_HANDOVER = 1.03  # σ grows by this whenever an estimate is resampled and kept again


class MotionSource:
    def __init__(self, network: Network, camera: Pinhole, device: torch.device, lap: Lap) -> None:
        self._network, self._lap = network, lap
        self.memory = Memory(camera.width // 2, camera.height // 2, device)
        self._alarm = ScaleAlarm(device)

    def estimate(self, plan: MotionPlan) -> tuple[Belief, Tensor]:
        """At half the working resolution, and the doubt about the whole map's scale, which is
        not part of the belief's σ."""
        seen, carried = appearance(plan.picture), None
        if plan.carry:
            carried = self.memory.carried(plan.carry, seen)
            carried_doubt = torch.hypot(self.memory.scale_doubt, plan.carry.scale_doubt)
        self._lap("memory")
        if plan.measurement is None:
            assert carried
            return carried, carried_doubt

        evidence = evidence_from(plan.picture, plan.measurement.clues)
        self._lap("matching")
        belief = measured(self._network, evidence, plan.measurement)
        doubt = plan.measurement.scale_doubt
        self._lap("parallax network")
        if carried:
            if plan.fading is None:
                # It may fill in what turns into view, but not contradict what is remembered.
                return better_of(carried, with_shared_doubt(belief, doubt)), carried_doubt
            self._alarm.follow(belief, carried, plan.fading)
            belief = fuse(belief, Belief(carried.log_depth, carried.stddev * _HANDOVER))
        doubt = torch.maximum(doubt, self._alarm.doubt)
        self.memory.keep(belief, doubt, seen)
        return belief, doubt
