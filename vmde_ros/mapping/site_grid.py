"""The local maps of a whole drive, laid side by side in the odometry's frame."""

from itertools import product

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.mapping.obstacles import UNKNOWN, Grid, Obstacles

_TILE = 256  # cells a side
_MAX_CELLS = 2**29


class SiteGrid:
    """Only tiles that hold something known take memory. The latest word on a cell stands."""

    def __init__(self) -> None:
        self.jumps = 0  # of the odometry; what was mapped before one is displaced by it
        self._tiles: dict[tuple[int, int], Grid] = {}
        self._last: Grid | None = None

    @property
    def tiles(self) -> list[Grid]:
        return list(self._tiles.values())

    def add(self, obstacles: Obstacles) -> None:
        grid, news = obstacles.grid, obstacles.grid.cells != UNKNOWN
        if self._last and obstacles.after_jump:
            self.jumps += 1
        elif self._last:
            # What the local map has withdrawn is unknown again; what it never knew is not.
            here, there = _overlap(grid, self._last)
            news[here] |= self._last.cells[there] != UNKNOWN
        self._last = grid
        spans = (
            range(first // _TILE, (first + size - 1) // _TILE + 1)
            for first, size in zip(grid.corner, grid.cells.shape[::-1], strict=True)
        )
        for x, y in product(*spans):
            blank = np.full((_TILE, _TILE), UNKNOWN, np.int8)
            tile = Grid(blank, (x * _TILE, y * _TILE), grid.resolution, grid.floor_z)
            here, there = _overlap(grid, tile)
            if news[here].any():
                tile = self._tiles.setdefault((x, y), tile)
                np.copyto(tile.cells[there], grid.cells[here], where=news[here])

    def whole(self) -> Grid:
        """The least rectangle that holds every known cell."""
        bounds = [
            (cells.min(axis=0) + tile.corner, cells.max(axis=0) + tile.corner)
            for tile in self.tiles
            if len(cells := np.argwhere(tile.cells.T != UNKNOWN))
        ]
        if not bounds:
            raise VmdeError("No cell of the grid became known.")
        first, last = np.min(bounds, axis=(0, 1)), np.max(bounds, axis=(0, 1))
        columns, rows = (last - first + 1).tolist()
        if columns * rows > _MAX_CELLS:
            raise VmdeError(
                f"A grid of {columns} x {rows} cells is too large. "
                "A cell is a hundredth of obstacle_range: raise that."
            )
        sample, cells = self.tiles[0], np.full((rows, columns), UNKNOWN, np.int8)
        whole = Grid(cells, (int(first[0]), int(first[1])), sample.resolution, sample.floor_z)
        for tile in self.tiles:
            here, there = _overlap(whole, tile)
            cells[here] = tile.cells[there]
        return whole


def _overlap(first: Grid, second: Grid) -> list[tuple[slice, ...]]:
    """The rows and columns of each that the other has too."""
    grids = (first, second)
    corners = np.array([grid.corner[::-1] for grid in grids])
    start = corners.max(axis=0)
    end = np.maximum((corners + [grid.cells.shape for grid in grids]).min(axis=0), start)
    return [tuple(map(slice, start - corner, end - corner)) for corner in corners]
