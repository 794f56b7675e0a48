"""Finds what is fixed to the camera: a bonnet, a bumper, dirt, an overlay.

Such things have edges that stay in place while the camera's motion should have moved them.
"""

import cv2
import numpy as np
from scipy.ndimage import median_filter

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.tracking.window import Window

_LEAST_MOTION = 0.015  # radians between two pictures that are compared
# Pixels at half the working resolution, across an edge.
_MOST_PER_STEP, _PROOF = 3.0, 12.0
_EDGE = 0.035  # change of log brightness over two pixels
_STILL = 0.05  # change of log brightness between pictures
_STILL_MEMORY = 0.25  # weight of the newest comparison
_STILL_SHARE = 0.7  # of the way from the picture's border to the edge
_FARTHEST_REACH = 0.45  # of the picture, from a border
_NARROWEST = 0.12  # of the border's length


class FixedParts:
    def __init__(self, camera: Pinhole) -> None:
        self._size = camera.size
        self._camera = camera.resized(camera.width // 2, camera.height // 2)
        self._rays = self._camera.rays().numpy()
        self._previous: np.ndarray | None = None
        self._motion = np.zeros(6)  # since then: travel in units of the scene's depth, and turn
        # How far each edge should have moved: by all motion, and by turning alone.
        self._unmoved = np.zeros((2, *self._rays.shape[1:]), np.float32)
        self._stillness = np.zeros(self._rays.shape[1:], np.float32)
        self.mask: np.ndarray | None = None  # (H, W) bool

    def observe(self, window: Window) -> None:
        if window.restarted:
            self._previous = None
        # The wheels may spin, and traffic may move the picture: both must show the motion.
        seen, stated = (_twist(step) for step in (window.newest_step, window.odometry_step))
        for part, unit in ((slice(3), window.views[-1].inverse_depth), (slice(3, 6), 1.0)):
            self._motion[part] += unit * min(seen[part], stated[part], key=np.linalg.norm)
        if self._previous is not None and np.linalg.norm(self._motion) < _LEAST_MOTION:
            return
        grey = cv2.cvtColor(window.frames[-1].image, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, self._camera.size, interpolation=cv2.INTER_AREA)
        picture = np.log(small + np.float32(25))
        if self._previous is not None:
            self._compare(self._previous, picture)
            self.mask = self._found()
        self._previous, self._motion = picture, np.zeros(6)

    def _compare(self, before: np.ndarray, after: np.ndarray) -> None:
        change = after - before
        exposure = np.median(change[::4, ::4])
        still = np.minimum(np.abs(change), np.abs(change - exposure)) < _STILL
        self._stillness += _STILL_MEMORY * (still - self._stillness)

        was, now = _gradient(before), _gradient(after)
        strength, earlier = np.hypot(*now), np.hypot(*was)
        # The sign may flip, with what passes behind the edge.
        aligned = np.abs((was * now).sum(axis=0)) > 0.9 * strength * earlier
        stayed = aligned & (np.minimum(strength, earlier) > _EDGE)
        x, y, _ = self._rays
        (vx, vy, vz), (wx, wy, wz) = self._motion.astype(np.float32).reshape(2, 3)
        zoom = wx * y - wy * x
        turning = (x * zoom - wy + wz * y) * now[0] + (y * zoom + wx - wz * x) * now[1]
        moving = turning + (x * vz - vx) * now[0] + (y * vz - vy) * now[1]
        across = np.abs([moving, turning]) * (self._camera.fx / (strength + 1e-6))
        self._unmoved += np.minimum(across, _MOST_PER_STEP) * stayed
        # Without contrast an edge is only hidden. It is gone if the picture changes there.
        self._unmoved *= np.where(stayed, 1, np.where(still, 0.9, 0.5)).astype(np.float32)
        np.minimum(self._unmoved, 4 * _PROOF, out=self._unmoved)

    def _found(self) -> np.ndarray | None:
        edges, turned_along = self._unmoved > _PROOF
        if not edges.any():
            return None
        # Away from the borders a vehicle ahead stays in place too, but not exactly so in a turn.
        still = self._stillness > _STILL_SHARE
        inner = (turned_along & still).astype(np.uint8)
        found = cv2.morphologyEx(inner, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
        for turns in range(4):
            np.rot90(found, turns)[_from_top(np.rot90(edges, turns), np.rot90(still, turns))] = 1
        if not found.any():
            return None
        return cv2.resize(cv2.dilate(found, np.ones((3, 3), np.uint8)), self._size) > 0


def _from_top(edges: np.ndarray, still: np.ndarray) -> np.ndarray:
    """The pixels between the top border and a fixed edge, if little changes on the way."""
    height, width = edges.shape
    rows = np.arange(1, height + 1)[:, None]
    reach = round(_FARTHEST_REACH * height)
    # The edge's own three rows change with what passes behind it.
    quiet = still[:reach].cumsum(axis=0) >= _STILL_SHARE * np.maximum(rows[:reach] - 3, 1)
    depth = (rows[:reach] * (edges[:reach] & quiet)).max(axis=0)
    return rows <= median_filter(depth, round(_NARROWEST * width) | 1, mode="mirror")


def _gradient(picture: np.ndarray) -> np.ndarray:
    return np.stack([cv2.Sobel(picture, -1, *order, scale=1 / 4) for order in ((1, 0), (0, 1))])


def _twist(next_from_previous: np.ndarray) -> np.ndarray:
    return -np.append(next_from_previous[:3, 3], cv2.Rodrigues(next_from_previous[:3, :3])[0])
