"""Follows the camera, and decides for each frame what to measure and what to remember."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros.depth.evidence import ClueCollector, halved
from vmde_ros.depth.memory import Carry
from vmde_ros.depth.parallax import Measurement
from vmde_ros.depth.scale_alarm import fading_after
from vmde_ros.depth.view_selection import Sweep, plan_sweep
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.window import KeyframeWindow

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


class MotionPlan(NamedTuple):
    """It has a carry, a measurement, or both."""

    picture: Tensor  # (H / 2, W / 2, 3) uint8
    carry: Carry | None
    measurement: Measurement | None
    fading: Tensor | None  # the alarm's; None if the measurement is too weak to replace memory

    @property
    def sources(self) -> tuple[str, ...]:
        return ("parallax",) * bool(self.measurement) + ("memory",) * bool(self.carry)


@dataclass
class _Remembered:
    """The view that the memory lies in."""

    frame: Frame
    unit: float  # the scene's typical inverse depth
    view_from_memory: np.ndarray  # (4, 4), kept current

    @property
    def travel(self) -> float:
        return float(np.linalg.norm(self.view_from_memory[:3, 3]))

    def carry_to(self, frame: Frame) -> Carry:
        by_odometry = relative(frame.odom_from_camera, self.frame.odom_from_camera)
        disputed = float(np.linalg.norm((by_odometry - self.view_from_memory)[:3, 3]))
        seconds = (frame.stamp - self.frame.stamp) / NANOSECONDS
        return Carry.planned(self.view_from_memory, frame.camera, seconds, disputed * self.unit)

    def has_moved(self, frame: Frame, sweep: Sweep) -> bool:
        """Both must say so: wheels spin, and traffic moves the picture of a robot that stands."""
        by_odometry = frame.odom_from_camera[:3, 3] - self.frame.odom_from_camera[:3, 3]
        return min(float(np.linalg.norm(by_odometry)), self.travel) * sweep.unit > _NEW_PARALLAX


class MotionPlanner:
    def __init__(self) -> None:
        self._window, self._collector = KeyframeWindow(), ClueCollector()
        self._remembered: _Remembered | None = None
        self._restarts = 0.0  # in about the last ten frames

    def follow(self, frame: Frame) -> None:
        self._window.add(frame)
        restarted = len(self._window.frames) < 2
        self._restarts = 0.9 * self._restarts + restarted
        if restarted:
            self._remembered = None
        elif self._remembered:
            remembered = self._remembered
            remembered.view_from_memory = self._window.newest_step @ remembered.view_from_memory

    def plan(self) -> MotionPlan | None:
        """For the frame that was followed last. None if nothing can be known of it."""
        frame, remembered = self._window.frames[-1], self._remembered
        picture = torch.from_numpy(halved(frame.image))
        carry = remembered.carry_to(frame) if remembered else None
        sweep = plan_sweep(self._window)
        if sweep is None or (remembered and not remembered.has_moved(frame, sweep)):
            return MotionPlan(picture, carry, None, None) if carry else None
        measurement = Measurement.planned(self._window, sweep, self._collector)
        if remembered and sweep.offset_doubt > _MOSTLY_TURNING:
            return MotionPlan(picture, carry, measurement, None)
        self._remembered = _Remembered(frame, sweep.unit, np.eye(4))
        fading = fading_after(remembered.travel * sweep.unit if remembered else 0.0)
        return MotionPlan(picture, carry, measurement, fading)

    def warning(self, scale_doubt: float) -> str:
        """Why little or nothing is known, if there is a cause that the user can act on."""
        if self._restarts > _FREQUENT_RESTARTS:
            return LOST
        if self._remembered is None:
            first, last = (self._window.frames[view].odom_from_camera for view in (0, -1))
            if np.linalg.norm(relative(first, last)[:3, 3]) > _VISIBLE_TRAVEL:
                return UNSEEN_TRAVEL
            return "No parallax yet: the camera has to travel, not only turn, and to see texture."
        return CONTRADICTION if scale_doubt > POOR_SCALE else ""
