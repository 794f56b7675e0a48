"""The floor under the robot, and the scale that it and a LiDAR bear witness to."""

import math
from dataclasses import dataclass, replace

import numpy as np

from vmde_ros.calibration.chassis import ENOUGH_STRIDES, Chassis
from vmde_ros.calibration.floor_fit import fit_floor
from vmde_ros.calibration.scale import Scale, Sighting, Trust, Witness
from vmde_ros.calibration.scan_fit import compare_with_scan
from vmde_ros.calibration.tilt import TiltFilter
from vmde_ros.depth.measurement import Measurement
from vmde_ros.frame import Frame
from vmde_ros.geometry.floor import Floor
from vmde_ros.settings import Settings
from vmde_ros.tracking.tracker import MAX_OFFSET_CHANGE
from vmde_ros.tracking.window import Window

_LOWEST_CAMERA = 0.02  # metres; TF that says less has left the height out
_IMPLAUSIBLE = 0.4  # log ratio of the height by the wheels and by the user
# A camera that rocks by more than this blurs the horizon, and the floor's height depends on that.
_MAX_ROCKING, _ROCKING_BIAS = 0.0125, 0.05  # radians; σ of log height
_USABLE_HEIGHT = 0.15  # σ of its logarithm
_HEIGHT_STDDEV = 0.015  # relative, against the depth
_UNWITNESSED, _PATIENCE = 0.08, 8  # σ of log scale, for that many keyframes
NOT_WHEELED = (
    "There is no floor: the camera is hand-held or flying, or the z axis of the odometry's child "
    "frame does not point up."
)
NOT_MEASURED = (
    "The floor has not been measured yet. Drive with it in view, set camera_height, or publish "
    "base_footprint."
)


@dataclass(frozen=True)
class Readings:
    """What is steady. Each pair is a value and its standard deviation; None is not measured."""

    up: np.ndarray | None  # in the optical frame
    height: tuple[float, float] | None  # by the wheels, in metres
    stated_height: float
    trust: Trust  # in that
    wheels_per_lidar: tuple[float, float] | None
    warning: str  # the witnesses of scale disagree


@dataclass(frozen=True)
class Ground:
    scale: Scale
    floor: Floor | None
    no_floor: str  # why there is none
    readings: Readings

    @property
    def warning(self) -> str:
        return self.readings.warning


