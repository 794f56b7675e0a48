"""A level edge at the camera's height, such as a table top's, has no parallax and no foot.

It shows as a wide vague band on the horizon. So does a far street, but an edge needs something
to carry it: a leg, or two things that it lies between. It may be as near as those.
"""

import numpy as np
from scipy import ndimage

from vmde_ros.mapping.heights import range_where
from vmde_ros.mapping.level_view import LevelView

_VAGUE_STDDEV = 0.17  # of log range
_HORIZON_BAND, _LEAST_ANGLE = np.radians(2), np.radians(25)
_SPAN = 1.2  # metres that an edge reaches from what carries it
_LEG_GAP, _OPEN = 0.25, 1.3  # that many metres to both sides of a leg, the view is so much deeper
_SAG = 0.5, 0.8  # a straight edge comes nearer than its ends by the cosine, within these bounds


def vague_horizon(view: LevelView) -> np.ndarray:
    """The bearings on which such an edge could hide."""
    on_horizon = np.abs(view.elevations) < _HORIZON_BAND
    vague = view.in_view[on_horizon] & (view.stddev[on_horizon] > _VAGUE_STDDEV)
    return vague.sum(axis=0) >= 2


def level_edges(view: LevelView, obstacle: np.ndarray) -> np.ndarray:
    """For each bearing, the least range of such an edge. `obstacle` is that of the nearest."""
    bounds = np.full_like(obstacle, np.inf)
    for (band,) in ndimage.find_objects(ndimage.label(vague_horizon(view))[0]):
        if (band.stop - band.start) * view.step > _LEAST_ANGLE:
            ranges, bearings = obstacle[band, None], view.bearings[band]
            turn = bearings - bearings[:, None]
            nearest = np.maximum(ranges * np.clip(np.cos(turn), *_SAG), ranges - _SPAN)
            reached = range_where(np.abs(turn) < _SPAN / ranges, nearest)
            left, right = (
                reached.min(0, where=side, initial=np.inf) for side in (turn <= 0, turn >= 0)
            )
            by_leg = reached[_are_legs(obstacle, view.step)[band]].min(axis=0, initial=np.inf)
            bounds[band] = np.minimum(by_leg, np.maximum(left, right))
    return bounds


def _are_legs(obstacle: np.ndarray, step: float) -> np.ndarray:
    gaps = np.ceil(_LEG_GAP / (obstacle * step) * np.array([[0.25], [0.5], [1.0]])).astype(int)
    columns = np.arange(len(obstacle))
    left, right = (obstacle.take(columns + each, mode="clip").max(axis=0) for each in (gaps, -gaps))
    return np.minimum(left, right) > _OPEN * obstacle
