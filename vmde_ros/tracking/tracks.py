"""Corners seen across a window of views, and the points behind them."""

from dataclasses import dataclass, fields

import numpy as np


@dataclass
class Tracks:
    """N tracks over K views.

    A point is (x, y, inverse depth) in a fixed anchor frame, the view that first saw it,
    so that points at infinity and points with no parallax yet need no special case.
    """

    ids: np.ndarray  # (N,) rising; a track keeps its number for life
    seen: np.ndarray  # (K, N) bool
    measured: np.ndarray  # (K, 2, N): x / z and y / z
    anchor: np.ndarray  # (3, 4, N): world_from_anchor
    point: np.ndarray  # (3, N)

    @classmethod
    def starting(
        cls,
        first_id: int,
        views: int,
        rays: np.ndarray,
        world_from_view: np.ndarray,
        inverse_depth: float,
    ) -> "Tracks":
        """Tracks that begin in the last of `views` views, along (N, 3) `rays`."""
        count = len(rays)
        seen, measured = np.zeros((views, count), bool), np.zeros((views, 2, count))
        seen[-1], measured[-1] = True, rays[:, :2].T
        anchor = np.repeat(world_from_view[:3, :, None], count, axis=2)
        point = np.vstack([measured[-1], np.full(count, inverse_depth)])
        return cls(first_id + np.arange(count), seen, measured, anchor, point)

    def select(self, keep: np.ndarray) -> "Tracks":
        return Tracks(*(getattr(self, f.name).compress(keep, axis=-1) for f in fields(self)))

    def joined(self, other: "Tracks") -> "Tracks":
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Tracks(*(np.concatenate(pair, axis=-1) for pair in pairs))

    def in_views(self, views: list[int]) -> "Tracks":
        return Tracks(self.ids, self.seen[views], self.measured[views], self.anchor, self.point)

    def triangulated(self, view: int) -> np.ndarray:
        """(N,) bool: seen in that view and in another."""
        return self.seen[view] & (self.seen.sum(axis=0) > 1)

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