class GroundEstimator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._chassis, self.tilt = Chassis(), TiltFilter(bool(settings.mount_correction))
        self.height, self.lidar = Witness(), Witness()
        self.lidar.state(0.0, Trust.TRUSTED)
        self._restarted = False  # since the last measurement
        self._window_stddev, self._keyframes, self._time_offset = 0.0, 0, 0

    def update(
        self, window: Window, measurement: Measurement | None, calibration_stddev: float
    ) -> Ground:
        """`calibration_stddev` is of log depth, from what is not known of lens and mount."""
        frame = window.frames[-1]
        if self._settings.camera_height:
            # No wheels are this wrong: it is a slip of the hand, or another unit.
            implausible = abs(self.height.disagreement) > _IMPLAUSIBLE
            trust = Trust.STATED if implausible or self._rocks else Trust.TRUSTED
            self.height.state(math.log(self._settings.camera_height), trust)
        elif frame.footprint_height > _LOWEST_CAMERA:
            self.height.state(math.log(frame.footprint_height), Trust.STATED)
        if abs(frame.time_offset - self._time_offset) > MAX_OFFSET_CHANGE:
            self.height.measure_afresh()
        self._time_offset = frame.time_offset
        self._chassis.follow(frame)
        self.tilt.follow(window)
        self._restarted |= window.restarted
        if measurement:
            self._observe(window, measurement, calibration_stddev)

        wheeled = self._chassis.is_wheeled
        floor_can_speak = wheeled and (
            self.height.trust is not Trust.MEASURED or not self.lidar.has_seen
        )
        witness = self.height if floor_can_speak and not self.lidar.is_current else self.lidar
        scale = witness.scale(self._window_stddev, self._settings.odometry_scale_error)
        if self._awaits_witness(frame):
            scale = replace(scale, stddev=max(scale.stddev, _UNWITNESSED))
        floor = self._floor(scale) if wheeled else None
        no_floor = "" if floor else NOT_MEASURED if wheeled else NOT_WHEELED
        measured = wheeled and self.height.has_seen
        readings = Readings(
            self.tilt.usual_up if measured else None,
            _size(self.height) if measured else None,
            math.exp(self.height.reference),
            Trust.TRUSTED if self._settings.camera_height else self.height.trust,
            _size(self.lidar) if self.lidar.has_seen else None,
            self._warning(witness),
        )
        return Ground(scale, floor, no_floor, readings)

    @property
    def _rocks(self) -> bool:
        return self.tilt.most_rocking > _MAX_ROCKING

    def _awaits_witness(self, frame: Frame) -> bool:
        """Whoever gives the wheels a better witness may well distrust them."""
        given = [self.lidar] * (frame.scan is not None)
        given += [self.height] * (self.height.trust is Trust.TRUSTED)
        return self._keyframes < _PATIENCE and bool(given) and not any(w.has_seen for w in given)

    def _observe(self, window: Window, measurement: Measurement, calibration_stddev: float) -> None:
        self._window_stddev = stddev = math.hypot(measurement.scale_stddev, calibration_stddev)
        for witness in (self.height, self.lidar):
            witness.follow(self._restarted, stddev, window.is_keyframe)
        self._keyframes += window.is_keyframe
        self._restarted, scan = False, window.frames[-1].scan
        if self._chassis.is_wheeled and (
            fit := fit_floor(measurement, window.camera, self.tilt.up, self.tilt.stddev)
        ):
            self.tilt.observe(fit, window.is_keyframe)
            bias = math.hypot(fit.height_bias, _ROCKING_BIAS * self._rocks)
            sighting = Sighting(fit.log_height, fit.height_stddev, bias)
            self.height.observe(sighting, stddev, window.is_keyframe)
        if scan is not None and (ratio := compare_with_scan(measurement, window.camera, scan)):
            self.lidar.observe(ratio, stddev, window.is_keyframe)

    def _floor(self, scale: Scale) -> Floor | None:
        """At the height at which the published depth has it."""
        height = self.height
        if height.trust is Trust.MEASURED and (
            height.usual.stddev > _USABLE_HEIGHT or self._chassis.strides < ENOUGH_STRIDES
        ):
            return None
        size = height.expected_size(self._settings.odometry_scale_error)
        metres = math.exp(size + scale.gain * height.has_seen)
        unknown, tilt = height.usual.stddev if height.trust is Trust.MEASURED else 0.0, self.tilt
        stddev = metres * math.hypot(_HEIGHT_STDDEV, unknown / 2)
        return Floor(tilt.up, metres, tilt.stddev, stddev, tilt.unconfirmed, 2 * unknown)

    def _warning(self, witness: Witness) -> str:
        if witness.trust is Trust.TRUSTED or not witness.is_disputed:
            return ""
        now, reference = np.exp([witness.usual.value, witness.reference])
        if self._settings.camera_height:
            return (
                f"By the wheels the camera is {now:.3f} m above the floor, but camera_height is "
                f"{reference:.3f}. That is too far apart, or the camera rocks too much, for the "
                "floor to correct the wheels. Check both, or add a LiDAR."
            )
        other = "in TF" if witness.trust is Trust.STATED else "as they measured it earlier"
        return (
            f"By the wheels the camera is {now:.3f} m above the floor, but {reference:.3f} m "
            f"{other}, so the scale is in dispute. Measure the lens's height and set camera_height."
        )


def _size(witness: Witness) -> tuple[float, float]:
    size = math.exp(witness.usual.value)
    return size, size * witness.usual.stddev
