"""What the odometry and the corners alone say about a recording."""

import numpy as np

from vmde_ros.calibration.calibrator import Calibrator
from vmde_ros.depth.view_selection import select_views
from vmde_ros.diagnosis import CONTRADICTION, LOST, POOR_SCALE
from vmde_ros.frame import Frame
from vmde_ros.tracking.tracker import Tracker


class Survey:
    def __init__(self) -> None:
        self._tracker, self._calibrator = Tracker(), Calibrator()
        self.frames = self._tracked = 0
        self.travel = 0.0  # metres
        self.doubts: list[float] = []  # about the scale, for each frame with parallax

    def add(self, frame: Frame) -> None:
        window = self._tracker.track(frame)
        self._calibrator.update(window)
        self.travel += float(np.linalg.norm(window.odometry_step[:3, 3]))
        self.frames += 1
        self._tracked += len(window.frames) > 1
        if sweep := select_views(window):
            self.doubts.append(window.scale_stddev(sweep.views[-1], -1))

    def problems(self, images: int) -> list[str]:
        found = []
        if self.frames < images / 2:
            found.append(f"Only {self.frames} of {images} images could be given a pose and read.")
        if self._tracked < self.frames / 2:
            found.append(LOST)
        elif len(self.doubts) < self.frames / 10:
            found.append(
                "There is almost no parallax: the camera stands still or only turns, "
                "or its mount contradicts the motion in the pictures."
            )
        elif np.median(self.doubts) > POOR_SCALE:
            found.append(CONTRADICTION)
        return found
