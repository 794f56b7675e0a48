"""Holds each corner to how it looked at first, under an affine warp (Shi and Tomasi 1994).

Followed only from frame to frame, a corner slides as its surface is foreshortened. In a steady turn
all of them slide alike, and that passes for a camera that is mounted askew.
"""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from vmde_ros.kernels import compiled
from vmde_ros.tracking.corners import sampled_around
from vmde_ros.tracking.window import Corners

_GRID = np.mgrid[-6:7, -6:7][::-1].astype(np.float32)  # a patch, and a rim for its gradients
_BLUR = 0.7  # pixels
# Against a shift, and against a change of shape since the last frame, in squared grey levels.
STIFFNESS = np.array([10, 10, 2e4, 2e4, 2e4, 2e4])
_ITERATIONS = 4
_LEAST_CORRELATION = 0.8
_MOST_SHIFT = 1.5  # pixels; within the margin that followed corners keep from the border
_MOST_WARP = 0.5  # beyond it, a patch is taken anew


class Patches:
    def __init__(self) -> None:
        self._ids = np.empty(0, int)
        self._looks = np.empty((0, *_GRID.shape[1:]), np.float32)
        self._shapes = np.empty((0, 2, 2))

    def refined(
        self, before: np.ndarray, after: np.ndarray, previous: Corners, followed: Corners
    ) -> Corners:
        """Between two tracking pictures. A corner that no longer fits stays as it was followed."""
        ids, count = followed.ids, len(followed.ids)
        looks = np.empty((count, *_GRID.shape[1:]), np.float32)
        warps = np.dstack([np.tile(np.eye(2), (count, 1, 1)), followed.pixels])
        known, kept = np.isin(ids, self._ids), np.isin(self._ids, ids)
        looks[known], warps[known, :, :2] = self._looks[kept], self._shapes[kept]
        if not known.all():
            looks[~known] = looks_at(smoothed(before), previous.pixels[~known])
        correlation = np.empty(count)
        compiled.align_patches(smoothed(after), looks, STIFFNESS, warps, correlation)

        shapes, pixels = warps[..., :2], warps[..., 2]
        fits = np.linalg.norm(pixels - followed.pixels, axis=1) < _MOST_SHIFT
        fits &= correlation > _LEAST_CORRELATION
        serves = fits & (np.abs(shapes - np.eye(2)) < _MOST_WARP).all(axis=(1, 2))
        self._ids, self._looks, self._shapes = ids[serves], looks[serves], shapes[serves]
        return Corners(ids, np.where(fits[:, None], pixels, followed.pixels))


def smoothed(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32), (5, 5), _BLUR)


def looks_at(picture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return sampled_around(picture, pixels, _GRID.reshape(2, -1).T).reshape(-1, *_GRID.shape[1:])


def plain_alignment(
    picture: np.ndarray, look: np.ndarray, warp: np.ndarray
) -> tuple[np.ndarray, float]:
    """The kernel's work for one patch: inverse compositional steps from the (2, 3) `warp`, with
    brightness and contrast projected out. Gives the new warp, and the correlation."""
    grid = np.vstack([_GRID[:, 1:-1, 1:-1].reshape(2, -1), np.ones((len(look) - 2) ** 2)])
    down, across = (each[1:-1, 1:-1].ravel() for each in np.gradient(look))
    rows = np.vstack([look[1:-1, 1:-1].ravel(), across, down, across * grid[:2], down * grid[:2]])
    centred = rows - rows.mean(axis=1, keepdims=True)
    length = np.linalg.norm(centred[0])
    unit, total = centred[0] / length, np.zeros(6)
    jacobian = centred[1:] - np.outer(centred[1:] @ unit, unit)
    for _ in range(_ITERATIONS):
        seen = map_coordinates(picture, (warp @ grid)[::-1], order=1, mode="nearest")
        seen = (seen - seen.mean()) / np.linalg.norm(seen - seen.mean())
        pull = length * jacobian @ seen - STIFFNESS * total
        step = np.linalg.solve(jacobian @ jacobian.T + np.diag(STIFFNESS), pull)
        change = np.vstack([np.column_stack([step[2:].reshape(2, 2), step[:2]]), np.zeros(3)])
        warp, total = warp @ np.linalg.inv(np.eye(3) + change), total + step
    return warp, float(seen @ unit)
