"""A stand-in for true depth: corners triangulated from frames that came after an estimate."""

from collections.abc import Iterable, Iterator

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.tracking.tracker import MAX_VIEWS, Tracker

ENOUGH_PARALLAX = 0.08  # radians
MAX_CORNER_ERROR = 0.06  # relative standard deviation
CAVEAT = (
    "There is no true depth, so the estimates were compared with corners triangulated from later "
    "frames, which they had not used. That cannot show a steady error in the odometry's scale or "
    "the calibration, and says nothing about bare surfaces, glass or things that move. "
    "Corners are few, lie on edges and have errors of their own, so agreement is a rough guide."
)


def against_later_frames(
    estimates: Iterable[DepthEstimate],
) -> Iterator[tuple[DepthEstimate, np.ndarray]]:
    """Some of the estimates, each with (N, 3) points in its frame."""
    tracker, judged = Tracker(), None
    for estimate in estimates:
        window = tracker.track(estimate.frame)
        if judged is None or window.restarted:
            judged = estimate
            continue
        parallax, overlap = window.parallax(0)
        if parallax[-1] > ENOUGH_PARALLAX or overlap[-1] < 0.5 or len(window.frames) == MAX_VIEWS:
            corners = window.landmarks(0).within(MAX_CORNER_ERROR)
            yield (
                judged,
                judged.frame.camera.unproject(corners.pixels) / corners.inverse_depth[:, None],
            )
            tracker, judged = Tracker(), None
