"""The way to a goal across the obstacle grid, through unknown space if need be."""

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from vmde_ros.mapping.obstacles import BLOCKED, FREE, Grid

_POOLING = 2  # grid cells to a side of a planning cell
_LOOK_AHEAD = 0.5  # metres
_BERTH = 0.35  # metres beyond the radius, within which an obstacle makes the way dearer
_NEARBY = 1.2  # metres within which the way should be known already
# Costs of a metre, beside 1 for free space.
_UNKNOWN_COST, _BERTH_COST, _UNSEEN_COST, _DEAD_END_COST, _CONTACT_COST = 0.3, 3, 2.5, 12, 200
# Of leaving the way chosen before. What has not been looked at always seems the better way.
_OTHER_WAY_COST, _SAME_WAY = 1.5, 0.5  # and the metres within which a way is the same
_TURNING_BACK_COST = 8


class Planner:
    def __init__(self, goal: np.ndarray, radius: float) -> None:
        """`goal` is x and y in the odometry's frame."""
        self._goal, self._radius = goal, radius
        self._dead_ends = np.empty((0, 2))
        self._path, self._direction = np.empty((0, 2)), np.zeros(2)

    def avoid(self, places: np.ndarray) -> None:
        """(N, 2) that were looked at and not found free. They count until they are."""
        self._dead_ends = np.concatenate([self._dead_ends, places])

    def heading(self, grid: Grid, place: np.ndarray) -> float:
        """Toward a little way along the cheapest path to the goal, or to the map's edge by it."""
        cells = np.indices(grid.cells.shape)[::-1].transpose(1, 2, 0)[::_POOLING, ::_POOLING]
        centres = (cells + grid.corner + 0.5) * grid.resolution
        cost, step = self._cost(grid, centres - place), _POOLING * grid.resolution
        centres = centres.reshape(-1, 2)
        start = int(np.linalg.norm(centres - place, axis=1).argmin())
        spent, previous = dijkstra(_graph(cost * step), False, start, return_predecessors=True)
        remaining = np.linalg.norm(centres - self._goal, axis=1)
        ends = np.pad(np.zeros(np.subtract(cost.shape, 2), bool), 1, constant_values=True).ravel()
        if remaining.min() < step:
            ends = remaining < step
        path = [int(np.where(ends, spent + 1.3 * remaining, np.inf).argmin())]
        while path[-1] != start:
            path.append(previous[path[-1]])
        self._path = centres[path[::-1]]
        x, y = self._direction = self._path[: round(_LOOK_AHEAD / step) + 1][-1] - place
        return float(np.arctan2(y, x))

    def _cost(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        def margin(cells: np.ndarray) -> np.ndarray:
            clear = cv2.distanceTransform((~cells).view(np.uint8), cv2.DIST_L2, 5)
            return np.minimum(clear[::_POOLING, ::_POOLING] * grid.resolution, 9) - self._radius

        self._dead_ends = self._dead_ends[grid.cells[_cells_of(grid, self._dead_ends)] != FREE]
        blocked, dead_ends = margin(grid.cells == BLOCKED), margin(_marked(grid, self._dead_ends))
        off_path = margin(_marked(grid, self._path)) + self._radius
        distance, unknown = np.linalg.norm(offsets, axis=-1), grid.cells != FREE
        known = margin(unknown) + self._radius
        distance_ahead = offsets @ self._direction
        return (
            1
            + _UNKNOWN_COST * unknown[::_POOLING, ::_POOLING]
            + _UNSEEN_COST * (distance < _NEARBY) * np.clip(1 - known / (1.7 * self._radius), 0, 1)
            + _BERTH_COST * np.clip(1 - np.minimum(blocked, dead_ends) / _BERTH, 0, 1) ** 2
            + _DEAD_END_COST * (dead_ends < 0)
            + _OTHER_WAY_COST * np.clip(off_path / _SAME_WAY, 0, 1) ** 2
            + _TURNING_BACK_COST * ((distance_ahead < 0) & (distance < _LOOK_AHEAD))
            + _CONTACT_COST * (blocked < 0)
        )


def _cells_of(grid: Grid, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns. What lies outside goes to the edge."""
    at = np.floor(places / grid.resolution).astype(int) - grid.corner
    columns, rows = np.clip(at, 0, len(grid.cells) - 1).T
    return rows, columns


def _marked(grid: Grid, places: np.ndarray) -> np.ndarray:
    cells = np.zeros(grid.cells.shape, bool)
    cells[_cells_of(grid, places)] = True
    return cells


def _graph(cost: np.ndarray) -> sparse.spmatrix:
    """Each cell joined to its eight neighbours, at the mean of their costs times the distance."""
    width, flat = cost.shape[1], cost.ravel()
    column = np.arange(len(flat)) % width
    offsets, weights = [], []
    for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
        offset = down * width + across
        inside = (column + across >= 0) & (column + across < width)
        mean = (flat[:-offset] + flat[offset:]) / 2
        offsets.append(offset)
        weights.append(mean * np.hypot(down, across) * inside[:-offset])
    graph = sparse.diags(weights, offsets, format="csr")
    graph.eliminate_zeros()
    return graph
