"""The reliable pixels of a whole drive, fused into one cloud in the odometry's frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.pose import transform

_STRIDE = 2  # pixels
_MIN_BATCH = 200_000  # points that wait to be merged


@dataclass(frozen=True)
class Cloud:
    positions: np.ndarray  # (N, 3)
    colours: np.ndarray  # (N, 3) uint8, RGB
    stddev: np.ndarray  # (N,) metres, along the ray of the best view


class SiteCloud:
    """One point to a voxel. A vague point gets a voxel of half its σ or more, so that noise does
    not fill space, and gives way to a surer one nearby.

    A voxel's σ is that of its best view: errors repeat from frame to frame, and do not average out.
    """

    def __init__(self, voxel: float) -> None:
        self._voxel = voxel
        # Voxels (level, x, y, z); sums (weight, weighted position and colour); least σ.
        self._batches = [(np.empty((0, 4), np.int64), np.empty((0, 7)), np.empty(0))]

    def __len__(self) -> int:
        return sum(len(voxels) for voxels, _, _ in self._batches)

    def add(self, estimate: DepthEstimate) -> None:
        rows, columns = (_STRIDE * each for each in np.nonzero(estimate.mask[::_STRIDE, ::_STRIDE]))
        rays = estimate.frame.camera.unproject(np.column_stack([columns, rows]))
        points = transform(estimate.odom_from_camera, rays * estimate.depth[rows, columns, None])
        stddev = np.maximum(estimate.stddev[rows, columns] * np.linalg.norm(rays, axis=1), 1e-6)
        level = np.maximum(np.ceil(np.log2(stddev / (2 * self._voxel))), 0)
        voxels = np.column_stack([level, np.floor(points / (self._voxel * 2**level)[:, None])])
        values = np.column_stack([np.ones(len(rows)), points, estimate.frame.image[rows, columns]])
        self._batches.append((voxels.astype(np.int64), values / stddev[:, None] ** 2, stddev))
        if len(self) > 2 * len(self._batches[0][0]) + _MIN_BATCH:
            self._merge()

    def fused(self) -> Cloud:
        self._merge()
        ((voxels, sums, stddev),) = self._batches
        positions, colours = np.hsplit(sums[:, 1:] / sums[:, :1], 2)
        levels, kept = voxels[:, 0], np.ones(len(voxels), bool)
        for level in np.unique(levels)[1:]:
            surer, vague = KDTree(positions[kept & (levels < level)]), levels == level
            distance, _ = surer.query(positions[vague], distance_upper_bound=stddev[vague].max())
            kept[vague] = distance > stddev[vague]
        return Cloud(positions[kept], np.rint(colours[kept]).astype(np.uint8), stddev[kept])

    def _merge(self) -> None:
        voxels, sums, stddev = map(np.concatenate, zip(*self._batches, strict=True))
        order = np.lexsort(voxels.T)
        voxels = voxels[order]
        starts = np.flatnonzero(np.diff(voxels, axis=0, prepend=-1).any(axis=1))
        merged = np.add.reduceat(sums[order], starts), np.minimum.reduceat(stddev[order], starts)
        self._batches = [(voxels[starts], *merged)]
