"""Dense optical flow, for following what the camera's own motion does not explain."""

import cv2
import numpy as np

from vmde_ros.tracking.window import Window

_SHRINKING = 4
_LEAST_SIDE = 16  # pixels; OpenCV cannot search a smaller picture


class DenseFlow:
    """By dense inverse search (Kroeger et al. 2016), on a small grey picture."""

    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(0)
        self._previous: np.ndarray | None = None

    def follow(self, window: Window) -> np.ndarray:
        """(h, w, 2): from each pixel of the newest picture to its place in the previous one."""
        size = [max(side // _SHRINKING, _LEAST_SIDE) for side in window.camera.size]
        grey = cv2.cvtColor(window.image(-1), cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, grey
        if previous is None:
            return np.zeros((*grey.shape, 2), np.float32)
        return self._search.calc(grey, previous, None)


def chained(newer: np.ndarray, older: np.ndarray) -> np.ndarray:
    """The flow that leads back along both."""
    places = newer + np.indices(newer.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    return newer + cv2.remap(older, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
