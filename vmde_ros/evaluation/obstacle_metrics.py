"""The measures of the obstacle outputs, pooled over bins of bearing."""

from collections import Counter

import numpy as np

from vmde_ros.evaluation.true_obstacles import (
    BINS,
    TrueObstacles,
    nearest_per_bin,
    scored_range,
    with_neighbours,
)
from vmde_ros.geometry.pose import transform
from vmde_ros.mapping.obstacles import BEARINGS, Obstacles
from vmde_ros.settings import Settings

MAX_FALSE_FREE = 0.01  # the promise
_BIN_CENTRES = (np.arange(BINS) + 0.5) * (2 * np.pi / BINS) - np.pi


class ObstacleScorer:
    def __init__(self, settings: Settings) -> None:
        self._range, self._reach = scored_range(settings), settings.obstacle_range
        self._bins: Counter[str] = Counter()
        self._free_reach = 0.0
        # By place in the odometry's frame.
        self._first_seen: dict[tuple[int, int], float] = {}
        self.true_places: dict[tuple[int, int], np.ndarray] = {}

    @property
    def blocked_bins(self) -> int:
        return self._bins["blocked"]

    def add(
        self, obstacles: Obstacles | None, truth: TrueObstacles, odom_from_body: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Returns which bins count as what. A frame with no output has seen nothing."""
        scan, free = np.full(BINS, np.inf), np.zeros(BINS)
        if obstacles:
            scan = nearest_per_bin(BEARINGS, obstacles.scan)
            free = nearest_per_bin(BEARINGS, obstacles.free)
        must, covered, slack = truth.must, truth.covered, 0.025 * self._range
        blocked = covered & (must <= self._range)
        seen = with_neighbours(scan) <= 1.15 * must + slack
        bins = {
            "covered": covered,
            "blocked": blocked,
            "seen": blocked & seen,
            "phantom": covered & (scan <= self._range) & (scan < 0.75 * truth.may - slack),
            "false_free": blocked & (free > 1.1 * must + slack),
        }
        self._bins.update({name: int(chosen.sum()) for name, chosen in bins.items()})
        self._free_reach += np.minimum(free / np.minimum(must, self._range), 1)[covered].sum()
        self._note_places(must, seen, odom_from_body)
        return bins

    def measures(self) -> dict[str, float | None]:
        def share(part: float, whole: str) -> float | None:
            return float(part) / self._bins[whole] if self._bins[whole] else None

        first_seen = [self._first_seen.get(place, 0.0) for place in self.true_places]
        return {
            "seen": share(self._bins["seen"], "blocked"),
            "phantom": share(self._bins["phantom"], "covered"),
            "false_free": share(self._bins["false_free"], "blocked"),
            "free_reach": share(self._free_reach, "covered"),
            "first_seen": float(np.median(first_seen)) if first_seen else None,
        }

    def _note_places(self, must: np.ndarray, seen: np.ndarray, odom_from_body: np.ndarray) -> None:
        near = must <= self._reach
        ranges, bearings = must[near], _BIN_CENTRES[near]
        points = np.column_stack([np.cos(bearings), np.sin(bearings), 0 * ranges]) * ranges[:, None]
        points = transform(odom_from_body, points)[:, :2]
        places = np.floor(points / (0.05 * self._range)).astype(int).tolist()
        for (x, y), point, distance, found in zip(places, points, ranges, seen[near], strict=True):
            if found:
                self._first_seen.setdefault((x, y), float(distance))
            if distance <= self._range:
                self.true_places[x, y] = point


class BlindDistance:
    """The longest stretch that the robot drove through space not known to be free."""

    def __init__(self) -> None:
        self.longest = self._stretch = 0.0
        self._last: tuple[Obstacles | None, np.ndarray] | None = None

    def add(self, obstacles: Obstacles | None, odom_from_body: np.ndarray) -> None:
        if self._last:
            known, before = self._last
            x, y, _ = transform(np.linalg.inv(before), odom_from_body[:3, 3])
            step = float(np.hypot(x, y))
            ray = np.argmax(np.cos(BEARINGS - np.arctan2(y, x)))
            blind = known is None or known.free[ray] < step
            self._stretch = self._stretch + step if blind else 0.0 if step else self._stretch
            self.longest = max(self.longest, self._stretch)
        self._last = obstacles, odom_from_body
