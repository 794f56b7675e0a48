"""What has been learnt about the robot, for people and for the next launch."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from vmde_ros.calibration.calibrator import Calibration
from vmde_ros.calibration.ground import Readings
from vmde_ros.calibration.scale import Trust
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.corrections import CENTRE, FOCAL, LENS, MOUNT, RADIAL, READOUT, TURN
from vmde_ros.geometry.upright import turning

_ASKEW = math.radians(2.0)
_WRONG_LENS = 0.03  # share of a ray's length at the picture's corner
_HEIGHT_SOURCES = {Trust.STATED: "TF", Trust.TRUSTED: "camera_height"}


@dataclass(frozen=True)
class Findings:
    frame: Frame  # the latest, as it was recorded
    learnt: Calibration
    ground: Readings

    @property
    def mount_correction(self) -> np.ndarray:
        """The rotation vector from the motion, turned further until the floor is level."""
        rotation = cv2.Rodrigues(self.learnt.values[MOUNT])[0]
        if self.ground.up is not None:
            stated_up = turning(self.learnt.turns) @ self.frame.body_from_camera[2, :3]
            rotation = rotation @ cv2.Rodrigues(np.cross(self.ground.up, stated_up @ rotation))[0]
        return cv2.Rodrigues(rotation)[0][:, 0]

    def readings(self) -> dict[str, str]:
        """By name: what was measured, beside what was stated."""
        values, stddevs, ground = self.learnt.values, self.learnt.stddevs, self.ground
        camera = self.frame.camera
        focal = camera.fx * math.exp(values[FOCAL])
        shift = turning(-self.learnt.turns)[:2, :2] @ values[CENTRE] * (camera.fx, camera.fy)
        pitch, yaw, roll = np.degrees(self.mount_correction * (-1, -1, 1))
        readout = round(1e3 * values[READOUT])
        result = {
            "time offset (s)": f"{self.frame.time_offset / NANOSECONDS:+.2f}",
            "focal length (px)": f"{focal:.1f} ± {focal * stddevs[FOCAL]:.1f}, "
            f"stated {camera.fx:.1f}",
            "principal point (px)": f"{camera.cx + shift[0]:.1f}, {camera.cy + shift[1]:.1f} "
            f"± {camera.fx * stddevs[CENTRE].max():.1f}, stated {camera.cx:.1f}, {camera.cy:.1f}",
            "unstated distortion (k1)": f"{-values[RADIAL]:+.3f} ± {stddevs[RADIAL]:.3f}",
            "shutter readout (ms)": f"{readout} ± {1e3 * stddevs[READOUT]:.0f}",
            "mount error (degrees)": f"{pitch:+.1f} down, {yaw:+.1f} left, {roll:+.1f} clockwise "
            f"± {np.degrees(stddevs[MOUNT][:2].max()):.1f}",
            "true turn per stated": f"{1 + values[TURN]:.3f} ± {stddevs[TURN]:.3f}",
        }
        if ground.height:
            height, stddev = ground.height
            source = _HEIGHT_SOURCES.get(ground.trust)
            stated = f", stated {ground.stated_height:.3f} by {source}" if source else ""
            result["camera height (m)"] = f"{height:.3f} ± {stddev:.3f} by the wheels{stated}"
        if ground.wheels_per_lidar:
            result["wheel metres per LiDAR's"] = "{:.3f} ± {:.3f}".format(*ground.wheels_per_lidar)
        if self.learnt.fixed_share:
            result["fixed to the camera"] = f"{self.learnt.fixed_share:.0%} of the picture"
        return result

    def notes(self) -> list[str]:
        """What the user should put right, although depth and obstacles allow for it."""
        notes, camera = [], self.frame.camera
        askew = np.abs(self.mount_correction * (1, 1, 0.5)).max()  # a road's camber looks like roll
        if askew > max(_ASKEW, 3 * self.learnt.stddevs[MOUNT][:2].max()):
            notes.append(
                "The camera is not mounted as stated, so TF puts the cloud in the wrong place. "
                "`vmde check` measures by how much."
            )
        corner = ((camera.width / camera.fx) ** 2 + (camera.height / camera.fy) ** 2) / 4
        effects = np.append(np.ones(3), corner)
        wrong = np.abs(self.learnt.values[:4]) > np.maximum(
            _WRONG_LENS / effects, 3 * self.learnt.stddevs[:4]
        )
        if wrong.any():
            notes.append(
                "CameraInfo does not fit the lens, which bends the cloud. Calibrate again."
            )
        if (variance := self.learnt.placeholder_variance) is not None:
            notes.append(
                f"The odometry's constant variance of speed, {variance:g}, is far "
                "more than the pictures show. It is set aside as a placeholder."
            )
        return notes

    def settings(self) -> dict[str, Any]:
        """Those from which a later run starts where this one is."""
        result: dict[str, Any] = {
            "lens_correction": self.learnt.values[LENS].round(4).tolist(),
            "mount_correction": self.mount_correction.round(4).tolist(),
            "turn_gain": round(1 + float(self.learnt.values[TURN]), 4),
        }
        if self.frame.time_offset:
            result["time_offset"] = self.frame.time_offset / NANOSECONDS
        return result
