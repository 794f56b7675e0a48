"""Drives a round robot to a goal by the obstacle outputs alone.

It plans through unknown space, and moves only into space that is known to be free.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from vmde_ros.evaluation.planner import Planner
from vmde_ros.mapping.obstacles import BEARINGS, Obstacles

SPEED, TURN_RATE = 0.4, 0.9  # m/s, rad/s
_CLEARANCE = 0.05  # metres, around the robot
_TIME_TO_STOP = 0.6  # seconds
_LEAST_SPEED = 0.05
_HALF_ANGLE = np.radians(25)  # farther aside of the way, a bearing may be wholly unknown
_DETOURS = np.radians(sorted(range(-60, 61, 4), key=abs))  # from the planned heading
_OPEN_WAY = 0.3  # metres that must be free to take one
_WELL_SEEN = 0.6, 1.3  # metres; free space that ends between these ranges ahead ends for a reason
_BLIND_START = 0.4  # metres that may be driven before anything is known, to get parallax
_PATIENCE = 4  # commands for which the robot waits for the way to become free
_BACK_OFF = 7  # commands for which it then reverses, or else takes any open way, to look again
_ABOUT_TURN = 2.4  # radians


@dataclass(frozen=True)
class Command:
    speed: float = 0.0
    turn_rate: float = 0.0


class Controller:
    def __init__(self, goal: np.ndarray, radius: float) -> None:
        """`goal` is x and y in the odometry's frame."""
        self._goal, self._radius = goal, radius + _CLEARANCE
        self._planner = Planner(goal, self._radius)
        self._has_seen_floor = False
        self._waited = self._reversing = self._evading = 0
        self._looking, self._heading = False, 0.0
        self._about = 0.0  # the sign of an about-turn that has begun
        self._recent = deque([Command()], maxlen=3)

    def command(self, obstacles: Obstacles | None, place: np.ndarray, yaw: float) -> Command:
        self._has_seen_floor |= bool(obstacles and self._safe_speed(obstacles, 0.0) == SPEED)
        if not self._has_seen_floor and np.linalg.norm(place) < _BLIND_START:
            return Command(SPEED / 2)
        self._recent.append(self._steer(obstacles, place, yaw) if obstacles else Command())
        return self._recent[-1]

    def _steer(self, obstacles: Obstacles, place: np.ndarray, yaw: float) -> Command:
        if self._reversing:
            self._reversing -= 1
            return Command(-self._safe_speed(obstacles, np.pi) * 0.75)
        free = obstacles.free
        # What a turn brings into view is not measured at once.
        if all(each.speed > 0 and abs(each.turn_rate) < TURN_RATE / 2 for each in self._recent):
            near, far = _WELL_SEEN
            ends = (np.abs(BEARINGS) < _HALF_ANGLE) & (free > near) & (free < far)
            self._avoid(obstacles, place, yaw, ends)

        # It turns all the way and takes a good look before it thinks again.
        if not self._looking:
            self._heading = self._planner.heading(obstacles.grid, place)
        self._looking = True
        turns = _wrapped(self._heading - yaw + _DETOURS)
        error = float(turns[np.argmax(self._free_way(obstacles, turns) > _OPEN_WAY)])
        if abs(error) > _ABOUT_TURN:
            # By way of the goal, where something that was in the way may have gone.
            to_goal = _wrapped(np.arctan2(*(self._goal - place)[::-1]) - yaw)
            self._about = self._about or float(np.sign(to_goal))
            return Command(0.0, self._about * TURN_RATE)
        self._about = 0.0
        turn_rate = float(np.clip(2.0 * error, -TURN_RATE, TURN_RATE))
        if abs(error) > 0.6:
            return Command(0.0, turn_rate)
        if (speed := self._safe_speed(obstacles, 0.0)) > _LEAST_SPEED:
            self._evading = max(self._evading - 1, 0)
            self._waited, self._looking = 0, self._evading > 0
            return Command(speed, turn_rate)
        self._waited += abs(error) < 0.15
        if self._waited > _PATIENCE:
            self._waited, self._looking = 0, False
            self._reversing = _BACK_OFF * (self._safe_speed(obstacles, np.pi) > _LEAST_SPEED)
            if not self._reversing:
                self._evade(obstacles, yaw)
            in_front = (np.abs(BEARINGS) < _HALF_ANGLE) | (np.cos(BEARINGS) > 0) & (free > 0)
            self._avoid(obstacles, place, yaw, in_front & (free < self._radius + _OPEN_WAY))
        return Command(0.0, turn_rate)

    def _evade(self, obstacles: Obstacles, yaw: float) -> None:
        """Takes the open way that needs the least turn. With none, it turns to look for one."""
        open_ways = BEARINGS[self._free_way(obstacles, BEARINGS) > _OPEN_WAY]
        self._heading = yaw + min(open_ways, key=abs, default=np.pi / 2)
        self._looking, self._evading = True, _BACK_OFF

    def _avoid(self, obstacles: Obstacles, place: np.ndarray, yaw: float, ends: np.ndarray) -> None:
        """What lies just beyond free space on these bearings."""
        ranges, bearings = obstacles.free[ends] + obstacles.grid.resolution, BEARINGS[ends] + yaw
        self._planner.avoid(place + ranges[:, None] * np.c_[np.cos(bearings), np.sin(bearings)])

    def _safe_speed(self, obstacles: Obstacles, heading: float) -> float:
        way = self._free_way(obstacles, np.array([heading]))[0]
        return float(np.clip(way / _TIME_TO_STOP, 0, SPEED))

    def _free_way(self, obstacles: Obstacles, headings: np.ndarray) -> np.ndarray:
        """How far the robot can go on each."""
        cos, sin = np.cos(BEARINGS - headings[:, None]), np.sin(BEARINGS - headings[:, None])
        known = np.minimum(obstacles.scan, obstacles.max_range)
        ranges = np.where((cos > np.cos(_HALF_ANGLE)) | (obstacles.free > 0), obstacles.free, known)
        overlap = self._radius**2 - (ranges * sin) ** 2
        contact = ranges * cos - np.sqrt(np.abs(overlap))
        return contact.min(axis=1, where=(cos > 0.2) & (overlap > 0), initial=np.inf)


def _wrapped(angles: np.ndarray) -> np.ndarray:
    return (angles + np.pi) % (2 * np.pi) - np.pi
