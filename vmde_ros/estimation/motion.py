"""Depth from the camera's own motion: parallax when it moves, memory when it does not."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from vmde_ros.estimation.belief import Belief
from vmde_ros.estimation.evidence import Sweep, plan_sweep
from vmde_ros.estimation.fusion import better_of, fuse, with_shared_doubt
from vmde_ros.estimation.memory import Memory, appearance
from vmde_ros.estimation.parallax import ParallaxSource
from vmde_ros.estimation.scale_alarm import ScaleAlarm, scale_change
from vmde_ros.frame import Frame
from vmde_ros.geometry.pose import relative
from vmde_ros.odometry.window import KeyframeWindow

_NEW_PARALLAX = 0.002  # radians; with less since the last measurement there is nothing to learn
_MOSTLY_TURNING = 0.12  # of the sweep's offset_doubt
_FREQUENT_RESTARTS = 2.0
LOST = (
    "Corners keep getting lost: the pictures are dark, bare or blurred, or they move otherwise "
    "than the odometry and the camera's optical frame say."
)
_VISIBLE_TRAVEL = 0.3  # metres
UNSEEN_TRAVEL = (
    "The odometry reports travel that the pictures do not show: the wheels spin, everything is "
    "far away, or the camera's optical frame faces the wrong way."
)
POOR_SCALE = 0.2
CONTRADICTION = (
    "The odometry is too uncertain, or contradicts the motion in the pictures. If that lasts, "
    "check the camera's mount, and that the images' frame is an optical one (z ahead, x right), "
    "not a body frame."
)
_HANDOVER = 1.03  # σ grows by this whenever an estimate is resampled and kept again


@dataclass(frozen=True)
class MotionBelief:
    belief: Belief  # at half the working resolution
    scale_doubt: float  # of the whole map at once, and not part of the belief's σ
    sources: tuple[str, ...]


class MotionSource:
    def __init__(self, device: torch.device) -> None:
        self.window = KeyframeWindow()
        self._parallax = ParallaxSource(device)
        self._memory: Memory | None = None
        self._alarm = ScaleAlarm()
        self._restarts = 0.0  # in about the last ten frames
        self._device = device

    @property
    def warning(self) -> str:
        """Why little or nothing is known, if there is a cause that the user can act on."""
        if self._restarts > _FREQUENT_RESTARTS:
            return LOST
        if self._memory is None:
            first, last = (self.window.frames[view].odom_from_camera for view in (0, -1))
            if np.linalg.norm(relative(first, last)[:3, 3]) > _VISIBLE_TRAVEL:
                return UNSEEN_TRAVEL
            return "No parallax yet: the camera has to travel, not only turn, and to see texture."
        if self._memory.scale_doubt > POOR_SCALE:
            return CONTRADICTION
        return ""

    def estimate(self, frame: Frame) -> MotionBelief | None:
        self.window.add(frame)
        restarted = len(self.window.frames) < 2
        self._restarts = 0.9 * self._restarts + restarted
        if restarted:
            self._memory = None
        seen, memory, result = appearance(frame, self._device), self._memory, None
        if memory:
            memory.view_from_memory = self.window.newest_step @ memory.view_from_memory
            doubt = math.hypot(memory.scale_doubt, _disputed_travel(memory, frame) * memory.unit)
            result = MotionBelief(memory.carried(frame, seen), doubt, ("memory",))

        sweep = plan_sweep(self.window)
        if sweep is None or (memory and not _has_moved(memory, frame, sweep)):
            return result
        belief = self._parallax.estimate(self.window, sweep)
        doubt = self.window.scale_doubt(sweep.views[-1], -1)
        if memory is None or result is None:
            sources: tuple[str, ...] = ("parallax",)
        elif sweep.offset_doubt > _MOSTLY_TURNING:
            # It may fill in what turns into view, but is too weak to contradict or replace memory.
            belief = better_of(result.belief, with_shared_doubt(belief, doubt))
            return MotionBelief(belief, result.scale_doubt, ("parallax", "memory"))
        else:
            travel = float(np.linalg.norm(memory.view_from_memory[:3, 3])) * sweep.unit
            self._alarm.follow(scale_change(belief, result.belief), travel)
            belief = fuse(belief, Belief(result.belief.log_depth, result.belief.stddev * _HANDOVER))
            sources = ("parallax", "memory")
        doubt = max(doubt, self._alarm.doubt)
        self._memory = Memory(frame, belief, doubt, sweep.unit, seen, np.eye(4))
        return MotionBelief(belief, doubt, sources)


def _disputed_travel(memory: Memory, frame: Frame) -> float:
    """Metres between where the odometry and the pictures put the camera."""
    by_odometry = relative(frame.odom_from_camera, memory.frame.odom_from_camera)
    return float(np.linalg.norm((by_odometry - memory.view_from_memory)[:3, 3]))


def _has_moved(memory: Memory, frame: Frame, sweep: Sweep) -> bool:
    """Both must say so: wheels spin, and traffic moves the picture of a robot that stands."""
    by_odometry = frame.odom_from_camera[:3, 3] - memory.frame.odom_from_camera[:3, 3]
    travel = min(np.linalg.norm(by_odometry), np.linalg.norm(memory.view_from_memory[:3, 3]))
    return bool(travel * sweep.unit > _NEW_PARALLAX)
