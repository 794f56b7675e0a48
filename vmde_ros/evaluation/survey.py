"""What the pipeline makes of a recording, without any true depth to compare with."""

from collections import Counter

import numpy as np

from vmde_ros.diagnosis import CONTRADICTION, EMPTY_MASK, LOST, POOR_SCALE
from vmde_ros.estimate import DepthEstimate

_NOTHING_KEPT = 0.005  # mean share of the pixels
_OFTEN_EMPTY = 0.25  # share of the frames


class Survey:
    def __init__(self) -> None:
        self.frames = self.with_floor = self._fresh = self._tracked = 0
        self.travel = self._kept = 0.0  # metres, and the sum of the masks' shares
        self.scale_stddevs: list[float] = []  # of each frame with parallax
        self._empty: Counter[str] = Counter()  # frames, by the cause

    @property
    def kept(self) -> float:
        return self._kept / self.frames

    @property
    def empty_share(self) -> float:
        return self._empty.total() / self.frames

    def add(self, estimate: DepthEstimate) -> None:
        self.frames += 1
        self.with_floor += estimate.floor is not None
        if estimate.window and not estimate.is_carried:
            self._fresh += 1
            self._tracked += not estimate.window.restarted
            self.travel += float(np.linalg.norm(estimate.window.odometry_step[:3, 3]))
        kept = float(estimate.mask.mean())
        self._kept += kept
        if "parallax" in estimate.sources:
            self.scale_stddevs.append(estimate.scale_stddev)
        if kept < EMPTY_MASK and self.scale_stddevs:  # before the first motion it has to be
            self._empty[estimate.warning] += 1

    def problems(self, images: int) -> list[str]:
        """What makes the recording unusable."""
        found = []
        if self.frames < images / 2:
            found.append(f"Only {self.frames} of {images} images could be given a pose and read.")
        if self._tracked < self._fresh / 2:
            found.append(LOST)
        elif len(self.scale_stddevs) < self._fresh / 10:
            found.append(
                "There is almost no parallax: the camera stands still or only turns, "
                "or its mount contradicts the motion in the pictures."
            )
        elif np.median(self.scale_stddevs) > POOR_SCALE:
            found.append(CONTRADICTION)
        elif self.kept < _NOTHING_KEPT and self._empty:
            found.append(self._empty.most_common(1)[0][0])
        return found

    def reservation(self) -> str:
        if self.empty_share < _OFTEN_EMPTY:
            return ""
        cause = self._empty.most_common(1)[0][0]
        return f"the mask is empty in {self.empty_share:.0%} of the frames. Most often: {cause}"
