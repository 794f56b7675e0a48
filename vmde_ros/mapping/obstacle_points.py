"""The obstacle points that the local map remembers."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vmde_ros.mapping.level_view import LevelView
from vmde_ros.mapping.sweep import Sweep

_SEEN_THROUGH_MARGIN = 0.3  # standard deviations
# Times a point's range, that the view must reach to see through it. An overhang is marked nearer
# than its depth, and is measured worst just before it leaves the view.
_FLATTENED_SLACK, _OVERHANG_SLACK = 1.5, 1.2
_MAX_MISSES = 3  # a thin thing is not found in every frame


@dataclass(frozen=True)
class ObstaclePoints:
    """Each is one measurement. None is averaged, since errors repeat from frame to frame."""

    xy: np.ndarray  # (N, 2) in the odometry's frame
    height: np.ndarray  # above the floor; 0 at the edge of a drop
    stddev: np.ndarray  # of the range at which it was seen, in metres
    overhangs: np.ndarray  # bool
    misses: np.ndarray  # frames that saw through it

    @classmethod
    def none(cls) -> "ObstaclePoints":
        return cls(np.empty((0, 2)), np.empty(0), np.empty(0), np.empty(0, bool), np.empty(0, int))

    @classmethod
    def at(
        cls,
        origin: np.ndarray,
        bearings: np.ndarray,
        ranges: np.ndarray,
        heights: np.ndarray,
        log_stddev: np.ndarray,
        overhangs: np.ndarray | bool = False,
    ) -> "ObstaclePoints":
        found = np.isfinite(ranges)
        bearings, ranges = bearings[found], ranges[found]
        xy = origin + ranges[:, None] * np.column_stack([np.cos(bearings), np.sin(bearings)])
        stddev, overhangs = ranges * log_stddev[found], np.broadcast_to(overhangs, found.shape)
        return cls(xy, heights[found], stddev, overhangs[found], np.zeros(len(xy), int))

    def __getitem__(self, chosen: np.ndarray) -> "ObstaclePoints":
        return ObstaclePoints(*(values[chosen] for values in vars(self).values()))

    def __add__(self, other: "ObstaclePoints") -> "ObstaclePoints":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return ObstaclePoints(*map(np.concatenate, pairs))

    def still_there(
        self,
        view: LevelView,
        sweep: Sweep,
        camera: np.ndarray,
        yaw: float,
        scale_stddev: float,
    ) -> "ObstaclePoints":
        """Without those that the view sees through or measures better. `camera` is x, y, height.

        A point that is above, below or beside the picture stays, whatever is seen around it.
        """
        x, y = (self.xy - camera[:2]).T
        ranges = np.hypot(x, y)
        column = view.column_of(np.arctan2(y, x) - yaw)
        row = view.row_of(np.arctan2(self.height - camera[2], ranges))
        in_view = (column >= 0) & (row >= 0) & view.in_view[row, column]

        at_least = view.range * np.exp(-_SEEN_THROUGH_MARGIN * (view.stddev + scale_stddev))
        beyond = cv2.erode(at_least, np.ones((3, 3)))[row, column]
        # A drop is always seen through. It goes when floor is seen in its place.
        beyond = np.where(self.height == 0, sweep.free[column], beyond)
        # Depth flattens small things, so one stays while the picture shows no floor there.
        flattened = (self.height < camera[2] / 3) & (view.floor_probability[row, column] < 0.5)
        slack = np.where(flattened, _FLATTENED_SLACK, np.where(self.overhangs, _OVERHANG_SLACK, 1))
        misses = self.misses + (in_view & (beyond > slack * ranges))

        now = sweep.obstacle[column]
        replaced = (
            in_view
            & (now * sweep.stddev[column] <= self.stddev)
            & (np.abs(now - ranges) < 2 * self.stddev)
        )
        points = replace(self, misses=misses)
        return points[(misses < _MAX_MISSES) & ~replaced]

    def surest_in_each(self, cells: np.ndarray) -> "ObstaclePoints":
        """`cells` holds a number for each point. One that was seen through gives way."""
        order = np.lexsort((self.stddev, self.misses))
        return self[order[np.unique(cells[order], return_index=True)[1]]]
