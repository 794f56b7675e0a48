"""An estimate resampled so that each column is one bearing and each row one elevation."""

from dataclasses import dataclass

import cv2
import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.floor import SURE_FLOOR_PROBABILITY

# At least so many pixels each way, and at most so many samples: the rules count in samples.
_PIXELS_PER_SAMPLE, _MOST_SAMPLES = 2, 20_000
_STEEPEST = np.radians(80)
NO_DEPTH_STDDEV = 5.0


@dataclass(frozen=True)
class LevelView:
    """Maps of shape (elevations, bearings), the lowest ray first.

    Bearings and ranges are taken about the spot of floor under the camera. A pixel's bearing then
    does not depend on its depth, and a camera may be mounted at any angle.
    """

    bearings: np.ndarray  # radians, anticlockwise from the body's x
    elevations: np.ndarray
    step: float  # between two bearings, and between two elevations
    in_view: np.ndarray  # bool
    range: np.ndarray  # metres along the floor
    stddev: np.ndarray  # of log range, each pixel's own; very wide where there is no depth
    changed: np.ndarray  # bool
    intruding: np.ndarray  # bool: changed while the robot stood
    floor_probability: np.ndarray  # NaN where there is none

    @classmethod
    def of(
        cls, estimate: DepthEstimate, up: np.ndarray, scale: float, intruding: np.ndarray | None
    ) -> "LevelView":
        """`up` is in the optical frame. Ranges are multiplied by `scale`."""
        camera = estimate.frame.camera
        axes = level_from_camera(estimate.body_from_camera, up)
        stride = max(_PIXELS_PER_SAMPLE, (estimate.depth.size / _MOST_SAMPLES) ** 0.5)
        step = stride / max(camera.fx, camera.fy)
        bearings, elevations = _angles_in_view(camera, axes, step)
        level = np.stack([np.cos(bearings), np.sin(bearings)])
        to_pixels = (camera.matrix @ axes.T).astype(np.float32)
        upward = to_pixels[:, 2, None] * np.tan(elevations)
        x, y, depth_per_range = (to_pixels[:, :2] @ level)[:, None] + upward[..., None]
        depth_per_range = np.maximum(depth_per_range, 1e-6)
        x, y = (np.clip(each / depth_per_range, -2, 30_000) for each in (x, y))
        pixels = cv2.convertMaps(x, y, cv2.CV_16SC2, nninterpolation=True)[0]

        def sampled(values: np.ndarray) -> np.ndarray:
            return cv2.remap(values, pixels, None, cv2.INTER_NEAREST)

        ignored = estimate.frame.ignored
        usable = np.ones(estimate.depth.shape, bool) if ignored is None else ~ignored
        in_view = sampled(usable.view(np.uint8)).view(bool)
        ranges = sampled(estimate.depth) * scale / depth_per_range
        stddev = sampled(estimate.own_stddev)

        def where(pixels: np.ndarray | None) -> np.ndarray:
            if pixels is None:
                return np.zeros_like(in_view)
            return sampled(pixels.view(np.uint8)).view(bool) & in_view

        no_depth = ~(in_view & (ranges > 0) & (ranges < np.inf) & (stddev < NO_DEPTH_STDDEV))
        ranges[no_depth], stddev[no_depth] = 1.0, NO_DEPTH_STDDEV
        probability = estimate.floor_probability
        return cls(
            bearings,
            elevations,
            step,
            in_view,
            ranges,
            stddev,
            where(estimate.changed),
            where(intruding),
            np.full_like(ranges, np.nan) if probability is None else sampled(probability),
        )

    @property
    def slopes(self) -> np.ndarray:
        """(elevations, 1): how far each ray rises per metre of range."""
        return np.tan(self.elevations)[:, None]

    @property
    def looks_like_floor(self) -> np.ndarray:
        return self.floor_probability > SURE_FLOOR_PROBABILITY

    @property
    def is_parallax_alone(self) -> bool:
        return bool(np.isnan(self.floor_probability).all())

    def column_of(self, bearings: np.ndarray) -> np.ndarray:
        """The nearest column, or -1 outside the view."""
        turn = bearings - (self.bearings[0] - np.float32(self.step / 2))
        turn -= np.floor(turn / np.float32(2 * np.pi)) * np.float32(2 * np.pi)
        columns = (turn / np.float32(self.step)).astype(np.int32)
        return np.where(columns < len(self.bearings), columns, -1)

    def row_of(self, elevations: np.ndarray) -> np.ndarray:
        """The nearest row, or -1 outside the view."""
        rows = np.rint((elevations - self.elevations[0]) / self.step).astype(np.int32)
        return np.where((rows >= 0) & (rows < len(self.elevations)), rows, -1)


def level_from_camera(body_from_camera: np.ndarray, up: np.ndarray) -> np.ndarray:
    """(3, 3): the rotation into axes that lie along the floor and point the way the body does."""
    left = np.cross(up, body_from_camera[0, :3])
    left /= np.linalg.norm(left)
    return np.stack([np.cross(left, up), left, up])


def _angles_in_view(
    camera: Pinhole, axes: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.mgrid[0 : camera.width - 1 : 9j, 0 : camera.height - 1 : 9j].reshape(2, -1).T
    x, y, z = axes @ camera.unproject(pixels).T
    heading = np.arctan2(axes[1, 2], axes[0, 2])
    aside = (np.arctan2(y, x) - heading + np.pi) % (2 * np.pi) - np.pi
    elevation = np.clip(np.arctan2(z, np.hypot(x, y)), -_STEEPEST, _STEEPEST)
    bearings, elevations = (
        np.arange(each.min(), each.max() + step / 2, step, dtype=np.float32)
        for each in (heading + aside, elevation)
    )
    return bearings, elevations
