"""Recent poses of one moving frame, looked up by stamp."""

import bisect

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import interpolate

# A stamp this far before the newest is a restarted clock, not a late message.
CLOCK_RESTART = NANOSECONDS
MAX_POSES = 5000


class NotYet(VmdeError):
    """What is needed has not arrived, but still may."""


class PoseHistory:
    def __init__(self, name: str, max_gap: float) -> None:
        self._name = name
        self._max_gap = max_gap
        self._stamps: list[int] = []
        self._poses: list[np.ndarray] = []

    def add(self, stamp: int, pose: np.ndarray) -> None:
        if self._stamps and stamp < self._stamps[-1] - CLOCK_RESTART:
            self._stamps, self._poses = [], []
        index = bisect.bisect_right(self._stamps, stamp)
        self._stamps.insert(index, stamp)
        self._poses.insert(index, pose)
        del self._stamps[:-MAX_POSES], self._poses[:-MAX_POSES]

    def at(self, stamp: int) -> np.ndarray:
        """Interpolated, never extrapolated."""
        if not self._stamps:
            raise NotYet(f"Waiting for {self._name}.")
        after = bisect.bisect_left(self._stamps, stamp)
        if after == len(self._stamps):
            raise NotYet(self._out_of_reach("ends before", stamp - self._stamps[-1]))
        if self._stamps[after] == stamp:
            return self._poses[after]
        if after == 0:
            raise VmdeError(self._out_of_reach("begins after", self._stamps[0] - stamp))
        gap = self._stamps[after] - self._stamps[after - 1]
        if gap > self._max_gap * NANOSECONDS:
            raise VmdeError(
                f"The image falls into a gap in {self._name} longer than max_odometry_gap "
                f"({self._max_gap} s)."
            )
        share = (stamp - self._stamps[after - 1]) / gap
        return interpolate(self._poses[after - 1], self._poses[after], share)

    def _out_of_reach(self, relation: str, distance: int) -> str:
        text = f"The received {self._name} {relation} the image's stamp"
        if distance > 5 * NANOSECONDS:
            return f"{text}, by over 5 s. Is it still published, and on the camera's clock?"
        return f"{text}."
