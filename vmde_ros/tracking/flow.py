"""Dense optical flow, for following what the camera's own motion does not explain."""

import functools
import math

import cv2
import numpy as np

_SHRINKING, _PIXELS = 4, 80 * 60  # at least that, and to about so many
_LEAST_SIDE = 16  # pixels; OpenCV cannot search a smaller picture


def small_grey(image: np.ndarray) -> np.ndarray:
    shrinking = max(_SHRINKING, round(math.sqrt(image[..., 0].size / _PIXELS)))
    size = [max(side // shrinking, _LEAST_SIDE) for side in image.shape[1::-1]]
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


class DenseFlow:
    """By dense inverse search (Kroeger et al. 2016). A flow is (h, w, 2): from each pixel of a
    `small_grey` picture to its place in an earlier one."""

    def __init__(self) -> None:
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(0)
        self._previous: np.ndarray | None = None

    def between(self, newer: np.ndarray, older: np.ndarray) -> np.ndarray:
        return self._search.calc(newer, older, None)  # type: ignore[call-overload]

    def follow(self, image: np.ndarray) -> np.ndarray:
        """To the image that was followed before it."""
        previous, self._previous = self._previous, small_grey(image)
        return self.between(self._previous, self._previous if previous is None else previous)


def chained(newer: np.ndarray, older: np.ndarray) -> np.ndarray:
    """The flow that leads back along both."""
    border = cv2.BORDER_REPLICATE
    return newer + cv2.remap(older, places(newer), None, cv2.INTER_LINEAR, borderMode=border)


def resized(flow: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """To (width, height), in that size's pixels."""
    return cv2.resize(cv2.transform(flow, np.diag(np.divide(size, flow.shape[1::-1]))), size)


def places(flow: np.ndarray) -> np.ndarray:
    """Where it leads, as `cv2.remap` takes that."""
    return flow + _pixels(*flow.shape[:2])


@functools.lru_cache(4)
def _pixels(height: int, width: int) -> np.ndarray:
    return np.ascontiguousarray(np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0))
