"""What is about to leave the top of the view, with open floor below it.

A barrier's pole may be too vague to be an obstacle. Its σ ends free space while it is in view,
and that doubt has to outlast the view.
"""

import cv2
import numpy as np

from vmde_ros.mapping.heights import OPEN_BELOW, Heights, range_where
from vmde_ros.mapping.level_view import NO_DEPTH_STDDEV

_TOP_BAND = np.radians(6)  # nothing crosses it between two frames
_LEAST_WIDTH = np.radians(10)  # narrower doubts are mostly the outlines of uprights
_MARGIN = 1.3  # standard deviations
_FAR = np.float32(1e6)


def leaving_overhead(heights: Heights, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each bearing, the least range at which it could be in the band, and its height there.
    `floor` are the pixels that show floor."""
    view = heights.view
    top = view.elevations[-1 - view.in_view[::-1].argmax(axis=0)]
    pixels = view.in_view & (view.elevations[:, None] > np.maximum(top - _TOP_BAND, 0))
    pixels &= view.stddev < NO_DEPTH_STDDEV
    pixels &= OPEN_BELOW * view.range < (heights.range * floor).max(axis=0)
    nearest = np.minimum(heights.nearest_in_band(pixels, _MARGIN), _FAR)
    width = np.ones((1, round(_LEAST_WIDTH / view.step) | 1))
    nearest = cv2.morphologyEx(nearest[None], cv2.MORPH_CLOSE, width)[0]
    height = np.minimum(heights.plane_height + np.tan(top) * nearest, heights.high)
    return range_where(nearest < _FAR, nearest), height
