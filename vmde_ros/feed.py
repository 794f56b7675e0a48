"""A program's own pictures and poses, checked and made into frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import cv2
import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens, Rectifier
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, from_vector, rigid
from vmde_ros.geometry.stripes import Stripes
from vmde_ros.messages.picture_maker import read_ignore_mask, rectified_mask
from vmde_ros.settings import Settings

MAX_SIDE = 16384  # pixels
_LATEST_SECOND = 2**32  # of a ROS stamp; anything more is another unit


@dataclass(frozen=True)
class Camera:
    """A calibration as OpenCV and ROS give it, for pictures of `width` x `height` pixels.

    `distortion` is (k1, k2, p1, p2[, k3[, k4, k5, k6]]), or (k1, k2, k3, k4) for a `fisheye`.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: Sequence[float] = ()
    fisheye: bool = False

    def __post_init__(self) -> None:
        sides = self.width, self.height
        if not all(isinstance(side, Integral) and 16 <= side <= MAX_SIDE for side in sides):
            raise VmdeError(f"width and height must be whole numbers from 16 to {MAX_SIDE}.")
        numbers = (self.fx, self.fy, self.cx, self.cy, *np.ravel(self.distortion))
        if not all(isinstance(each, Real) and math.isfinite(each) for each in numbers):
            raise VmdeError("fx, fy, cx, cy and the distortion must be finite numbers.")
        if min(self.fx, self.fy) < max(sides) / 20:
            raise VmdeError("fx and fy must be focal lengths in pixels.")
        if not (0 < self.cx < self.width and 0 < self.cy < self.height):
            raise VmdeError("cx and cy must lie in the picture. Are they for another resolution?")
        counts = (0, 4) if self.fisheye else (0, 4, 5, 8)
        if len(numbers) - 4 not in counts:
            raise VmdeError(f"distortion has {len(numbers) - 4} numbers, not one of {counts}.")
        object.__setattr__(self, "distortion", tuple(map(float, numbers[4:])))

    @property
    def lens(self) -> Lens:
        intrinsics = map(float, (self.fx, self.fy, self.cx, self.cy))
        # A fisheye with no coefficients still is no pinhole.
        distorts = self.fisheye or any(self.distortion)
        distortion = tuple(self.distortion or (0.0,) * 4) if distorts else ()
        return Lens(
            Pinhole(int(self.width), int(self.height), *intrinsics), distortion, self.fisheye
        )


class Feed:
    def __init__(self, camera: Camera, settings: Settings) -> None:
        if not isinstance(camera, Camera):
            raise VmdeError(f"The camera must be a vmde_ros.Camera, not {type(camera).__name__}.")
        self._rectifier = Rectifier(camera.lens, settings.working_pixels)
        self._ignored = rectified_mask(read_ignore_mask(settings), self._rectifier)
        self._mount = from_vector(settings.camera_mount) if settings.camera_mount else None
        self._stripes = Stripes()
        self._last_stamp: int | None = None

    def frame(self, image: np.ndarray, seconds: float, odom_from_camera: np.ndarray) -> Frame:
        """It shares no memory with the arguments, which the caller may reuse."""
        picture = _checked_picture(image, self._rectifier.lens.camera)
        picture = self._rectifier(self._stripes.removed(picture))
        pose = _checked_pose(odom_from_camera)
        if not (isinstance(seconds, Real) and abs(seconds) < _LATEST_SECOND):
            raise VmdeError(f"The time is {seconds!r}, but must be a number of seconds.")
        stamp = round(float(seconds) * NANOSECONDS)
        if stamp == self._last_stamp:
            raise VmdeError(f"Two pictures in a row have the time {seconds}.")
        self._last_stamp = stamp
        if self._mount is None:
            self._mount = _level_mount(pose)
        camera = self._rectifier.camera
        return Frame(
            stamp, "camera", picture, camera, pose, self._ignored, body_from_camera=self._mount
        )


def _checked_picture(image: np.ndarray, camera: Pinhole) -> np.ndarray:
    image = np.asarray(image)
    shape = camera.height, camera.width
    if image.dtype != np.uint8 or image.shape not in (shape, (*shape, 3)):
        raise VmdeError(
            f"The picture is {image.dtype} of shape {image.shape}, but this camera's must be "
            f"uint8 of shape {(*shape, 3)} for RGB, or {shape} for grey."
        )
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image.copy()


def _checked_pose(odom_from_camera: np.ndarray) -> np.ndarray:
    pose = np.array(odom_from_camera)
    if not (
        pose.shape == (4, 4)
        and pose.dtype.kind in "fiu"
        and np.isfinite(pose).all()
        and np.allclose(pose[3], (0, 0, 0, 1))
        and np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.01)
        and np.linalg.det(pose[:3, :3]) > 0
    ):
        raise VmdeError(
            "odom_from_camera must be a 4x4 matrix of a rotation and a translation, "
            "with (0, 0, 0, 1) as its last row."
        )
    return pose.astype(float)


def _level_mount(odom_from_camera: np.ndarray) -> np.ndarray:
    """For a body whose origin is the camera, and that is level now if the odometry's z is up."""
    up = odom_from_camera[2, :3]
    if -up[1] < 0.3:
        return rigid(LINK_FROM_OPTICAL, (0, 0, 0))
    left = np.cross(up, (0, 0, 1))
    left /= np.linalg.norm(left)
    return rigid(np.stack([np.cross(left, up), left, up]), (0, 0, 0))
