"""Chooses the earlier views to match against, and the range of depths to search."""

from dataclasses import dataclass

import numpy as np

from vmde_ros.networks.planes import NEAREST
from vmde_ros.tracking.window import Landmarks, Window

# Radians: a short baseline for near things and a long one for far things. A third is for what lies
# ahead, and for patterns that repeat.
WANTED_PARALLAX = (0.02, 0.07, 0.125)
MIN_PARALLAX = 0.003
MIN_OVERLAP = 0.3
_MIN_LANDMARKS = 4


@dataclass(frozen=True)
class Sweep:
    views: list[int]  # the third baseline, the short one, the long one
    unit: float  # the inverse depth, per metre, that the planes call 1
    offset_stddev: float  # of an error that all inverse depths share, in that unit
    landmarks: Landmarks  # the newest view's


def select_views(window: Window) -> Sweep | None:
    """None if no earlier view sees the same scene from another place."""
    if window.restarted:
        return None
    landmarks, (parallax, overlap) = window.landmarks(-1), window.newest_parallax
    count, usable = len(landmarks.pixels), (parallax > MIN_PARALLAX) & (overlap > MIN_OVERLAP)
    if count < _MIN_LANDMARKS or not usable.any():
        return None
    # Percentiles, without the overhead of np.percentile.
    ranks = np.multiply((0.5, 0.95), count - 1)
    median, near = np.interp(ranks, np.arange(count), np.sort(landmarks.inverse_depth))
    views: list[int] = []
    for wanted in WANTED_PARALLAX:
        unfit = np.abs(np.log((parallax + 1e-6) / wanted)) + 4 * np.maximum(0.85 - overlap, 0)
        unfit -= 0.03 * np.arange(len(unfit))  # the newer, the less has changed
        unfit[views] += 2
        views.append(int(np.where(usable, unfit, np.inf).argmin()))
    unit = float(max(median, 1.5 * near / NEAREST, 1e-3))
    views = [views[2], *sorted(views[:2], key=lambda view: parallax[view])]
    return Sweep(views, unit, window.offset_stddev(views[-1]) / unit, landmarks)
