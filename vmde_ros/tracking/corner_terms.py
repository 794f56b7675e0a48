"""What the corners say about a window's poses, once their points are eliminated."""

from collections.abc import Callable

import numpy as np

from vmde_ros.kernels import compiled
from vmde_ros.tracking.tracks import Tracks

CORNER_STDDEV = 0.5  # pixels
# Drift, rolling shutter and calibration errors are shared between corners, so against the
# odometry they count for less than their number.
SHARED_ERROR = 4.0
POINT_DAMPING = 1.0, 1.0, 0.1  # the last, in square metres, holds points with no parallax yet
# From (K, 2, N) predicted rays to the (K, L, 2, N) derivatives of their residuals by L values.
ByLens = Callable[[np.ndarray], np.ndarray]


class CornerTerms:
    """The parameters are six for each of K poses, and then L of the lens: by default, the log of
    the focal scale. `plain.normal_equations` gives the same, more slowly."""

    def __init__(self, tracks: Tracks, focal: float, by_lens: ByLens | None = None) -> None:
        self._tracks, self._focal, self._by_lens = tracks, focal, by_lens

    def linearise(
        self, poses: np.ndarray, focal_scale: float, width: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Hessian and gradient. `width` is that of the Cauchy kernel, in pixels."""
        tracks = self._tracks
        views, count = tracks.seen.shape
        by_lens = (
            self._by_lens(self._rays(poses)) if self._by_lens else np.empty((views, 0, 2, count))
        )
        size = 6 * views + max(by_lens.shape[1], 1) + 1
        products = np.empty((size, size))
        self._whitening, self._coupling = np.empty((count, 3, 3)), np.empty((count, 3, size))
        inputs = tracks.seen, tracks.measured, tracks.anchor, tracks.point, poses, by_lens
        compiled.corner_equations(
            *map(np.ascontiguousarray, (*inputs, POINT_DAMPING)),
            *(self._focal, focal_scale, width, CORNER_STDDEV * SHARED_ERROR),
            *(products, self._whitening, self._coupling),
        )
        return products[:-1, :-1], products[:-1, -1]

    def move_points(self, update: np.ndarray) -> None:
        """To where they fit best, given this change of the parameters.

        Inverse depths may turn negative. Held at zero, such points would bend the poses instead.
        """
        pull = self._coupling.reshape(-1, len(update) + 1) @ np.append(update, 1)
        point = self._tracks.point
        point -= np.einsum("nij,ni->jn", self._whitening, pull.reshape(-1, 3))

    @property
    def inverse_depth_stddev(self) -> np.ndarray:
        """(N,) per metre, given the poses."""
        return self._whitening[:, 2, 2]

    @property
    def sensitivity(self) -> np.ndarray:
        """(6 K + L, N): how far each inverse depth falls for a step in each parameter."""
        return self._coupling[:, 2, :-1].T * self.inverse_depth_stddev

    def pixel_errors(self, poses: np.ndarray, focal_scale: float) -> np.ndarray:
        """(K, N), zero where unseen."""
        offset = self._rays(poses) * focal_scale - self._tracks.measured
        return self._focal * np.sqrt((offset * offset).sum(axis=1)) * self._tracks.seen

    def _rays(self, poses: np.ndarray) -> np.ndarray:
        """(K, 2, N), as predicted."""
        points = self._tracks.scaled_points(poses)
        return points[:, :2] / np.maximum(points[:, 2:], 1e-2)
