"""A lens darkens its picture toward the corners, so that a thing seems to change as it moves."""

import functools

import cv2
import numpy as np

_KEPT_BRIGHTNESS = 0.2  # at this squared radius
_UNIT_GAIN = 1024


def squared_radius(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Of (..., 2) pixels: 0 in the middle of the picture, and 1 in its corners."""
    middle = (np.array(size) - 1) / 2
    return ((pixels - middle) ** 2).sum(axis=-1) / (middle @ middle)


def evened(image: np.ndarray, falloff: float) -> np.ndarray:
    """`falloff` is the log brightness that the corners lack."""
    if not falloff:
        return image
    return cv2.multiply(
        image, _gains(*image.shape[1::-1], falloff), scale=1 / _UNIT_GAIN, dtype=cv2.CV_8U
    )


@functools.lru_cache(2)
def _gains(width: int, height: int, falloff: float) -> np.ndarray:
    radii = squared_radius(np.mgrid[:width, :height].T, (width, height))
    gains = np.rint(_UNIT_GAIN * np.exp(falloff * (radii - _KEPT_BRIGHTNESS)))
    return gains.astype(np.uint16)[..., None].repeat(3, axis=2)
