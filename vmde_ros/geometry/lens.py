"""Real lenses, and how their pictures become a pinhole's."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from vmde_ros.geometry.camera import Pinhole

# A pinhole stretches anything wider than this (120 degrees) past use.
MAX_HALF_VIEW_TANGENT = 1.73


@dataclass(frozen=True)
class Lens:
    """The camera as it recorded: intrinsics at the picture's size, and OpenCV's coefficients."""

    camera: Pinhole
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def source_pixels(self, ideal: Pinhole) -> np.ndarray:
        """(H, W, 2): where each pixel of the ideal camera lies in the recorded picture."""
        build = cv2.fisheye.initUndistortRectifyMap if self.fisheye else cv2.initUndistortRectifyMap
        coefficients = np.array(self.distortion or (0.0,) * 4)
        maps = build(
            self.camera.matrix, coefficients, np.eye(3), ideal.matrix, ideal.size, cv2.CV_32FC1
        )
        return np.dstack(maps)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) recorded pixels to (N, 3) points at depth 1."""
        if not (self.distortion and len(pixels)):
            return self.camera.unproject(pixels)
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        xy = undistort(pixels[:, None], self.camera.matrix, np.array(self.distortion))
        return np.column_stack([xy.reshape(-1, 2), np.ones(len(pixels))])


class Rectifier:
    """Undistorts and resizes, zooming in just enough that every output pixel was seen."""

    def __init__(self, lens: Lens, pixels: int) -> None:
        self.lens = lens
        self.camera = lens.camera.with_pixels(pixels)
        self._maps = None
        if lens.distortion:
            self.camera = _zoomed_to_fit(lens, self.camera)
            # Bilinear remapping aliases when it shrinks, so it runs at twice the output's size.
            self._double = (2 * self.camera.width, 2 * self.camera.height)
            doubled = replace(lens, camera=lens.camera.resized(*self._double))
            source = doubled.source_pixels(self.camera.resized(*self._double))
            self._maps = cv2.convertMaps(source[..., 0], source[..., 1], cv2.CV_16SC2)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if self._maps is not None:
            image = resize(image, self._double)
            image = cv2.remap(image, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return resize(image, self.camera.size)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    shrinking = size[0] <= image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def _zoomed_to_fit(lens: Lens, camera: Pinhole) -> Pinhole:
    for _ in range(200):
        narrow = camera.width / 2 / camera.fx <= MAX_HALF_VIEW_TANGENT
        if narrow and lens.camera.contains(lens.source_pixels(camera), margin=-0.5).all():
            break
        camera = replace(camera, fx=camera.fx * 1.005, fy=camera.fy * 1.005)
    return camera
