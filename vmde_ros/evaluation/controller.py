"""Drives a round robot to a goal by the obstacle outputs alone.

It plans through unknown space, and moves only into space that is known to be free.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from vmde_ros.mapping.obstacles import BEARINGS, BLOCKED, FREE, Obstacles

SPEED, TURN_RATE = 0.4, 0.9  # m/s, rad/s
_CLEARANCE = 0.05  # metres, around the robot
_TIME_TO_STOP = 0.6  # seconds
_HALF_ANGLE = np.radians(25)  # farther aside of the way, a bearing may be wholly unknown
_LOOK_AHEAD = 0.4  # metres
_BLIND_START = 0.4  # metres that may be driven before anything is known, to get parallax
_PATIENCE = 4  # commands for which the robot waits for the way to become free
_BACK_OFF = 5  # commands for which it then reverses, to look again
_ABOUT_TURN = 2.4  # radians
_POOLING = 2  # grid cells to a side of a planning cell


@dataclass(frozen=True)
class Command:
    speed: float = 0.0
    turn_rate: float = 0.0


class Controller:
    def __init__(self, goal: np.ndarray, radius: float) -> None:
        """`goal` is x and y in the odometry's frame."""
        self._goal, self._radius = goal, radius + _CLEARANCE
        self._has_seen_floor = False
        self._waited = self._reversing = 0
        self._dead_ends: list[np.ndarray] = []
        self._looking, self._target = False, goal
        self._about = 0.0  # the sign of an about-turn that has begun
        self._heading: float | None = None

    def command(self, obstacles: Obstacles | None, place: np.ndarray, yaw: float) -> Command:
        self._has_seen_floor |= bool(obstacles and self._safe_speed(obstacles, 0.0) == SPEED)
        if not self._has_seen_floor and np.linalg.norm(place) < _BLIND_START:
            return Command(SPEED / 2)
        if obstacles is None:
            return Command()
        if self._reversing:
            self._reversing -= 1
            return Command(-self._safe_speed(obstacles, np.pi) * 0.75)

        # It turns all the way and takes a good look before it thinks again.
        if not self._looking:
            self._target = self._waypoint(obstacles, place)
        error = _turn_toward(self._target - place, yaw)
        self._looking = True
        if abs(error) > _ABOUT_TURN:
            # By way of the goal, where something that was in the way may have gone.
            self._about = self._about or float(np.sign(_turn_toward(self._goal - place, yaw)))
            return Command(0.0, self._about * TURN_RATE)
        self._about = 0.0
        turn_rate = float(np.clip(2.0 * error, -TURN_RATE, TURN_RATE))
        if abs(error) > 0.6:
            return Command(0.0, turn_rate)
        if (speed := self._safe_speed(obstacles, 0.0)) > 0.05:
            self._waited, self._looking = 0, False
            return Command(speed, turn_rate)
        if abs(error) > 0.15:
            return Command(0.0, turn_rate)
        self._waited += 1
        if self._waited > _PATIENCE:
            self._waited, self._looking = 0, False
            self._reversing = _BACK_OFF * (self._safe_speed(obstacles, np.pi) > 0.05)
            self._dead_ends.append(place + 0.3 * np.array([np.cos(yaw), np.sin(yaw)]))
        return Command()

    def _safe_speed(self, obstacles: Obstacles, heading: float) -> float:
        cos, sin = np.cos(BEARINGS - heading), np.sin(BEARINGS - heading)
        known = np.minimum(obstacles.scan, obstacles.max_range)
        ranges = np.where((cos > np.cos(_HALF_ANGLE)) | (obstacles.free > 0), obstacles.free, known)
        along, aside = ranges * cos, ranges * sin
        in_the_way = (cos > 0.2) & (np.abs(aside) < self._radius)
        contact = along[in_the_way] - np.sqrt(self._radius**2 - aside[in_the_way] ** 2)
        return float(np.clip(contact.min() / _TIME_TO_STOP, 0, SPEED))

    def _waypoint(self, obstacles: Obstacles, place: np.ndarray) -> np.ndarray:
        """A little way along the cheapest path to the goal, or to the map's edge toward it."""
        grid, pooled = obstacles.grid, np.s_[::_POOLING, ::_POOLING]
        clear = cv2.distanceTransform((grid.cells != BLOCKED).view(np.uint8), cv2.DIST_L2, 5)
        margin = np.minimum(clear[pooled] * grid.resolution, 9.0) - self._radius
        cells = np.indices(grid.cells.shape)[::-1].transpose(1, 2, 0)[pooled]
        centres = (cells + grid.corner + 0.5) * grid.resolution
        cost = 1 + 0.3 * (grid.cells[pooled] != FREE) + 3 * np.clip(1 - margin / 0.25, 0, 1) ** 2
        known = cv2.distanceTransform((grid.cells == FREE).view(np.uint8), cv2.DIST_L2, 5)[pooled]
        near = np.linalg.norm(centres - place, axis=-1) < 1.2
        cost += 3 * near * np.clip(1 - known * grid.resolution / (1.5 * self._radius), 0, 1)
        cost += 200 * (margin < 0)
        for dead_end in self._dead_ends:
            cost += 4 * (np.linalg.norm(centres - dead_end, axis=-1) < 0.2)
        if self._heading is not None:
            # Between two equally good ways it keeps to the one that it has chosen.
            ahead = (centres - place) @ (np.cos(self._heading), np.sin(self._heading))
            cost += 2 * (ahead < 0) * (np.linalg.norm(centres - place, axis=-1) < 0.5)

        centres, step = centres.reshape(-1, 2), _POOLING * grid.resolution
        start = int(np.linalg.norm(centres - place, axis=1).argmin())
        spent, previous = dijkstra(_graph(cost * step), False, start, return_predecessors=True)
        remaining = np.linalg.norm(centres - self._goal, axis=1)
        ends = np.pad(np.zeros(np.subtract(cost.shape, 2), bool), 1, constant_values=True).ravel()
        if remaining.min() < step:
            ends = remaining < step
        path = [int(np.where(ends, spent + 1.3 * remaining, np.inf).argmin())]
        while path[-1] != start:
            path.append(previous[path[-1]])
        waypoint = centres[path[max(len(path) - 1 - round(_LOOK_AHEAD / step), 0)]]
        self._heading = float(np.arctan2(*(waypoint - place)[::-1]))
        return waypoint


def _turn_toward(direction: np.ndarray, yaw: float) -> float:
    return float((np.arctan2(direction[1], direction[0]) - yaw + np.pi) % (2 * np.pi) - np.pi)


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
