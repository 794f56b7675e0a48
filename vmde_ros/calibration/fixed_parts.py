"""Finds what is fixed to the camera: a bonnet, a bumper, dirt, an overlay.

Such a thing has looked the same for as long as is remembered, and has an edge that stayed in
place while the camera's motion should have moved it.
"""

import cv2
import numpy as np
from scipy.ndimage import binary_propagation, median_filter

from vmde_ros.arrays import median
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.tracking.window import Window

_LEAST_MOTION = 0.015  # radians between two pictures that are compared
_PIXELS = 160 * 120  # that are looked at, or a quarter of a small picture's
_MEMORY, _LEAST_PICTURES = 80, 5
# In log brightness: the change across an edge, and the most by which a still pixel differs.
_EDGE, _STILL = 0.06, 0.04
_USUALLY = 0.6  # share of the pictures that show the edge
_PROOF = 3.0  # of those pixels, by which it should have moved
# Shares of the motion by travel and by turning that must cross the edge. Directions are rough.
_ACROSS, _TURN_ACROSS = 0.4, 0.05
# The inverse depths that the scene may have, over its corners', from the top rows to the bottom.
_FARTHEST, _NEAREST = np.array([0.07, 0.07, 0.3], np.float32), 4.0
_STILL_SHARE = 0.8  # of the way from the picture's border to the edge
_REACH = 0.45  # of the picture, from a border
_NARROWEST = 0.12  # of the border's length
_HORIZON = 0.03  # radians to either side
_SPECK = 6  # pixels of an edge that may be chance
_AROUND, _SPOT = np.ones((3, 3), np.uint8), np.ones((9, 9), np.uint8)


