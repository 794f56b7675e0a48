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
# With no single image, nothing else tells of a vehicle that fills the view and so sets the poses.
_UNAIDED_FADING = 0.04


def updated_traffic(traffic: float, window: Window, anchor: Anchor, unaided: bool) -> float:
    """In seconds: the corners' unusual misfit over the rate of image motion since `anchor`."""
    misfits = np.sort(window.misfits()[1])
    unusual = max(misfits[len(misfits) * 9 // 10] - _STILL_MISFIT, 0) if len(misfits) else 0
    seconds = (window.frames[-1].stamp - anchor.stamp) / NANOSECONDS
    # A turn counts too: it blurs and shears the image, so corners misfit though nothing moves.
    turn = np.linalg.norm(anchor.by_odometry[:3, :3] - np.eye(3)) / np.sqrt(2)
    flow = (anchor.travel * anchor.unit + turn) * window.camera.fx / seconds
    change = min(unusual / (flow + _SLOW_FLOW), _HEAVY) - traffic
    return traffic + (_UNAIDED_FADING if unaided and change < 0 else _NEW_WEIGHT) * change
