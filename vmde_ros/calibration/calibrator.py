"""Learns what is steady about the robot from the tracker's windows."""

from vmde_ros.calibration.time_offset import TimeOffsetEstimator
from vmde_ros.tracking.window import Window


class Calibrator:
    def __init__(self) -> None:
        self._time_offset = TimeOffsetEstimator()

    def update(self, window: Window) -> None:
        if source := window.frames[-1].pose_source:
            self._time_offset.observe(window, source)
            source.time_offset = self._time_offset.offset
