"""Learns how the picture darkens toward its corners, from points that move across it."""

import cv2
import numpy as np

from vmde_ros.arrays import median
from vmde_ros.geometry.vignetting import squared_radius
from vmde_ros.tracking.window import Window

_PATCH = 5, 5  # pixels
_DARKEST, _BRIGHTEST = 20, 230  # grey levels; beyond these, brightness is not proportional
_MIN_POINTS = 12
_OUTLIER = 0.03  # of log brightness
# Sums of the squared changes of squared radius: what no falloff counts as, and what is remembered.
_PRIOR, _MEMORY = 0.1, 50.0
_MOST = 1.2


class Vignetting:
    def __init__(self) -> None:
        self._grey: np.ndarray | None = None
        self._information, self.falloff = _PRIOR, 0.0  # see `Corrections.falloff`

    def observe(self, window: Window) -> None:
        frame, before = window.frames[-1], self._grey
        self._grey = cv2.blur(cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), _PATCH)
        if before is None or window.restarted:
            return
        pixels = np.stack([each.pixels for each in window.followed]).astype(np.float32)
        levels = np.vstack(
            [
                cv2.remap(grey, places[None], None, cv2.INTER_LINEAR)
                for grey, places in zip((before, self._grey), pixels, strict=True)
            ]
        )
        usable = (levels.min(axis=0) > _DARKEST) & (levels.max(axis=0) < _BRIGHTEST)
        if usable.sum() < _MIN_POINTS:
            return
        outward = np.diff(squared_radius(pixels[:, usable], frame.camera.size), axis=0)[0]
        misfit = np.log(levels[0, usable] / levels[1, usable]) - self.falloff * outward
        # What all points share is the exposure.
        misfit -= median(misfit)
        weight = 1 / (1 + (misfit / _OUTLIER) ** 2)
        outward -= weight @ outward / weight.sum()
        self._information = min(self._information, _MEMORY) + float(weight @ outward**2)
        step = float(weight * outward @ misfit) / self._information
        self.falloff = float(np.clip(self.falloff + step, 0, _MOST))
