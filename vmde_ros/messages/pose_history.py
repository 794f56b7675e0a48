"""Recent poses of one moving frame, looked up by stamp."""

import bisect
from collections.abc import Sequence

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import from_vector

# A stamp this far before the newest is a restarted clock, not a late message.
CLOCK_RESTART = 2 * NANOSECONDS
MAX_POSES = 5000


class NotYet(VmdeError):
    """What is needed has not arrived, but still may."""


class PoseHistory:
    def __init__(self, name: str, max_gap: float) -> None:
        self._name = name
        self._max_gap = max_gap
        self._stamps: list[int] = []
        self._rows: list[Sequence[float]] = []

    def add(self, stamp: int, vector: Sequence[float], speed_variance: float = 0.0) -> None:
        """`vector` is [x, y, z, qx, qy, qz, qw]."""
        if self._stamps and stamp < self._stamps[-1] - CLOCK_RESTART:
            self._stamps, self._rows = [], []
        index = bisect.bisect_left(self._stamps, stamp)
        repeated = self._stamps[index : index + 1] == [stamp]
        self._stamps[index : index + repeated] = [stamp]
        self._rows[index : index + repeated] = [(*vector, speed_variance)]
        del self._stamps[:-MAX_POSES], self._rows[:-MAX_POSES]

    def at(self, stamp: int) -> np.ndarray:
        """Interpolated, never extrapolated."""
        if not self._stamps:
            raise NotYet(f"Waiting for {self._name}.")
        after = bisect.bisect_left(self._stamps, stamp)
        if after == len(self._stamps):
            raise NotYet(self._out_of_reach("ends before", stamp - self._stamps[-1]))
        if self._stamps[after] > stamp:
            if after == 0:
                raise VmdeError(self._out_of_reach("begins after", self._stamps[0] - stamp))
            if self._stamps[after] - self._stamps[after - 1] > self._max_gap * NANOSECONDS:
                raise VmdeError(
                    f"The image falls into a gap in {self._name} longer than max_odometry_gap "
                    f"({self._max_gap} s)."
                )
        return self.around(np.array([stamp]))[0]

    def around(self, stamps: np.ndarray) -> np.ndarray:
        """(N, 4, 4) at many stamps, NaN for those outside the history."""
        known, rows = self._between(int(stamps.min()), int(stamps.max()))
        # q and -q are one rotation, and only neighbours on the same side interpolate well.
        sides = np.where((rows[1:, 3:7] * rows[:-1, 3:7]).sum(axis=1) < 0, -1, 1)
        rows[1:, 3:7] *= np.cumprod(sides)[:, None]
        columns = [np.interp(stamps - known[0], known - known[0], values) for values in rows.T[:7]]
        poses = from_vector(np.stack(columns, axis=1))
        poses[(stamps < known[0]) | (stamps > known[-1])] = np.nan
        return poses

    def travel_variance(self, start: int, end: int) -> float:
        """Of the distance covered, in square metres, taking each speed's error as independent."""
        known, rows = self._between(start, end)
        overlap = np.diff(np.clip(known, start, end)) / NANOSECONDS
        return float((rows[1:, 7] * np.diff(known) / NANOSECONDS * overlap).sum())

    def _between(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        first = max(bisect.bisect_right(self._stamps, start) - 1, 0)
        span = slice(first, bisect.bisect_left(self._stamps, end) + 1)
        return np.array(self._stamps[span]), np.array(self._rows[span])

    def _out_of_reach(self, relation: str, distance: int) -> str:
        text = f"The received {self._name} {relation} the image's stamp"
        if distance > CLOCK_RESTART:
            return f"{text}, by over 2 s. Is it still published, and on the camera's clock?"
        return f"{text}."
