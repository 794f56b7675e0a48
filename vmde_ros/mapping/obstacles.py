"""What the local map knows after one frame."""

from dataclasses import dataclass

import numpy as np

FREE, BLOCKED, UNKNOWN = 0, 100, -1  # as in nav_msgs/OccupancyGrid
BEARINGS = np.radians(np.arange(-180.0, 180.0))  # of the scans, anticlockwise from the body's x


@dataclass(frozen=True)
class Grid:
    """Cells along the odometry's axes: a row has one y, a column one x."""

    cells: np.ndarray  # int8: FREE, BLOCKED or UNKNOWN
    corner: tuple[int, int]  # the first cell's x and y, counted in cells from the odometry's origin
    resolution: float  # metres
    floor_z: float  # the floor under the robot, in the odometry's frame

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Least and greatest x, then y, in metres."""
        (x, y), (rows, columns), size = self.corner, self.cells.shape, self.resolution
        return x * size, (x + columns) * size, y * size, (y + rows) * size


@dataclass(frozen=True)
class Obstacles:
    """Ranges are in metres from the body frame's origin, one for each of BEARINGS."""

    scan: np.ndarray  # to the nearest obstacle; inf where none is known
    free: np.ndarray  # up to which the way is known to be free; 0 where nothing is known
    seen_free: np.ndarray  # the same, but ending at floor around the start that was never in view
    points: np.ndarray  # (N, 4) float32: x, y, z in the body frame, and the range's stddev
    grid: Grid
    max_range: float
    after_jump: bool = False  # the pose has jumped, and the map has started afresh
