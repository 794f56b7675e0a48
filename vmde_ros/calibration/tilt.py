"""Which way the floor faces: on average, and now that the chassis pitches and rolls."""

import math

import cv2
import numpy as np

from vmde_ros.calibration.floor_fit import FloorFit
from vmde_ros.calibration.slow_mean import SlowMean
from vmde_ros.tracking.window import Window

# All in radians.
_MOUNT_STDDEV = 0.025  # of a mount that was measured with a ruler
_CORRECTED_STDDEV = 0.008
_CONFIRMED, _GROSS_MOUNT = _MOUNT_STDDEV / 2, 0.06
_MOUNT_CREEP = 0.0003  # a keyframe
_TRACKING_STDDEV = 0.002  # of the turn from one frame to the next
_FIT_STDDEV = 0.008  # that no number of pixels averages away
_LEAST_STDDEV = 0.004
_FIRST_WOBBLE = 0.01
_WOBBLE_MEMORY = 0.08  # weight of the newest keyframe
_ROCKING_FADES = 0.995  # a keyframe
SHARE_PER_KEYFRAME = 1 / 3  # a window's keyframes share their errors


class TiltFilter:
    """`up` is kept in the body's frame, so that a camera on a pan-tilt unit needs no more."""

    def __init__(self, was_corrected: bool) -> None:
        self._was_corrected = was_corrected
        self.stddev = _CORRECTED_STDDEV if was_corrected else _MOUNT_STDDEV
        self.usual = SlowMean(np.array([0, 0, 1.0]), self.stddev, _MOUNT_CREEP)
        self._up = self.usual.value
        self._rocking = self._unevenness = _FIRST_WOBBLE**2  # variances about the usual
        self.most_rocking = 0.0  # of late
        self._away = np.zeros(3)  # of the last few fits from the usual
        self._body_from_camera = self._correction = np.eye(3)

    @property
    def up(self) -> np.ndarray:
        """In the optical frame."""
        return _unit(self._up @ self._body_from_camera)

    @property
    def usual_up(self) -> np.ndarray:
        return _unit(self.usual.value @ self._body_from_camera)

    @property
    def unconfirmed(self) -> float:
        """See `Floor.unconfirmed_tilt`."""
        return _GROSS_MOUNT * max(self.usual.stddev / _CONFIRMED - 1, 0)

    def follow(self, window: Window) -> None:
        """Turn with the camera, and lean back toward the usual as far as the chassis is stiff."""
        before, stated = self.up, window.frames[-1].body_from_camera[:3, :3]
        self._body_from_camera = self._mount(window)
        # A new correction renames directions; it is no motion.
        correction = stated.T @ self._body_from_camera
        before, self._correction = correction.T @ self._correction @ before, correction
        prior = max(self._rocking, self._unevenness) + self.usual.stddev**2
        if window.restarted:
            self._up, self.stddev = self.usual.value, math.sqrt(prior)
            return
        self._up = self._body_from_camera @ _unit(window.newest_step[:3, :3] @ before)
        variance = self.stddev**2 + _TRACKING_STDDEV**2
        variance += _WOBBLE_MEMORY * self._unevenness * window.is_keyframe
        self._up = self._up + min(_TRACKING_STDDEV**2 / prior, 1) * (self.usual.value - self._up)
        self.stddev = max(math.sqrt(min(variance, prior)), _LEAST_STDDEV)
        if window.is_keyframe:
            turns = window.world_from_views[:, :3, :3]
            spread = float((turns[-1] @ self.up @ turns).var(axis=0).sum())
            self._rocking += _WOBBLE_MEMORY * (spread - self._rocking)
            self.most_rocking = max(math.sqrt(self._rocking), _ROCKING_FADES * self.most_rocking)

    def _mount(self, window: Window) -> np.ndarray:
        """The corrected one, less small moves of the horizon, which the floor shows better.

        The motion puts the horizon where the robot heads, and a rocking chassis blurs that.
        """
        mount = window.newest.body_from_camera[:3, :3]
        if self._was_corrected:
            return mount
        stated = window.frames[-1]
        horizon = stated.body_from_camera[2, :3] @ np.linalg.inv(stated.camera.matrix)
        turn = np.cross(_unit(horizon @ window.camera.matrix), mount[2])
        undone = np.exp(-((turn @ turn / (1.5 * _MOUNT_STDDEV) ** 2) ** 2))
        return mount @ cv2.Rodrigues(undone * turn)[0]

    def observe(self, fit: FloorFit, is_keyframe: bool) -> None:
        seen, stddev = self._body_from_camera @ fit.up, math.hypot(fit.tilt_stddev, _FIT_STDDEV)
        variance, difference = self.stddev**2, seen - self._up
        noise = max(stddev**2, float(difference @ difference) / 6) / SHARE_PER_KEYFRAME
        gain = variance / (variance + noise)
        self._up = self._up + gain * difference
        self.stddev = max(math.sqrt((1 - gain) * variance), _LEAST_STDDEV)
        if is_keyframe:
            wobble = math.sqrt(max(self._rocking, self._unevenness))
            self.usual.observe(seen, math.hypot(stddev, wobble), SHARE_PER_KEYFRAME)
            weight = SHARE_PER_KEYFRAME * _FIT_STDDEV / stddev
            self._away = self._away + weight * (seen - self.usual.value - self._away)
            self._unevenness += _WOBBLE_MEMORY * (float(self._away @ self._away) - self._unevenness)


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)
