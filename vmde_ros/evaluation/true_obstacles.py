"""What blocks the robot according to the truth, in bins of bearing around the body frame."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from vmde_ros.geometry.pose import transform
from vmde_ros.settings import Settings

BINS = 180
_REMEMBERED_TRUTHS = 15
_POINTS_PER_OBSTACLE = 3
_MAX_FLOOR_SLOPE = 0.2  # against the body frame
_MAX_HEIGHT_CHANGE = 0.15  # relative; beyond it a level surface is a table or a seat
_PLANES_TRIED, _POINTS_FITTED = 200, 2000


class TruthKind(Enum):
    DEPTH = auto()  # a depth camera or a 3-D LiDAR
    SCAN = auto()  # a level 2-D LiDAR
    CORNERS = auto()  # from later frames, which say nothing of obstacles


def scored_range(settings: Settings) -> float:
    """Obstacles count up to here, so that one placed too far still lies within the scan."""
    return settings.obstacle_range / 1.5


def bin_of(bearings: np.ndarray) -> np.ndarray:
    """Bin 0 starts straight behind. A ray on the border of two belongs to the second."""
    return np.floor((bearings + np.pi) * (BINS / (2 * np.pi)) + 1e-4).astype(int) % BINS


def nearest_per_bin(bearings: np.ndarray, ranges: np.ndarray, rank: int = 1) -> np.ndarray:
    """(BINS,): the `rank`-th smallest range, or inf."""
    bins, nearest = bin_of(bearings), np.full(BINS, np.inf)
    order = np.lexsort((ranges, bins))
    counts = np.bincount(bins, minlength=BINS)
    enough = counts >= rank
    nearest[enough] = ranges[order[(counts.cumsum() - counts)[enough] + rank - 1]]
    return nearest


def with_neighbours(ranges: np.ndarray) -> np.ndarray:
    return np.minimum(ranges, np.minimum(np.roll(ranges, 1), np.roll(ranges, -1)))


@dataclass(frozen=True)
class TrueObstacles:
    """One range for each bin; inf where there is nothing."""

    must: np.ndarray  # to what is well within the band of heights
    may: np.ndarray  # to what is or lately was near that band, in this bin or the next
    covered: np.ndarray  # bool: the truth has points there


class ObstacleTruth:
    """Takes the truths of one run in order. Nothing here depends on the estimator's floor."""

    def __init__(self, settings: Settings) -> None:
        self._low, self._high = settings.min_obstacle_height, settings.max_obstacle_height
        self._reach = settings.obstacle_range
        self._recent: deque[np.ndarray] = deque(maxlen=_REMEMBERED_TRUTHS)
        self._floor: np.ndarray | None = None  # in the body frame, z = floor · (x, y, 1)
        self._camera_heights: deque[float] = deque(maxlen=100)

    def from_depth(
        self, points: np.ndarray, body_from_camera: np.ndarray, odom_from_body: np.ndarray
    ) -> TrueObstacles | None:
        """From (N, 3) in the optical frame. None until the truth has shown a floor."""
        points = transform(body_from_camera, points)
        bearings, ranges = _polar(points)
        near = ranges < self._reach
        self._fit_floor(points[near], body_from_camera[:3, 3])
        if self._floor is None:
            return None
        heights = points[:, 2] - points[:, :2] @ self._floor[:2] - self._floor[2]
        sure = (heights > 1.5 * self._low) & (heights < 0.9 * self._high)
        possible = (heights > 0.5 * self._low) & (heights < 1.2 * self._high)
        return TrueObstacles(
            nearest_per_bin(bearings[sure], ranges[sure], _POINTS_PER_OBSTACLE),
            self._may(points[possible & (ranges < 2 * self._reach)], odom_from_body),
            np.bincount(bin_of(bearings), minlength=BINS) >= _POINTS_PER_OBSTACLE,
        )

    def from_scan(
        self, points: np.ndarray, body_from_camera: np.ndarray, odom_from_body: np.ndarray
    ) -> TrueObstacles:
        """A level LiDAR sees no floor, and each of its returns is an obstacle."""
        points = transform(body_from_camera, points)
        must = nearest_per_bin(*_polar(points))
        return TrueObstacles(must, self._may(points, odom_from_body), np.isfinite(must))

    def _may(self, points: np.ndarray, odom_from_body: np.ndarray) -> np.ndarray:
        earlier = [transform(np.linalg.inv(odom_from_body), each) for each in self._recent]
        cells = np.rint(points[:, :2] * (300 / self._reach)) @ (1, 1e4)
        self._recent.append(
            transform(odom_from_body, points[np.unique(cells, return_index=True)[1]])
        )
        return with_neighbours(nearest_per_bin(*_polar(np.concatenate([points, *earlier]))))

    def _fit_floor(self, points: np.ndarray, camera: np.ndarray) -> None:
        """By RANSAC. While no floor is in view, the last one stays."""
        points = points[points[:, 2] < camera[2]]
        if len(points) < 50:
            return
        random = np.random.default_rng(0)
        points = points[random.integers(len(points), size=_POINTS_FITTED)]
        across, z = np.column_stack([points[:, :2], np.ones(len(points))]), points[:, 2]
        low_half = np.flatnonzero(z <= np.median(z))
        triples = random.choice(low_half, (_PLANES_TRIED, 3))
        planes = (np.linalg.pinv(across[triples]) @ z[triples, None])[..., 0]
        above, tolerance = z - planes @ across.T, self._low / 3
        support = (np.abs(above) < tolerance).mean(axis=1) - (above < -tolerance).mean(axis=1)
        heights = camera[2] - planes @ (*camera[:2], 1)
        plausible = np.hypot(*planes[:, :2].T) < _MAX_FLOOR_SLOPE
        if self._camera_heights:
            plausible &= heights > (1 - _MAX_HEIGHT_CHANGE) * np.median(self._camera_heights)
        best = np.argmax(support * plausible)
        if not plausible[best] or support[best] < 0.15:
            return
        floor = planes[best]
        for _ in range(3):
            on_it = np.abs(z - across @ floor) < tolerance
            floor = np.linalg.lstsq(across[on_it], z[on_it], rcond=None)[0]
        self._floor = floor
        self._camera_heights.append(float(camera[2] - floor @ (*camera[:2], 1)))


def _polar(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arctan2(points[:, 1], points[:, 0]), np.hypot(points[:, 0], points[:, 1])
