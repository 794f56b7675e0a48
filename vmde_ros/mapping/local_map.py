"""A square of cells that rolls with the robot, and remembers what has left the view."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import minimum_filter1d

from vmde_ros.depth.change import large_patches
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.floor import Floor
from vmde_ros.geometry.pose import transform
from vmde_ros.kernels.map import polar
from vmde_ros.mapping.heights import Heights
from vmde_ros.mapping.level_view import LevelView
from vmde_ros.mapping.motion import Motion
from vmde_ros.mapping.obstacle_points import ObstaclePoints
from vmde_ros.mapping.obstacles import BEARINGS, BLOCKED, FREE, UNKNOWN, Grid, Obstacles
from vmde_ros.mapping.sweep import INTRUDER_STDDEV, Sweep, sweep
from vmde_ros.mapping.terrain import apparent_height
from vmde_ros.settings import Settings

_RADIUS = 100  # cells from the robot to the edge
_SIDE = 2 * _RADIUS + 1
_RAY_STEPS = np.arange(0, _RADIUS, 0.5, dtype=np.float32)  # in cells
# Of log range; a vaguer obstacle blocks for its own frame. The first is for an overhang: once that
# is above the view, only memory keeps the floor below it from being free.
_MAX_REMEMBERED_STDDEVS = 0.2, 0.1
_START_RADIUS = 2.2  # times the nearest floor's range: what driving off never brings into view

# The states of a cell. All but the last two are unknown in the grid.
_UNKNOWN = 0
_AROUND_START = 1  # never seen
_LIKELY_FREE = 2  # it looked like floor
# The same two, while too near to be seen. `free` may count from beyond them.
_NEAR_START, _NEAR_LIKELY = 3, 4
# The same two, once sure floor has been seen beyond them. `free` may also end in them.
_PASSED_START, _PASSED_LIKELY = 5, 6
_FREE = 7
_BLOCKED = 8
_OCCUPANCY = np.array([UNKNOWN] * _FREE + [FREE, BLOCKED], np.int8)
_WHEN_NEAR, _WHEN_PASSED = np.tile(np.arange(_BLOCKED + 1, dtype=np.uint8), (2, 1))
_WHEN_NEAR[[_AROUND_START, _LIKELY_FREE]] = _NEAR_START, _NEAR_LIKELY
_WHEN_PASSED[[_AROUND_START, _LIKELY_FREE]] = _PASSED_START, _PASSED_LIKELY


class _Look(NamedTuple):
    """The map with what holds only for one picture."""

    cells: np.ndarray
    points: ObstaclePoints
    floor_z: float  # in the odometry's frame
    in_view: np.ndarray  # for each of the scans' bearings


class LocalMap:
    def __init__(self, settings: Settings) -> None:
        self._low, self._high = settings.min_obstacle_height, settings.max_obstacle_height
        self._range, self._resolution = settings.obstacle_range, settings.obstacle_range / _RADIUS
        self._motion = Motion(max_jitter=5 * self._resolution)
        self._corner = np.zeros(2, int)
        self._after_jump = False
        self._changed_by_motion: np.ndarray | None = None
        self._points: ObstaclePoints
        self._doubts: ObstaclePoints  # above the view; their cells are unknown
        self._look: _Look | None
        self._clear()

    def update(self, estimate: DepthEstimate) -> Obstacles | None:
        """None while there is no floor. A carried estimate has no news but its pose."""
        odom_from_body = estimate.frame.odom_from_body
        body = odom_from_body[:2, 3]
        yaw = float(np.arctan2(odom_from_body[1, 0], odom_from_body[0, 0]))
        if self._motion.jumped(estimate.frame.stamp, body[0], body[1], yaw):
            self._clear()
            self._after_jump = True
        if estimate.floor is None:
            return None
        after_jump, self._after_jump = self._after_jump, False
        if self._look is None or not estimate.is_carried:
            self._look = self._looked(estimate, estimate.floor, body, yaw)
        cells, points, floor_z, _ = self._look
        scan, free, seen_free = self._scans(self._look, body, yaw)

        # A costmap discards points on the floor, so those below the band are raised into it.
        z = floor_z + np.maximum(points.height, 1.5 * self._low)
        in_body = transform(np.linalg.inv(odom_from_body), np.column_stack([points.xy, z]))
        corner = int(self._corner[0]), int(self._corner[1])
        return Obstacles(
            scan,
            free,
            seen_free,
            np.column_stack([in_body, points.stddev]).astype(np.float32),
            Grid(_OCCUPANCY[cells], corner, self._resolution, floor_z),
            self._range,
            after_jump,
        )

    def _looked(self, estimate: DepthEstimate, floor: Floor, body: np.ndarray, yaw: float) -> _Look:
        self._roll_to(body)

        # Where the witnesses of scale disagree, the world is taken at the smaller size.
        scale = float(np.exp(estimate.scale_dispute))
        view = LevelView.of(estimate, floor.up, scale, self._intruding(estimate.changed))
        scale_stddev = min(float(estimate.scale_stddev), 1.0)
        height = apparent_height(view, float(floor.height * scale), scale_stddev)
        apparent = replace(floor, height=height)
        heights = Heights(view, apparent, scale_stddev, self._low * scale, self._high)
        seen = sweep(heights, scale_stddev, self._motion.is_turning)
        camera = np.append(estimate.odom_from_camera[:2, 3], height)

        # What the robot has driven onto is not there.
        self._points, self._doubts = (
            each[np.hypot(*(each.xy - body).T) > 2 * self._resolution]
            for each in (self._points, self._doubts)
        )
        points = self._update_points(view, seen, camera, yaw, scale_stddev)
        self._update_doubts(view, seen, camera, yaw, scale_stddev)
        cells = self._update_cells(view, seen, camera, yaw, body, points)
        floor_z = float(estimate.odom_from_camera[2, 3] - floor.height)
        return _Look(cells, points, floor_z, view.column_of(BEARINGS.astype(np.float32)) >= 0)

    def _clear(self) -> None:
        self._cells: np.ndarray = np.zeros((_SIDE, _SIDE), np.uint8)
        self._points = self._doubts = ObstaclePoints.none()
        self._started = False
        self._look = None

    def _intruding(self, changed: np.ndarray | None) -> np.ndarray | None:
        """The patches of the picture that have changed since the robot stopped."""
        if changed is None or not self._motion.is_standing:
            self._changed_by_motion = changed
            return None
        if self._changed_by_motion is not None:
            changed = changed & ~self._changed_by_motion
        return large_patches(changed)

    def _roll_to(self, body: np.ndarray) -> None:
        corner = np.floor(body / self._resolution).astype(int) - _RADIUS
        shift = np.column_stack([np.eye(2), np.clip(self._corner - corner, -_SIDE, _SIDE)])
        self._cells = cv2.warpAffine(self._cells, shift, (_SIDE, _SIDE), flags=cv2.INTER_NEAREST)
        self._corner = corner

    def _cells_of(self, points: ObstaclePoints) -> np.ndarray:
        return np.floor(points.xy / self._resolution).astype(int) - self._corner

    def _inside(self, points: ObstaclePoints) -> ObstaclePoints:
        cells = self._cells_of(points)
        return points[(cells.min(axis=1) >= 0) & (cells.max(axis=1) < _SIDE)]

    def _one_to_a_cell(self, points: ObstaclePoints) -> ObstaclePoints:
        points = self._inside(points)
        return points.surest_in_each(self._cells_of(points) @ (1, _SIDE))

    def _update_doubts(
        self, view: LevelView, seen: Sweep, camera: np.ndarray, yaw: float, scale_stddev: float
    ) -> None:
        doubts = self._doubts.still_there(view, seen, camera, yaw, scale_stddev)
        if not self._motion.is_turning:
            of_each = seen.leaving, seen.leaving_height, np.zeros_like(seen.leaving)
            doubts += ObstaclePoints.at(camera[:2], view.bearings + yaw, *of_each, overhangs=True)
        self._doubts = self._one_to_a_cell(doubts)

    def _update_points(
        self, view: LevelView, seen: Sweep, camera: np.ndarray, yaw: float, scale_stddev: float
    ) -> ObstaclePoints:
        """Returns the remembered points and those that are too vague to be remembered."""
        origin, bearings = camera[:2], view.bearings + yaw
        kept = self._points.still_there(view, seen, camera, yaw, scale_stddev)
        sure = seen.stddev < np.where(seen.overhangs, *_MAX_REMEMBERED_STDDEVS)
        of_each = seen.height, seen.stddev, seen.overhangs
        new, vague = (
            ObstaclePoints.at(origin, bearings, np.where(chosen, seen.obstacle, np.inf), *of_each)
            for chosen in (sure, ~sure)
        )
        self._points = self._one_to_a_cell(new + kept)
        ones = np.ones_like(bearings)
        intruders = ObstaclePoints.at(
            origin, bearings, seen.intruder, 0 * ones, INTRUDER_STDDEV * ones
        )
        return self._points + self._inside(vague + intruders)

    def _update_cells(
        self,
        view: LevelView,
        seen: Sweep,
        camera: np.ndarray,
        yaw: float,
        body: np.ndarray,
        points: ObstaclePoints,
    ) -> np.ndarray:
        """Returns the cells with what holds for this frame only."""
        centres = (np.arange(_SIDE) + 0.5 + self._corner[:, None]) * self._resolution
        ranges, bearings = polar(*(centres - camera[:2, None]))
        columns = view.column_of(bearings - np.float32(yaw))
        in_view = np.flatnonzero(columns >= 0)
        column, distance = columns.ravel()[in_view], ranges.ravel()[in_view]
        below_view = distance < seen.nearest_floor[column]
        is_free = ~below_view & (distance < seen.free[column])

        blind_radius = seen.nearest_floor.min()
        if not self._started and is_free.any():
            self._started = True
            self._cells[ranges < _START_RADIUS * blind_radius] = _AROUND_START
        states = self._cells.ravel()[in_view]
        # What lies well behind an obstacle is hidden, and stays as it was last seen.
        suspect, refuted = (
            ~below_view & (distance > start[column]) & (distance < 2 * start[column])
            for start in (seen.suspect, seen.refuted)
        )
        changed = distance > seen.unchanged[column]
        if self._motion.is_standing:
            refuted |= ~below_view & changed
        else:
            suspect |= ~below_view & changed
        if self._motion.is_turning:
            # What comes into view is measured badly, and may leave it before that is mended.
            changed |= refuted
            suspect = refuted = np.zeros_like(changed)
        likely = (distance < seen.likely_free[column]) & (states <= _AROUND_START)
        # A mere suspicion ends free space while it is in view, and does not bar the way for good.
        states[suspect] = np.where(states[suspect] >= _LIKELY_FREE, _LIKELY_FREE, _UNKNOWN)
        states[refuted] = _UNKNOWN
        states[~below_view & likely] = _LIKELY_FREE
        states[is_free] = _FREE
        passed = below_view & (seen.free > seen.nearest_floor)[column]
        states[passed] = _WHEN_PASSED[states[passed]]
        self._cells.ravel()[in_view] = states
        self._cells[tuple(self._cells_of(self._points).T[::-1])] = _UNKNOWN

        cells, too_near = self._cells.copy(), ranges < blind_radius
        cells[too_near] = _WHEN_NEAR[cells[too_near]]
        states[below_view] = _WHEN_NEAR[states[below_view]]
        states[changed] = _UNKNOWN
        cells.ravel()[in_view] = states
        # What may be in the way before the floor comes into view can be narrower than a cell.
        near = np.where(seen.suspect < seen.nearest_floor, seen.suspect, np.inf)
        suspects = self._inside(ObstaclePoints.at(camera[:2], view.bearings + yaw, *[near] * 3))
        cells[tuple(self._cells_of(suspects + self._doubts).T[::-1])] = _UNKNOWN
        # The robot itself reaches at least from the body frame's origin to the camera.
        robot, reach = np.zeros_like(cells), np.hypot(*(camera[:2] - body)) / self._resolution
        cv2.circle(robot, (_RADIUS, _RADIUS), round(reach) + 1, _NEAR_LIKELY, cv2.FILLED)
        np.maximum(cells, robot, out=cells)
        cells[tuple(self._cells_of(points).T[::-1])] = _BLOCKED
        return cells

    def _scans(
        self, look: _Look, body: np.ndarray, yaw: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cells, points, _, in_view = look
        bearings = (BEARINGS + yaw).astype(np.float32)[:, None]
        x, y = (body / self._resolution - self._corner - 0.5).tolist()
        across, down = x + np.cos(bearings) * _RAY_STEPS, y + np.sin(bearings) * _RAY_STEPS
        rays = cv2.remap(cells, across, down, cv2.INTER_NEAREST)
        metres = _RAY_STEPS * np.float32(self._resolution)

        hit = rays == _BLOCKED
        scan = np.where(hit.any(axis=1), metres[hit.argmax(axis=1)], np.float32(np.inf))
        # Far out, a point can lie between two rays.
        ahead, left = (points.xy - body).T
        ranges = np.hypot(ahead, left)
        ray = np.rint((np.arctan2(left, ahead) - yaw - BEARINGS[0]) / (BEARINGS[1] - BEARINGS[0]))
        near = ranges < self._range
        np.minimum.at(scan, ray[near].astype(int) % len(BEARINGS), ranges[near].astype(np.float32))

        ends = (rays < _NEAR_START) | hit
        length = np.where(ends.any(axis=1), ends.argmax(axis=1), len(metres)).astype(np.int16)
        reached = rays * (np.arange(len(metres), dtype=np.int16) < length[:, None])
        last_free = metres[::-1][(reached[:, ::-1] >= _PASSED_START).argmax(axis=1)]
        # To the side, a short range would pass for a wall, where it is only the edge of the view.
        last_free *= reached.max(axis=1) >= np.where(in_view, _PASSED_START, _FREE)
        assumed = (rays == _NEAR_START) | (rays == _PASSED_START)
        unseen = np.where(assumed.any(axis=1), metres[assumed.argmax(axis=1) - 1], last_free)
        # A ray stands for the wedge around it, which may graze what the next ray meets.
        free = minimum_filter1d(np.minimum(last_free, scan), 3, mode="wrap")
        return scan, free, minimum_filter1d(unseen, 3, mode="wrap").clip(max=free)
