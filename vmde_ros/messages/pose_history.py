"""Recent poses of one moving frame, looked up by stamp."""

import bisect
from collections.abc import Sequence

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import from_vector
from vmde_ros.kernels import compiled
from vmde_ros.messages.stamps import CLOCK_RESTART, continues_from_jump, is_jump

MAX_POSES = 5000
_ACCELERATIONS = 5


class NotYet(VmdeError):
    """What is needed has not arrived, but still may."""


class PoseHistory:
    def __init__(self, name: str, max_gap: float) -> None:
        self._name = name
        self._max_gap = max_gap
        self._stamps: list[int] = []
        self._rows: list[Sequence[float]] = []
        self._jump: tuple[int, Sequence[float]] | None = None  # held until the next pose arrives
        self._lost = False

    def add(self, stamp: int, vector: Sequence[float], speed_variance: float = 0.0) -> None:
        """`vector` is [x, y, z, qx, qy, qz, qw]."""
        jump, self._jump, self._lost = self._jump, None, False
        if jump and continues_from_jump(self._stamps[-1], jump[0], stamp):
            outdated = bisect.bisect_left(self._stamps, jump[0])
            del self._stamps[outdated:], self._rows[outdated:]
            self._insert(*jump)
        row = (*vector, speed_variance)
        if is_jump(self._stamps, stamp):
            self._jump = (stamp, row)
        else:
            self._insert(stamp, row)

    def add_invalid(self) -> None:
        """A message came that holds no pose."""
        self._lost = True

    def _insert(self, stamp: int, row: Sequence[float]) -> None:
        index = bisect.bisect_left(self._stamps, stamp)
        repeated = self._stamps[index : index + 1] == [stamp]
        self._stamps[index : index + repeated] = [stamp]
        self._rows[index : index + repeated] = [row]
        del self._stamps[:-MAX_POSES], self._rows[:-MAX_POSES]

    def at(self, stamp: int) -> np.ndarray:
        """Interpolated, never extrapolated."""
        if self._jump and self._jump[0] == stamp:
            return from_vector(self._jump[1][:7])
        if self._jump and self._jump[0] < self._stamps[-1]:
            raise NotYet(f"The stamps of {self._name} jumped back.")
        after = bisect.bisect_left(self._stamps, stamp)
        if self._lost and after == len(self._stamps):
            raise NotYet(
                f"The received {self._name} holds no valid pose: its quaternions are null or not "
                "of unit length, or it has NaN. Is its source lost, or the orientation left unset?"
            )
        if not self._stamps:
            raise NotYet(f"Waiting for {self._name}.")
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
        poses = np.empty((len(stamps), 4, 4))
        compiled.interpolate_poses(known, rows, np.ascontiguousarray(stamps, np.int64), poses)
        return poses

    def travel_variance(self, start: int, end: int) -> float:
        """Of the distance covered, in square metres, taking each speed's error as independent."""
        known, rows = self._between(start, end)
        overlap = np.diff(np.clip(known, start, end)) / NANOSECONDS
        return float((rows[1:, 7] * np.diff(known) / NANOSECONDS * overlap).sum())

    def speed_variance(self, stamp: int) -> float:
        """The last that was stated up to then."""
        return (
            self._rows[max(bisect.bisect_right(self._stamps, stamp) - 1, 0)][7]
            if self._rows
            else 0.0
        )

    def interpolation_stddev(self, stamp: int) -> float:
        """Metres by which `at` may cut a corner, judging by the latest accelerations."""
        after = bisect.bisect_left(self._stamps, stamp)
        if not 2 <= after < len(self._stamps):
            return 0.0
        recent = slice(max(after - _ACCELERATIONS - 1, 0), after + 1)
        seconds = (np.array(self._stamps[recent]) - stamp) / NANOSECONDS
        velocity = np.diff(np.array(self._rows[recent])[:, :3], axis=0) / np.diff(seconds)[:, None]
        acceleration = np.diff(velocity, axis=0) / (seconds[2:] - seconds[:-2])[:, None] * 2
        typical = np.median(np.linalg.norm(acceleration, axis=1))
        return float(typical * -seconds[-2] * seconds[-1] / 2)

    def _between(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        first = max(bisect.bisect_right(self._stamps, start) - 1, 0)
        span = slice(first, bisect.bisect_left(self._stamps, end) + 1)
        return np.array(self._stamps[span]), np.array(self._rows[span], float)

    def _out_of_reach(self, relation: str, distance: int) -> str:
        text = f"The received {self._name} {relation} the image's stamp"
        if distance > CLOCK_RESTART:
            return f"{text}, by over 2 s. Is it still published, and on the camera's clock?"
        return f"{text}."
