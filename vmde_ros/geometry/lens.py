"""Real lenses, and how their pictures become a pinhole's."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole

# A pinhole stretches anything wider than this (120 degrees) past use.
MAX_HALF_VIEW_TANGENT = 1.73


@dataclass(frozen=True)
class Lens:
    """The camera as it recorded: intrinsics at the picture's size, and OpenCV's coefficients."""

    camera: Pinhole
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    rotation: tuple[float, ...] = ()  # from the optical frame to the picture's, as a vector

    @property
    def optical_from_picture(self) -> np.ndarray:
        return Rotation.from_rotvec(self.rotation or (0, 0, 0)).as_matrix().T

    def source_pixels(self, ideal: Pinhole) -> np.ndarray:
        """(H, W, 2): where each pixel of the ideal camera lies in the recorded picture."""
        build = cv2.fisheye.initUndistortRectifyMap if self.fisheye else cv2.initUndistortRectifyMap
        coefficients = np.array(self.distortion or (0.0,) * 4)
        turn = self.optical_from_picture
        maps = build(self.camera.matrix, coefficients, turn, ideal.matrix, ideal.size, cv2.CV_32FC1)
        return np.dstack(maps)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) recorded pixels to (N, 3) points at depth 1."""
        points = self.points(pixels, np.ones(len(pixels)))
        return points / points[:, 2:]

    def points(self, pixels: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """(N, 3) in the optical frame, from (N, 2) recorded pixels and a depth image's values."""
        return (self._picture_rays(pixels) * depth[:, None]) @ self.optical_from_picture.T

    def _picture_rays(self, pixels: np.ndarray) -> np.ndarray:
        if not (self.distortion and len(pixels)):
            return self.camera.unproject(pixels)
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        xy = undistort(pixels[:, None], self.camera.matrix, np.array(self.distortion))
        return np.column_stack([xy.reshape(-1, 2), np.ones(len(pixels))])


class Rectifier:
    """Undistorts and resizes, so that every output pixel was seen."""

    def __init__(self, lens: Lens, pixels: int) -> None:
        self.lens = lens
        self.camera = lens.camera.with_pixels(pixels)
        self.input_size = self.camera.size  # more pixels than these are averaged away
        self._maps = None
        if lens.distortion or lens.rotation:
            self.camera = _widest_inside(lens, pixels)
            # Bilinear remapping aliases when it shrinks, so it runs at twice the output's size.
            self.input_size = (2 * self.camera.width, 2 * self.camera.height)
            doubled = replace(lens, camera=lens.camera.resized(*self.input_size))
            source = doubled.source_pixels(self.camera.resized(*self.input_size))
            self._maps = cv2.convertMaps(source[..., 0], source[..., 1], cv2.CV_16SC2)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self._maps is not None:
            # Averaging is slow at odd ratios, and the last step does it for those below two.
            slight = image.shape[1] < 2 * self.input_size[0]
            image = (cv2.resize if slight else resize)(image, self.input_size)
            image = cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return resize(image, self.camera.size)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    shrinking = size[0] <= image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def _widest_inside(lens: Lens, pixels: int) -> Pinhole:
    """The pinhole that sees as much of the recorded picture as it can, and nothing outside it."""
    last = np.array(lens.camera.size) - 1.0
    along = np.linspace(0, 1, 33)
    limits = np.empty((2, 2))  # by side, then axis
    for side, sign in ((0, -1), (1, 1)):
        for axis in (0, 1):
            edge = np.roll(np.column_stack([np.full_like(along, side), along]), axis, axis=1) * last
            reach = sign * lens.rays(edge)[:, axis]
            # Far from its centre, a strong lens's formula can fold back or give no ray at all.
            limits[side, axis] = sign * reach[reach > 0].min(initial=MAX_HALF_VIEW_TANGENT)
    span = limits[1] - limits[0]
    size = lens.camera.with_pixels(pixels).size
    focal = size / span
    camera = Pinhole(*size, *focal.tolist(), *(-focal * limits[0] - 0.5).tolist())
    for _ in range(100):
        source = lens.source_pixels(camera)
        unfolded = (np.diff(source[..., 0], axis=1) > 0).all() and (
            np.diff(source[..., 1], axis=0) > 0
        ).all()
        if unfolded and lens.camera.contains(source, margin=-0.5).all():
            return camera
        camera = replace(camera, fx=camera.fx * 1.01, fy=camera.fy * 1.01)
    raise VmdeError("The distortion in CameraInfo describes no real lens. Calibrate again.")
