"""How far the camera's stamps are off, from the motion in the pictures against the odometry."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.upright import turning
from vmde_ros.kernels import compiled
from vmde_ros.tracking.window import Corners, Window

MAX_OFFSET = 1.1  # seconds, either way
CANDIDATES = np.rint(np.arange(-MAX_OFFSET, MAX_OFFSET + 0.005, 0.01) * 100).astype(int) * 10**7
_PAIR_SECONDS = (0.09, 0.6)
_CORNERS, _MIN_CORNERS = 60, 15
_NOISE = 0.3  # pixels
_FORGETTING = 0.99  # for each pair
_NEAREST = 0.15  # metres
# Another offset wins when it explains the pictures this much better, in log misfit.
_TOTAL_GAIN, _GAIN_PER_PAIR = 4.0, 0.06
# And has done so for this many times its distance from the present one. While wheels stall, any
# offset that skips the stall is better, until it meets that stall itself.
_PROBATION = 2


@dataclass(frozen=True)
class _Pair:
    stamps: tuple[int, int]
    rays: tuple[np.ndarray, np.ndarray]  # (N, 3) each
    focal: float


class TimeOffsetEstimator:
    """`offset` is what to add to an image's stamp to get the odometry's, in nanoseconds."""

    def __init__(self, turns: int = 0) -> None:
        """`turns` are the quarter turns from the recorded pictures to the window's."""
        self._recorded_from_turned = turning(-turns)
        self.offset = 0
        self._previous_stamp = 0
        self._start: tuple[int, Corners] | None = None  # of the pair that is being followed
        self._pending: deque[_Pair] = deque()
        # By candidate: its advantage over `offset`, and how many pairs have judged it.
        self._gain, self._pairs = np.zeros((2, len(CANDIDATES)))
        self._ahead_for = np.zeros_like(CANDIDATES)  # nanoseconds

    def observe(self, window: Window) -> None:
        """It sets the offset of the frames' pose source, if they have one."""
        frame = window.frames[-1]
        if (source := frame.pose_source) is None:
            return
        self._pair_up(frame, *window.followed)
        # The odometry is certain to have arrived up to this frame's moment, and no further.
        known_until = frame.stamp + self.offset
        while self._pending and self._pending[0].stamps[1] + CANDIDATES[-1] <= known_until:
            pair = self._pending.popleft()
            stamps = np.add.outer(pair.stamps, CANDIDATES).ravel()
            before, after = np.split(source.poses_at(frame.frame_id, stamps), 2)
            self._weigh(
                np.log(_misfit(pair, before, after) + _NOISE), pair.stamps[1] - pair.stamps[0]
            )
        source.time_offset = self.offset

    def _pair_up(self, frame: Frame, previous: Corners, newest: Corners) -> None:
        stamp, start = self._start or (self._previous_stamp, previous)
        seconds, self._previous_stamp = (frame.stamp - stamp) / NANOSECONDS, frame.stamp
        _, before, after = np.intersect1d(start.ids, newest.ids, True, return_indices=True)
        enough = len(before) >= _MIN_CORNERS
        self._start = (stamp, start) if enough and 0 < seconds < _PAIR_SECONDS[0] else None
        if seconds < 0:
            self._pending.clear()
        if enough and _PAIR_SECONDS[0] <= seconds < _PAIR_SECONDS[1]:
            few = slice(None, None, math.ceil(len(before) / _CORNERS))
            pixels = start.pixels[before[few]], newest.pixels[after[few]]
            first, second = frame.camera.unproject(np.stack(pixels)) @ self._recorded_from_turned.T
            self._pending.append(_Pair((stamp, frame.stamp), (first, second), frame.camera.fx))

    def _weigh(self, cost: np.ndarray, duration: int) -> None:
        advantage = cost[self.offset == CANDIDATES] - cost
        self._gain = _FORGETTING * self._gain + np.nan_to_num(advantage)
        self._pairs = _FORGETTING * self._pairs + np.isfinite(advantage)
        ahead = self._gain > np.maximum(_TOTAL_GAIN, _GAIN_PER_PAIR * self._pairs)
        self._ahead_for = (self._ahead_for + duration) * ahead
        best = int(self._gain.argmax())
        if self._ahead_for[best] > _PROBATION * abs(CANDIDATES[best] - self.offset):
            self.offset = int(CANDIDATES[best])
            self._gain = self._gain - self._gain[best]


def _misfit(pair: _Pair, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(C,) pixels by which the typical corner misses where any depth could have taken it."""
    misses = np.empty((len(before), len(pair.rays[0])), np.float32)
    rays = (np.ascontiguousarray(each.T, np.float32) for each in pair.rays)
    compiled.epipolar_misses(
        *map(np.ascontiguousarray, (before, after)), *rays, 1 / _NEAREST, misses
    )
    return pair.focal * np.sqrt(median(misses))


def _plain_misfit(pair: _Pair, before: np.ndarray, after: np.ndarray) -> np.ndarray:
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
