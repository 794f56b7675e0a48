"""How far the camera's stamps are off, from the motion in the pictures against the odometry."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.tracking.corners import follow_corners

MAX_OFFSET = 1.1  # seconds, either way
CANDIDATES = np.rint(np.arange(-MAX_OFFSET, MAX_OFFSET + 0.005, 0.01) * 100).astype(int) * 10**7
_PAIR_SECONDS = (0.09, 0.6)
_CORNERS, _MIN_CORNERS = 60, 15
_NOISE = 0.3  # pixels
_FORGETTING = 0.99  # for each pair
_NEAREST = 0.15  # metres
# Another offset wins when it explains the pictures this much better, in log misfit.
_TOTAL_GAIN, _GAIN_PER_PAIR = 4.0, 0.06


@dataclass(frozen=True)
class _Pair:
    stamps: tuple[int, int]
    rays: tuple[np.ndarray, np.ndarray]  # (N, 3) each
    focal: float


class TimeOffsetEstimator:
    """`offset` is what to add to an image's stamp to get the odometry's, in nanoseconds."""

    def __init__(self) -> None:
        self.offset = 0
        self._previous: tuple[Frame, np.ndarray] | None = None
        self._pending: deque[_Pair] = deque()
        # By candidate: its advantage over `offset`, and how many pairs have judged it.
        self._gain, self._pairs = np.zeros((2, len(CANDIDATES)))

    def observe(self, frame: Frame, poses_at: Callable[[np.ndarray], np.ndarray]) -> None:
        """`poses_at` gives `odom_from_camera` for many stamps, NaN where it is not known."""
        self._track(frame)
        # The odometry is certain to have arrived up to this frame's moment, and no further.
        known_until = frame.stamp + self.offset
        while self._pending and self._pending[0].stamps[1] + CANDIDATES[-1] <= known_until:
            pair = self._pending.popleft()
            before, after = np.split(poses_at(np.add.outer(pair.stamps, CANDIDATES).ravel()), 2)
            self._weigh(np.log(_misfit(pair, before, after) + _NOISE))

    def _track(self, frame: Frame) -> None:
        earlier, before = self._previous or (frame, np.empty(0))
        seconds = (frame.stamp - earlier.stamp) / NANOSECONDS
        if 0 < seconds < _PAIR_SECONDS[0]:
            return
        grey = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY)
        camera = frame.camera.resized(frame.camera.width // 2, frame.camera.height // 2)
        after = cv2.resize(grey, camera.size, interpolation=cv2.INTER_AREA)
        self._previous = (frame, after)
        if seconds < 0:
            self._pending.clear()
        if not 0 < seconds < _PAIR_SECONDS[1] or earlier.camera != frame.camera:
            return
        corners = cv2.goodFeaturesToTrack(before, _CORNERS, 0.01, 8)
        if corners is not None:
            start = corners.reshape(-1, 2)
            end, followed = follow_corners(before, after, start, start)
            if followed.sum() >= _MIN_CORNERS:
                rays = camera.unproject(start[followed]), camera.unproject(end[followed])
                self._pending.append(_Pair((earlier.stamp, frame.stamp), rays, frame.camera.fx))

    def _weigh(self, cost: np.ndarray) -> None:
        advantage = cost[self.offset == CANDIDATES] - cost
        self._gain = _FORGETTING * self._gain + np.nan_to_num(advantage)
        self._pairs = _FORGETTING * self._pairs + np.isfinite(advantage)
        best = int(self._gain.argmax())
        if self._gain[best] > max(_TOTAL_GAIN, _GAIN_PER_PAIR * self._pairs[best]):
            self.offset = int(CANDIDATES[best])
            self._gain = self._gain - self._gain[best]


def _misfit(pair: _Pair, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(C,) pixels by which the typical corner misses where any depth could have taken it."""
    before_from_odom = before[:, :3, :3].transpose(0, 2, 1)
    turn = (before_from_odom @ after[:, :3, :3]).transpose(2, 0, 1).astype(np.float32)
    shift = np.einsum("cji,cj->ic", after[:, :3, :3], before[:, :3, 3] - after[:, :3, 3])
    shift = shift.astype(np.float32)[..., None]
    start, seen = (rays.T.astype(np.float32) for rays in pair.rays)
    far, seen = turn @ start, seen[:2, None]
    # A corner fits when seen (far_z + ρ shift_z) = far_xy + ρ shift_xy. Both are (2, C, N).
    miss, slope = seen * far[2] - far[:2], shift[:2] - seen * shift[2]
    inverse_depth = (miss * slope).sum(axis=0) / ((slope * slope).sum(axis=0) + 1e-12)
    miss -= inverse_depth.clip(0, 1 / _NEAREST) * slope
    return pair.focal * np.sqrt(median((miss * miss).sum(axis=0)))
