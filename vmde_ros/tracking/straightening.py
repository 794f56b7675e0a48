"""Pictures as a true pinhole would have taken them, given what is learnt about the lens."""

import functools
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.corrections import (
    CENTRE,
    FOCAL,
    RADIAL,
    READOUT,
    Corrections,
    bent,
    shutter_skew,
)
from vmde_ros.geometry.neighbourhood import filled_in
from vmde_ros.geometry.vignetting import evened

_LEAST_SHIFT = 1.0  # pixels; less is not worth the blur of resampling
_LEAST_READOUT = 0.008  # seconds
_COARSE = 4  # shifts are smooth, and are worked out for every so many pixels
_KEPT_RADIUS = 0.85  # of the corners'; this circle keeps its size


@dataclass
class View:
    """A frame in the window."""

    frame: Frame
    inverse_depth: float  # the scene's typical one, per metre
    _straightened: tuple[tuple[float, ...], np.ndarray] | None = field(default=None, repr=False)

    def skew(self, rays: np.ndarray) -> np.ndarray:
        frame = self.frame
        twist = frame.twist * np.repeat([self.inverse_depth, 1], 3)
        return shutter_skew(rays, frame.camera, frame.readout_direction, twist)

    def image(self, corrections: Corrections) -> np.ndarray:
        """Through the `true_camera`, and evenly lit."""
        resampled = resamples(corrections, self.frame.camera)
        key = corrections.falloff, *corrections.values[[RADIAL, READOUT]] * resampled
        if self._straightened is None or self._straightened[0] != key:
            image = evened(self._filled_in, corrections.falloff)
            if resampled:
                lookup, border = self._recorded_pixels(corrections), cv2.BORDER_REPLICATE
                image = cv2.remap(image, *lookup, cv2.INTER_CUBIC, borderMode=border)
            self._straightened = key, image
        return self._straightened[1]

    @cached_property
    def _filled_in(self) -> np.ndarray:
        """An edge that stays in place, such as a bonnet's, would pass for something far away."""
        image, ignored = self.frame.image, self.frame.ignored
        return image if ignored is None else filled_in(image, ignored)

    def corrected(self, corrections: Corrections) -> Frame:
        frame, ignored = self.frame, self.frame.ignored
        if resamples(corrections, frame.camera):
            seen = np.ones(frame.image.shape[:2], bool) if ignored is None else ~ignored
            lookup = self._recorded_pixels(corrections)
            ignored = cv2.remap(seen.view(np.uint8), *lookup, cv2.INTER_NEAREST) == 0
        return replace(
            frame,
            image=self.image(corrections),
            camera=true_camera(corrections, frame.camera),
            odom_from_camera=corrections.true_mount(frame.odom_from_camera),
            body_from_camera=corrections.true_mount(frame.body_from_camera),
            ignored=ignored,
        )

    def straightened_pixels(self, corrections: Corrections) -> tuple[np.ndarray, np.ndarray]:
        """Column and row in `image` of each recorded pixel, as `cv2.remap` takes them."""
        camera = self.frame.camera
        rays = _coarse_rays(camera)
        moved = corrections.straightened(rays, self.skew(rays)) / _shrinkage(corrections, camera)
        return _lookup(moved - rays, camera)

    def _recorded_pixels(self, corrections: Corrections) -> tuple[np.ndarray, np.ndarray]:
        camera = self.frame.camera
        rays = _coarse_rays(camera)
        moved = bent(rays * _shrinkage(corrections, camera), corrections.values[RADIAL])
        return _lookup(moved + corrections.values[READOUT] * self.skew(moved) - rays, camera)


def resamples(corrections: Corrections, camera: Pinhole) -> bool:
    # A mere change of size takes up about two thirds of a corner's shift.
    shift = abs(corrections.values[RADIAL]) * _corner_radius(camera) ** 3 * camera.fx / 3
    return bool(shift > _LEAST_SHIFT or abs(corrections.values[READOUT]) > _LEAST_READOUT)


def true_camera(corrections: Corrections, stated: Pinhole) -> Pinhole:
    focal = np.array([stated.fx, stated.fy])
    if resamples(corrections, stated):
        focal /= _shrinkage(corrections, stated)
    else:
        focal /= 1 + corrections.values[RADIAL] * _corner_radius(stated) ** 2 / 2
    centre = (stated.cx, stated.cy) + focal * corrections.values[CENTRE]
    focal *= np.exp(corrections.values[FOCAL])
    return Pinhole(*stated.size, *focal.tolist(), *centre.tolist())


def _corner_radius(camera: Pinhole) -> float:
    return float(np.hypot(camera.width / camera.fx, camera.height / camera.fy) / 2)


def _shrinkage(corrections: Corrections, camera: Pinhole) -> float:
    return float(1 + corrections.values[RADIAL] * (_KEPT_RADIUS * _corner_radius(camera)) ** 2)


@functools.lru_cache(4)
def _coarse_rays(camera: Pinhole) -> np.ndarray:
    coarse = camera.resized(camera.width // _COARSE, camera.height // _COARSE)
    return coarse.rays()[:2].flatten(1).numpy()


def _lookup(shift: np.ndarray, camera: Pinhole) -> tuple[np.ndarray, np.ndarray]:
    """From the (2, N) shifts of the `_coarse_rays`."""
    pixels = (shift * [[camera.fx], [camera.fy]]).astype(np.float32)
    across, down = (
        cv2.resize(each.reshape(camera.height // _COARSE, -1), camera.size) for each in pixels
    )
    column, row = (np.arange(side, dtype=np.float32) for side in camera.size)
    return across + column, down + row[:, None]
