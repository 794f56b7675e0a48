"""Image messages to undistorted pictures at the working resolution."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.geometry.lens import Rectifier
from vmde_ros.geometry.stripes import Stripes
from vmde_ros.messages.camera_info import is_rectified, lens_for
from vmde_ros.messages.count_range import CountRange
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import decode_color, decompress
from vmde_ros.settings import Settings


def read_ignore_mask(settings: Settings) -> np.ndarray | None:
    """(H, W) uint8, 255 where the camera sees the robot itself."""
    if not settings.ignore_mask:
        return None
    try:
        pixels = np.atleast_3d(decompress(Path(settings.ignore_mask).expanduser().read_bytes()))
    except (OSError, VmdeError) as error:
        raise VmdeError(f"ignore_mask {settings.ignore_mask} cannot be read: {error}") from error
    # Transparent counts as black, as a layer painted over the picture is saved.
    light = (pixels > np.iinfo(pixels.dtype).max // 2) | ((pixels > 0) & (pixels.max() == 1))
    white = light[..., :3].any(axis=2) & light[..., 3:].all(axis=2)
    if white.all() or not white.any():
        raise VmdeError(
            "ignore_mask must be white where the robot is in view, and black elsewhere."
        )
    return white * np.uint8(255)


class PictureMaker:
    def __init__(
        self, settings: Settings, image_topic: str, ignore_mask: np.ndarray | None
    ) -> None:
        self._working_pixels = settings.working_pixels
        self._rectified = is_rectified(settings.image_geometry, image_topic)
        self._cropped = settings.image_cropped
        self._ignore_mask = ignore_mask
        self._counts, self._stripes = CountRange(), Stripes()
        self.rectifier: Rectifier | None = None
        self.ignored: np.ndarray | None = None  # (H, W) bool, for the pictures that are made

    def make(self, image: Message, info: Message) -> np.ndarray:
        pixels = decode_color(image, partial(self._prepare, info), self._counts)
        assert self.rectifier is not None
        return self.rectifier(self._stripes.removed(pixels))

    def _prepare(self, info: Message, width: int, height: int) -> tuple[int, int]:
        lens = lens_for(info, width, height, self._rectified, self._cropped)
        if self.rectifier is None or self.rectifier.lens != lens:
            rectifier = Rectifier(lens, self._working_pixels)
            self.ignored = rectified_mask(self._ignore_mask, rectifier)
            self.rectifier = rectifier
        return self.rectifier.input_size


def rectified_mask(ignore_mask: np.ndarray | None, rectifier: Rectifier) -> np.ndarray | None:
    """(H, W) bool, pixel for pixel with the rectifier's pictures."""
    if ignore_mask is None:
        return None
    (height, width), camera = ignore_mask.shape, rectifier.lens.camera
    if abs(width / height * camera.height / camera.width - 1) > 0.02:
        raise VmdeError(
            f"ignore_mask is {width}x{height}, another shape than the "
            f"{camera.width}x{camera.height} image."
        )
    return cv2.dilate(rectifier(ignore_mask), np.ones((3, 3), np.uint8)) > 0
