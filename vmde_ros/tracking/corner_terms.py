"""What the corners say about a window's poses, once their points are eliminated."""

import functools
from collections.abc import Callable

import numpy as np

from vmde_ros.tracking.tracks import Tracks

CORNER_STDDEV = 0.5  # pixels
# Drift, rolling shutter and calibration errors are shared between corners, so against the
# odometry they count for less than their number.
SHARED_ERROR = 4.0
POINT_DAMPING = 1.0, 1.0, 0.1  # the last, in square metres, holds points with no parallax yet
# From (K, 2, N) predicted rays to the (K, L, 2, N) derivatives of their residuals by L values.
ByLens = Callable[[np.ndarray], np.ndarray]


def _by_focal_scale(rays: np.ndarray) -> np.ndarray:
    return rays[:, None]


class CornerTerms:
    """The large arrays are float32, which is exact enough around an `origin` in the window.

    The parameters are six for each of K poses, and then L of the lens: by default, the log of
    the focal scale. `plain.normal_equations` gives the same, more slowly.
    """

    def __init__(
        self,
        tracks: Tracks,
        focal: float,
        origin: np.ndarray,
        by_lens: ByLens = _by_focal_scale,
        lens_values: int = 1,
    ) -> None:
        self._by_lens = by_lens
        self._tracks, self._focal, self._origin = tracks, float(focal), origin
        views, count = tracks.seen.shape
        self._measured = tracks.measured.astype(np.float32)
        self._seen = tracks.seen.astype(np.float32)
        # Homogeneous, in the world: a point's derivatives by its three parameters, and itself.
        self._world = np.zeros((4, 4, count), np.float32)
        self._world[:3, :2] = tracks.anchor[:, :2]
        self._world[:3, 2], self._world[3, 2] = tracks.anchor[:, 3] - origin[:, None], 1
        # For each view: six rows of its pose, those of the lens, and the residual.
        self._rows = np.zeros((views, 7 + lens_values, 2, count), np.float32)
        self._gather = _gathering(views, 7 + lens_values)

    def linearise(
        self, poses: np.ndarray, focal_scale: float, width: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hessian and gradient. `width` is that of the Cauchy kernel, in pixels."""
        rows, by_point = self._rows, self._fill_rows(poses, focal_scale, width)
        views, size = rows.shape[:2]
        pushed_away = np.einsum("krn,krn->n", by_point[:, :, 2], rows[:, -1]) > 0
        self._whitening = _whitening(by_point, pushed_away & (self._tracks.point[2] <= 0))
        whitened = np.einsum("ijn,krjn->krin", self._whitening.astype(np.float32), by_point)
        self._coupling = np.einsum("karn,krin->kain", rows, whitened).reshape(views * size, -1)

        products = -(self._coupling @ self._coupling.T).astype(float)
        flat, each = rows.reshape(views, size, -1), np.arange(views)
        products.reshape(views, size, views, size)[each, :, each] += flat @ flat.swapaxes(1, 2)
        products = self._gather @ products @ self._gather.T
        return products[:-1, :-1], products[:-1, -1]

    def move_points(self, update: np.ndarray) -> None:
        """To where they fit best, given this change of the parameters."""
        pull = (np.append(update, 1) @ self._gather).astype(np.float32) @ self._coupling
        point = self._tracks.point
        point -= np.einsum("ijn,in->jn", self._whitening, pull.reshape(3, -1))
        np.maximum(point[2], 0, out=point[2])

    @property
    def inverse_depth_stddev(self) -> np.ndarray:
        """(N,) per metre, given the poses."""
        return self._whitening[2, 2]

    @property
    def sensitivity(self) -> np.ndarray:
        """(6 K + L, N): how far each inverse depth falls for a step in each parameter."""
        last = self._coupling.reshape(len(self._coupling), 3, -1)[:, 2]
        return self._gather[:-1].astype(np.float32) @ last * self.inverse_depth_stddev

    def pixel_errors(self, poses: np.ndarray, focal_scale: float) -> np.ndarray:
        """(K, N), zero where unseen."""
        points = self._in_views(poses)[:, :, 3]
        offset = points[:, :2] * (focal_scale / np.maximum(points[:, 2:], 1e-2)) - self._measured
        return self._focal * np.sqrt((offset * offset).sum(axis=1)) * self._seen

    def _in_views(self, poses: np.ndarray) -> np.ndarray:
        """(K, 3, 4, N): `_world` in each view's frame."""
        world, (x, y, inverse_depth) = self._world, self._tracks.point.astype(np.float32)
        world[:, 3] = world[:, 0] * x + world[:, 1] * y + world[:, 2] * inverse_depth
        world[:3, 3] += self._tracks.anchor[:, 2]
        turn = poses[:, :3, :3].swapaxes(1, 2)
        shift = turn @ (self._origin[:, None] - poses[:, :3, 3:])
        views_from_world = np.concatenate([turn, shift], axis=2, dtype=np.float32)
        return (views_from_world.reshape(-1, 4) @ world.reshape(4, -1)).reshape(
            len(poses), 3, 4, -1
        )

    def _fill_rows(self, poses: np.ndarray, focal_scale: float, width: float) -> np.ndarray:
        """Whitened Jacobians and residuals. Returns the Jacobian by the points, (K, 2, 3, N)."""
        seen_from = self._in_views(poses)
        inverse_z = 1 / np.maximum(seen_from[:, 2, 3], 1e-2)
        projected = seen_from[:, :2, 3] * inverse_z[:, None]
        offset = projected - self._measured / focal_scale
        squared = (offset * offset).sum(axis=1) * (self._focal / width) ** 2
        weight = self._seen * (focal_scale * self._focal / (CORNER_STDDEV * SHARED_ERROR))
        weight /= np.sqrt(1 + squared)

        rows, x, y, by_z = self._rows, projected[:, 0], projected[:, 1], weight * inverse_z
        near, wx, wy = by_z * self._world[3, 3], weight * x, weight * y
        rows[:, 0, 0] = rows[:, 1, 1] = -near
        rows[:, 2] = projected * near[:, None]
        rows[:, 3, 0], rows[:, 3, 1] = wx * y, weight + wy * y
        rows[:, 4, 0], rows[:, 4, 1] = -weight - wx * x, -rows[:, 3, 0]
        rows[:, 5, 0], rows[:, 5, 1] = wy, -wx
        rows[:, 6:-1] = self._by_lens(projected) * weight[:, None, None]
        rows[:, -1] = offset * weight[:, None]

        by_point = seen_from[:, :2, :3] - projected[:, :, None] * seen_from[:, 2:, :3]
        by_point *= by_z[:, None, None]
        return by_point


def _whitening(by_point: np.ndarray, held: np.ndarray) -> np.ndarray:
    """(3, 3, N): the inverse of each point's Cholesky factor, written out because that is many
    times faster than N calls to LAPACK. A point that is `held` stays at infinity."""
    exact = by_point.astype(float).reshape(-1, *by_point.shape[2:])
    hessian = np.einsum("rin,rjn->ijn", exact, exact)
    damping = POINT_DAMPING[2] + held * 100 * hessian[2, 2]
    result = np.zeros_like(hessian)
    result[0, 0] = first = (hessian[0, 0] + POINT_DAMPING[0]) ** -0.5
    l10, l20 = hessian[1:, 0] * first
    result[1, 1] = second = (hessian[1, 1] + POINT_DAMPING[1] - l10 * l10) ** -0.5
    l21 = (hessian[2, 1] - l20 * l10) * second
    result[2, 2] = third = (hessian[2, 2] + damping - l20 * l20 - l21 * l21) ** -0.5
    result[1, 0] = -l10 * first * second
    result[2, 1] = -l21 * second * third
    result[2, 0] = -(l20 * first + l21 * result[1, 0]) * third
    return result


@functools.cache
def _gathering(views: int, size: int) -> np.ndarray:
    """Keeps each view's pose rows, and sums the rows that all views share."""
    own, shared = np.split(np.eye(size), [6])
    return np.vstack([np.kron(np.eye(views), own), np.tile(shared, views)])
