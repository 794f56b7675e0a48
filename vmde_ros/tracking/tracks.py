"""Corners seen across a window of views, and the points behind them."""

from dataclasses import dataclass, fields, replace

import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.corrections import Corrections
from vmde_ros.tracking.straightening import View


@dataclass
class Tracks:
    """N tracks over K views.

    A point is (x, y, inverse depth) in a fixed anchor frame, the view that first saw it,
    so that points at infinity and points with no parallax yet need no special case.
    """

    ids: np.ndarray  # (N,) rising; a track keeps its number for life
    seen: np.ndarray  # (K, N) bool
    stated: np.ndarray  # (K, 2, N): x / z and y / z, by the calibration as it is stated
    skew: np.ndarray  # (K, 2, N): see `shutter_skew`
    measured: np.ndarray  # (K, 2, N): the same rays, corrected
    anchor: np.ndarray  # (3, 4, N): world_from_anchor
    point: np.ndarray  # (3, N)

    @classmethod
    def unseen(
        cls, ids: np.ndarray, views: int, world_from_anchor: np.ndarray, inverse_depth: float
    ) -> "Tracks":
        count = len(ids)
        stated, skew, measured = np.zeros((3, views, 2, count))
        anchor = np.repeat(world_from_anchor[:3, :, None], count, axis=2)
        point = np.tile([[0], [0], [inverse_depth]], count)
        return cls(ids, np.zeros((views, count), bool), stated, skew, measured, anchor, point)

    def record(
        self, which: np.ndarray, pixels: np.ndarray, view: View, corrections: Corrections
    ) -> None:
        """In the newest view, the tracks `which` (N,) bool were seen at `pixels`, and no others."""
        stated = view.frame.camera.unproject(pixels)[:, :2].T
        skew = view.skew(stated)
        self.seen[-1], self.stated[-1][:, which], self.skew[-1][:, which] = which, stated, skew
        self.measured[-1][:, which] = corrections.true_rays(stated, skew)

    def recalibrated(self, corrections: Corrections, focal_scales: tuple[float, float]) -> "Tracks":
        """The points move along, from a window with one focal scale to one with another."""
        measured = corrections.true_rays(self.stated, self.skew)
        change = (measured / focal_scales[1] - self.measured / focal_scales[0]) * self.seen[:, None]
        point = self.point.copy()
        point[:2] += change.sum(axis=0) / np.maximum(self.seen.sum(axis=0), 1)
        return replace(self, measured=measured, point=point)

    def select(self, keep: np.ndarray) -> "Tracks":
        return Tracks(*(getattr(self, f.name).compress(keep, axis=-1) for f in fields(self)))

    def joined(self, other: "Tracks") -> "Tracks":
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Tracks(*(np.concatenate(pair, axis=-1) for pair in pairs))

    def in_views(self, views: list[int]) -> "Tracks":
        by_view = (each[views] for each in (self.seen, self.stated, self.skew, self.measured))
        seen, stated, skew, measured = by_view
        return Tracks(self.ids, seen, stated, skew, measured, self.anchor, self.point)

    def triangulated(self, view: int) -> np.ndarray:
        """(N,) bool: seen in that view and in another."""
        return self.seen[view] & (self.seen.sum(axis=0) > 1)

    def pixels(self, camera: Pinhole) -> np.ndarray:
        """(N, 2) in the newest picture, as it was recorded; meaningful where `seen[-1]`."""
        return self.stated[-1].T * (camera.fx, camera.fy) + (camera.cx, camera.cy)

    def rays(self, view: int) -> np.ndarray:
        """(N, 3) measured rays; meaningful where `seen[view]`."""
        return np.column_stack([self.measured[view].T, np.ones(self.seen.shape[1])])

    def scaled_points(self, world_from_views: np.ndarray) -> np.ndarray:
        """(K, 3, N): each point in each view's frame, multiplied by its inverse depth."""
        x, y, inverse_depth = self.point
        anchor = self.anchor
        world = anchor[:, 0] * x + anchor[:, 1] * y + anchor[:, 2] + anchor[:, 3] * inverse_depth
        offset = world - world_from_views[:, :3, 3:] * inverse_depth
        return world_from_views[:, :3, :3].transpose(0, 2, 1) @ offset

    def inverse_depth(self, world_from_view: np.ndarray) -> np.ndarray:
        """(N,) in that view, per metre."""
        return self.point[2] / np.maximum(self.scaled_points(world_from_view[None])[0, 2], 1e-3)
