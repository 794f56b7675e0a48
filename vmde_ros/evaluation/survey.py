"""What the odometry and the corners alone say about a recording."""

import numpy as np

from vmde_ros.depth.motion_plan import CONTRADICTION, LOST, POOR_SCALE
from vmde_ros.depth.view_selection import plan_sweep
from vmde_ros.frame import Frame
from vmde_ros.tracking.window import KeyframeWindow


class Survey:
    def __init__(self) -> None:
        self._window = KeyframeWindow()
        self.frames = self._tracked = 0
        self.travel = 0.0  # metres
        self.doubts: list[float] = []  # about the scale, for each frame with parallax

    def add(self, frame: Frame) -> None:
        window = self._window
        if window.frames:
            step = frame.odom_from_camera - window.frames[-1].odom_from_camera
            self.travel += float(np.linalg.norm(step[:3, 3]))
        window.add(frame)
        self.frames += 1
        self._tracked += len(window.frames) > 1
        if sweep := plan_sweep(window):
            self.doubts.append(window.scale_doubt(sweep.views[-1], -1))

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
