"""How much moves in the scene, against how fast the camera does.

What creeps along the camera's path matches perfectly, at a depth that is wrong by the ratio of the
two speeds. Nothing in its pixels shows that. But where some things visibly move, others creep.
"""

import numpy as np

from vmde_ros.depth.anchor import Anchor
from vmde_ros.frame import NANOSECONDS
from vmde_ros.tracking.window import Window

_STILL_MISFIT = 1.2  # pixels that nine in ten corners stay within where nothing moves
_SLOW_FLOW = 5.0  # pixels a second
_HEAVY = 0.1  # seconds
_NEW_WEIGHT = 0.25


def updated_traffic(traffic: float, window: Window, anchor: Anchor) -> float:
    """In seconds: the corners' unusual misfit over the rate of image motion since `anchor`."""
    misfits = np.sort(window.misfits()[1])
    unusual = max(misfits[len(misfits) * 9 // 10] - _STILL_MISFIT, 0) if len(misfits) else 0
    seconds = (window.frames[-1].stamp - anchor.stamp) / NANOSECONDS
    # A turn counts too: it blurs and shears the image, so corners misfit though nothing moves.
    turn = np.linalg.norm(anchor.by_odometry[:3, :3] - np.eye(3)) / np.sqrt(2)
    flow = (anchor.travel * anchor.unit + turn) * window.camera.fx / seconds
    return traffic + _NEW_WEIGHT * (min(unusual / (flow + _SLOW_FLOW), _HEAVY) - traffic)
