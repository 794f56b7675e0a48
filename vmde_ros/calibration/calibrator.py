"""Learns what is steady about the robot, and says how to correct its frames."""

from dataclasses import dataclass, replace

import numpy as np

from vmde_ros.calibration.fixed_parts import FixedParts
from vmde_ros.calibration.self_calibration import SelfCalibration
from vmde_ros.calibration.stated_variance import StatedVariance
from vmde_ros.calibration.time_offset import TimeOffsetEstimator
from vmde_ros.calibration.vignetting import Vignetting
from vmde_ros.frame import Frame
from vmde_ros.geometry.corrections import RADIAL, READOUT, Corrections
from vmde_ros.geometry.upright import turned, turns_to_upright
from vmde_ros.settings import Settings
from vmde_ros.tracking.tracker import MAX_OFFSET_CHANGE
from vmde_ros.tracking.window import Window

# A change of these means resampling the window's pictures, so small ones wait.
_LEAST_CHANGES = {RADIAL: 0.005, READOUT: 0.001}
_LEAST_FALLOFF_CHANGE = 0.05


@dataclass(frozen=True)
class Calibration:
    """What is known so far."""

    turns: int  # quarter turns that make the picture upright; all else is of that picture
    values: np.ndarray  # see `Corrections`
    stddevs: np.ndarray
    depth_stddev: float  # of log depth, from what is not known yet
    fixed_share: float  # of the picture
    placeholder_variance: float | None


class Calibrator:
    """For the camera of `first`. Its pictures are turned `upright` and evenly lit, or else left
    as recorded."""

    def __init__(self, first: Frame, settings: Settings, upright: bool = True) -> None:
        self._turns = turns_to_upright(first) if upright else 0
        self.camera = turned(first, self._turns).camera  # of the prepared frames
        self._start = self._corrections = Corrections.starting(settings)
        self._self_calibration = SelfCalibration(self._start)
        self._time_offset = TimeOffsetEstimator(self._turns)
        self._fixed_parts, self._variance = FixedParts(self.camera), StatedVariance()
        self._vignetting = Vignetting() if upright else None

    def prepare(self, recorded: Frame) -> tuple[Frame, Corrections]:
        """The frame upright and without the camera's fixed parts, and what else to correct."""
        frame, found = turned(recorded, self._turns), self._fixed_parts.mask
        if found is not None:
            frame = replace(
                frame, ignored=found if frame.ignored is None else found | frame.ignored
            )
        aside = frame.speed_variance == self._variance.placeholder
        if aside != self._corrections.sets_variance_aside:
            self._corrections = replace(self._corrections, sets_variance_aside=aside)
        return frame, self._corrections

    def learn(self, window: Window) -> Calibration:
        self._time_offset.observe(window)
        self._fixed_parts.observe(window)
        self._variance.observe(window)
        self._self_calibration.observe(window)
        if abs(self._time_offset.offset - window.frames[-1].time_offset) > MAX_OFFSET_CHANGE and (
            window.frames[-1].pose_source
        ):
            self._self_calibration = SelfCalibration(self._start)  # it learnt from mistimed poses
        values, used = self._self_calibration.values, self._corrections.values
        for place, least in _LEAST_CHANGES.items():
            if abs(values[place] - used[place]) < least:
                values[place] = used[place]
        if not np.array_equal(values, used):
            self._corrections = replace(self._corrections, values=values)
        if self._vignetting:
            self._vignetting.observe(window)
            if abs(self._vignetting.falloff - self._corrections.falloff) > _LEAST_FALLOFF_CHANGE:
                self._corrections = replace(self._corrections, falloff=self._vignetting.falloff)
        fixed, learnt = self._fixed_parts.mask, self._self_calibration
        return Calibration(
            self._turns,
            learnt.values,
            learnt.stddevs,
            learnt.depth_stddev,
            0.0 if fixed is None else np.count_nonzero(fixed) / fixed.size,
            self._variance.placeholder,
        )