class FixedParts:
    def __init__(self, camera: Pinhole) -> None:
        self._size = camera.size
        shrinking = max(2, round(np.sqrt(camera.width * camera.height / _PIXELS)))
        self._camera = camera.resized(camera.width // shrinking, camera.height // shrinking)
        self._rays = self._camera.rays().numpy()
        shape = self._rays.shape[1:]
        self._motion = np.zeros(6)  # travel and turn since the last picture
        self._pictures = 0
        self._mean, self._deviation, self._edge_share = np.zeros((3, *shape), np.float32)
        # By turning, and by travel as of the farthest and the nearest scene: since the edge came.
        self._flow = np.zeros((3, 2, *shape), np.float32)
        self._proven = np.zeros((2, *shape), bool)  # by all motion, and by turning alone
        self.mask: np.ndarray | None = None  # (H, W) bool

    def observe(self, window: Window) -> None:
        if window.restarted:
            return
        # The wheels may spin, and traffic may move the picture: both must show the motion.
        seen, stated = (_twist(step) for step in (window.newest_step, window.odometry_step))
        for part in (slice(3), slice(3, 6)):
            self._motion[part] += min(seen[part], stated[part], key=np.linalg.norm)
        in_radians = self._motion * np.repeat([window.views[-1].inverse_depth, 1], 3)
        if np.linalg.norm(in_radians) < _LEAST_MOTION:
            return
        grey = cv2.cvtColor(window.frames[-1].image, cv2.COLOR_RGB2GRAY)
        small = cv2.resize(grey, self._camera.size, interpolation=cv2.INTER_AREA)
        picture = np.log(small + np.float32(25))
        # What is as high as the camera stays on the horizon however a wheeled robot moves.
        up = window.frames[-1].body_from_camera[2, :3].astype(np.float32)
        self._on_horizon = np.abs(np.tensordot(up, self._rays, 1)) < _HORIZON
        self._remember(picture)
        self._judge_edges(picture, window)
        self._motion = np.zeros(6)
        self.mask = self._found() if self._pictures >= _LEAST_PICTURES else None

    def _remember(self, picture: np.ndarray) -> None:
        self._pictures = min(self._pictures + 1, _MEMORY)
        self._mean += (picture - self._mean) / self._pictures
        # A part of the robot follows the exposure, and an overlay does not.
        change = picture - self._mean
        exposure = float(median(change[::4, ::4].ravel()))
        change = np.minimum(np.abs(change), np.abs(change - exposure))
        self._deviation += (change - self._deviation) / self._pictures

    def _judge_edges(self, picture: np.ndarray, window: Window) -> None:
        strength = cv2.magnitude(*_gradient(picture))
        sharp = np.maximum(1.5 * cv2.blur(strength, (7, 7)), 0.7 * cv2.dilate(strength, _AROUND))
        edges = strength > np.maximum(sharp, _EDGE)
        self._edge_share += (edges - self._edge_share) / self._pictures
        usual = self._edge_share > _USUALLY

        # Few pixels are on such an edge, and only those keep their flow.
        pixels, flows = np.flatnonzero(usual), self._flow.reshape(3, 2, -1)
        x, y, _ = self._rays.reshape(3, -1).take(pixels, axis=1)
        (vx, vy, vz), (wx, wy, wz) = (self._camera.fx * self._motion).reshape(2, 3).tolist()
        zoom, bands = wx * y - wy * x, pixels // usual.shape[1] * len(_FARTHEST) // len(usual)
        travel = np.stack([x * vz - vx, y * vz - vy]) * _inverse_depths(window)[bands]
        flow = flows.take(pixels, axis=2)
        if self._pictures > 1:
            flow[0] += x * zoom - wy + wz * y, y * zoom + wx - wz * x
            flow[1] += _FARTHEST[bands] * travel
            flow[2] += _NEAREST * travel
        flows.fill(0)
        flows[..., pixels] = flow

        # Things that slide along an edge turn its gradient every way, but not the mean's.
        lasting = np.stack([each.take(pixels) for each in _gradient(self._mean)])
        judged = edges.take(pixels) & (np.hypot(*lasting) > _EDGE / 2)
        flow, normal = flow.compress(judged, axis=2), lasting.compress(judged, axis=1)
        normal /= np.hypot(*normal)
        turn = np.linalg.norm(flow[0], axis=0)
        doubt = _ACROSS * np.linalg.norm(flow, axis=1) + _TURN_ACROSS * turn
        flow[1:] += flow[0]
        across = (flow * normal).sum(axis=1)
        clear = np.abs(across) > np.maximum(_PROOF, doubt)
        unmoved = clear[1] & clear[2] & (across[1] * across[2] > 0)
        proven = self._proven.reshape(2, -1)
        proven[:, pixels[judged]] |= unmoved, unmoved & (np.abs(across[0]) > 4 * _PROOF)
        self._proven &= self._edge_share > _USUALLY / 1.5

    def _found(self) -> np.ndarray | None:
        edges, turned_along = self._proven
        if not edges.any():
            return None
        still = self._deviation < _STILL
        # Away from the borders a vehicle ahead stays in place too, but not exactly so in a turn.
        inner = turned_along & (self._pictures >= 3 * _LEAST_PICTURES)
        inner &= ~self._on_horizon
        inner &= cv2.boxFilter(inner.view(np.uint8), -1, (11, 11), normalize=False) > _SPECK
        found = cv2.morphologyEx(inner.view(np.uint8), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
        if found.any():
            found = binary_propagation(found, mask=still & cv2.dilate(found, _SPOT).view(bool))
        for turns in range(4):
            np.rot90(found, turns)[_from_top(np.rot90(edges, turns), np.rot90(still, turns))] = 1
        return (
            cv2.resize(cv2.dilate(found.view(np.uint8), _AROUND), self._size) > 0
            if found.any()
            else None
        )


def _from_top(edges: np.ndarray, still: np.ndarray) -> np.ndarray:
    """The still pixels between the top border and a fixed edge, and those that adjoin them."""
    height, width = edges.shape
    rows, reach = np.arange(1, height + 1)[:, None], round(_REACH * height)
    # The median below needs an edge in half of its columns, which the mirror may count twice.
    if 4 * np.count_nonzero(edges[:reach].any(axis=0)) < _NARROWEST * width:
        return np.zeros_like(edges)
    # The edge's own two rows change with what passes behind it.
    quiet = still[:reach].cumsum(axis=0) >= _STILL_SHARE * np.maximum(rows[:reach] - 2, 1)
    depth = (rows[:reach] * (edges[:reach] & quiet)).max(axis=0)
    depth = median_filter(depth, round(_NARROWEST * width) | 1, mode="mirror")
    if np.count_nonzero(depth) < 2 * _NARROWEST * width:
        return rows <= depth
    # Where the part is as bright as what lies behind it, it shows no edge.
    return binary_propagation(rows <= depth, mask=still & (rows <= np.median(depth[depth > 0])))


def _inverse_depths(window: Window) -> np.ndarray:
    """For each band of rows, what is typical of its corners, and at least of them all."""
    landmarks, count = window.landmarks(-1), len(_FARTHEST)
    bands = np.full(count, window.views[-1].inverse_depth, np.float32)
    for band in range(count):
        inside = landmarks.pixels[:, 1] * count // window.camera.height == band
        if inside.sum() > 3:
            bands[band] = max(bands[band], median(landmarks.inverse_depth[inside]))
    return bands


def _gradient(picture: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(picture, -1, *way, scale=1 / 4) for way in ((1, 0), (0, 1))]


def _twist(next_from_previous: np.ndarray) -> np.ndarray:
    return -np.append(next_from_previous[:3, 3], cv2.Rodrigues(next_from_previous[:3, :3])[0])
