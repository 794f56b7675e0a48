"""Some sensors read each column a little too bright or dark: cheap ones at a high gain, and thermal
ones. Such stripes have no parallax, so they put bare surfaces too far away."""

import cv2
import numpy as np

from vmde_ros.arrays import median

_BANDS, _ROWS = 5, 24  # of the picture, and how many rows of each are looked at
_EDGE = 10  # grey levels; a larger step is mostly the scene's
_WIDEST = 15  # columns
_MEMORY, _EVERY = 20, 10  # pictures; after so many, only one in so many is looked at
_LEAST_AGREEMENT = 0.5  # correlation of the top band with the bottom one
_LEAST_STDDEV = 0.5  # grey levels


class Stripes:
    """For one camera. A stripe runs through the whole picture, and an edge in the scene seldom."""

    def __init__(self) -> None:
        self._steps: np.ndarray | float = 0.0  # (_BANDS, W): the mean from one column to the next
        self._pictures = 0
        self._shape: tuple[int, ...] = ()
        self._offsets: np.ndarray | None = None  # of each pixel, if there are stripes

    def removed(self, image: np.ndarray) -> np.ndarray:
        """From an (H, W, 3) uint8 picture as the sensor gave it, or resized."""
        if self._shape != image.shape:
            self._pictures = 0
        self._shape = image.shape
        self._pictures += 1
        if self._pictures <= _MEMORY or self._pictures % _EVERY == 0:
            self._observe(image)
        if self._offsets is None:
            return image
        return cv2.subtract(image, self._offsets, dtype=cv2.CV_8U)

    def _observe(self, image: np.ndarray) -> None:
        rows = image[np.linspace(0, len(image) - 1, _BANDS * _ROWS).astype(int), :, 1]
        steps = np.diff(rows.astype(np.float32), prepend=rows[:, :1]).clip(-_EDGE, _EDGE)
        steps = steps.reshape(_BANDS, _ROWS, -1).mean(axis=1)
        weight = 1 / min(self._pictures, _MEMORY)
        self._steps = steps if weight == 1 else self._steps + weight * (steps - self._steps)
        levels = np.cumsum(self._steps, axis=1)
        by_band = levels - cv2.blur(levels, (_WIDEST, 1))
        offsets = median(by_band.T)
        # Both by medians, so that a few upright edges do not count.
        stddev = 1.48 * median(np.abs(offsets))
        agreement = np.sin(np.pi / 2 * np.sign(by_band[0] * by_band[-1]).mean())
        self._offsets = None
        if agreement > _LEAST_AGREEMENT and stddev > _LEAST_STDDEV:
            offsets = offsets.clip(-3 * stddev, 3 * stddev).round().astype(np.int16)
            self._offsets = np.tile(offsets[:, None], (len(image), 1, 3))
