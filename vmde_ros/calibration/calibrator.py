"""Learns what is steady about the robot, corrects its frames, and takes the results back."""

from dataclasses import replace

import cv2
import numpy as np

from vmde_ros.calibration.findings import Findings
from vmde_ros.calibration.fixed_parts import FixedParts
from vmde_ros.calibration.ground import Ground
from vmde_ros.calibration.self_calibration import SelfCalibration
from vmde_ros.calibration.stated_variance import StatedVariance
from vmde_ros.calibration.time_offset import TimeOffsetEstimator
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Frame
from vmde_ros.geometry.corrections import RADIAL, READOUT, Corrections
from vmde_ros.geometry.upright import turned, turned_map, turning, turns_to_upright
from vmde_ros.settings import Settings
from vmde_ros.tracking.straightening import resamples
from vmde_ros.tracking.tracker import MAX_OFFSET_CHANGE
from vmde_ros.tracking.window import Window

# A change of these means resampling the window's pictures, so small ones wait.
_LEAST_CHANGES = {RADIAL: 0.005, READOUT: 0.001}
# The estimate's maps, and their value where the corrected picture does not reach.
_MAPS = {
    "depth": np.nan,
    "stddev": np.nan,
    "reliability": 0,
    "mask": False,
    "changed": False,
    "floor_probability": 0,
}


class Calibrator:
    """For the camera of `first`."""

    def __init__(self, first: Frame, settings: Settings) -> None:
        # A site model has learnt the pictures as they are recorded.
        self._turns = 0 if settings.model else turns_to_upright(first)
        self.camera = turned(first, self._turns).camera  # of the prepared frames
        self._start = self._corrections = Corrections.starting(settings)
        self._self_calibration = SelfCalibration(self._start)
        self._time_offset = TimeOffsetEstimator(self._turns)
        self._fixed_parts, self._variance = FixedParts(self.camera), StatedVariance()

    @property
    def depth_stddev(self) -> float:
        """Of log depth, from what is not known yet."""
        return self._self_calibration.depth_stddev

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

    def learn(self, window: Window) -> None:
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

    def as_recorded(
        self, estimate: DepthEstimate, window: Window, ground: Ground, recorded: Frame
    ) -> DepthEstimate:
        """Pixel for pixel with the recorded frame again, and with what has been learnt."""
        maps = {name: each for name in _MAPS if (each := getattr(estimate, name)) is not None}
        resampled, back = resamples(window.corrections, self.camera), -self._turns
        if resampled:
            lookup = window.views[-1].straightened_pixels(window.corrections)
            maps = {name: _looked_up(each, lookup, _MAPS[name]) for name, each in maps.items()}
        if back:
            maps = {name: turned_map(each, back) for name, each in maps.items()}
        floor, ignored, fixed = estimate.floor, window.frames[-1].ignored, self._fixed_parts.mask
        findings = Findings(
            recorded,
            self._turns,
            self._self_calibration.values,
            self._self_calibration.stddevs,
            ground.readings,
            0.0 if fixed is None else np.count_nonzero(fixed) / fixed.size,
            self._variance.placeholder,
        )
        return replace(
            estimate,
            frame=replace(recorded, ignored=None if ignored is None else turned_map(ignored, back)),
            points=None if resampled or back else estimate.points,
            floor=floor and replace(floor, up=turning(back) @ floor.up),
            calibration=findings,
            corrected=estimate,
            **maps,
        )


def _looked_up(
    values: np.ndarray, lookup: tuple[np.ndarray, np.ndarray], outside: float
) -> np.ndarray:
    plain = values.view(np.uint8) if values.dtype == bool else values
    found = cv2.remap(plain, *lookup, cv2.INTER_NEAREST, borderValue=(float(outside),))
    return found.view(values.dtype)
