"""What the parallax network is given: gathered from the window, and made dense on the device."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.depth.cost_volume import local_pattern, matching_costs
from vmde_ros.depth.memory import Recalled
from vmde_ros.depth.priors import prior_maps
from vmde_ros.depth.view_selection import Sweep
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.warp import grid_projection, pixel_grid
from vmde_ros.networks.multi_view import Evidence
from vmde_ros.networks.planes import FARTHEST, PLANES, plane_at
from vmde_ros.tracking.tracker import MAX_VIEWS
from vmde_ros.tracking.window import Window

# The hints that change sign in a mirror.
MIRRORED_HINTS = [0, 2, 5, 8]


class MatchInputs(NamedTuple):
    """For a frame of H x W pixels and its S sources."""

    picture: Tensor  # (H / 2, W / 2, 3) uint8
    view: Tensor  # (H / 2, W / 2): its local pattern
    sources: Tensor  # (S, H, W): theirs
    projections: Tensor  # (S, 3, 4), with inverse depth in the sweep's unit
    motion: Tensor  # (1 + S, 2, 3): see `_motion_maps`
    corners: Tensor  # (3, H / 4, W / 4): see `_corner_hints`
    corner_log_depth: Tensor  # (H / 4, W / 4) of the surer corners, in the sweep's unit; else NaN


class PatternCache:
    """The local patterns of the pictures that were matched most recently."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by the picture's identity

    def __call__(self, image: np.ndarray) -> np.ndarray:
        entry = self._entries.pop(id(image), None) or (image, local_pattern(image))
        self._entries[id(image)] = entry
        if len(self._entries) > 2 * MAX_VIEWS:
            del self._entries[next(iter(self._entries))]
        return entry[1]


def match_inputs(window: Window, sweep: Sweep, pattern: PatternCache) -> MatchInputs:
    camera = window.camera
    quarter = camera.resized(camera.width // 4, camera.height // 4)
    poses = window.relative_pose(sweep.views, -1)
    poses[:, :3, 3] *= sweep.unit
    return MatchInputs(
        torch.from_numpy(halved(window.image(-1))),
        floats(halved(pattern(window.image(-1)))),
        floats(np.stack([pattern(window.image(view)) for view in sweep.views])),
        floats(grid_projection(poses, camera)),
        floats(_motion_maps(poses, quarter)),
        floats(_corner_hints(window, sweep, quarter)),
        floats(_surer_corners(sweep, quarter)),
    )


def halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def evidence_from(
    inputs: MatchInputs, memory: Recalled | None = None, single_image: Recalled | None = None
) -> Evidence:
    """The hints are each pixel's ray x and y; for each source the direction x and y and the log
    length of the parallax that a point at the unit depth would show; and those of the corners.
    """
    _, height, width = inputs.corners.shape
    grid = pixel_grid(width, height, inputs.view.device).flatten(1)
    maps = (inputs.motion.flatten(0, 1) @ grid).view(-1, 2, height, width)
    rays, flow = maps[0], maps[1:]
    length = torch.hypot(flow[:, :1], flow[:, 1:]) + 0.02
    parallax = torch.cat([flow / length, length.log()], dim=1).flatten(0, 1)
    return Evidence(
        inputs.picture[None].permute(0, 3, 1, 2) / 255,
        matching_costs(inputs.view, inputs.sources, inputs.projections).flatten(0, 1)[None],
        torch.cat([rays, parallax, inputs.corners])[None],
        prior_maps(inputs.corner_log_depth, memory, single_image),
    )


def _motion_maps(sources_from_view: np.ndarray, camera: Pinhole) -> np.ndarray:
    """From a pixel's grid coordinates to twice its ray, then to its parallax in each source."""
    rays = np.linalg.inv(camera.grid_matrix)
    centres = np.linalg.inv(sources_from_view)[:, :3, 3:]
    flow = (rays[:2] * centres[:, 2:] - centres[:, :2] * rays[2]) * camera.fx
    return np.concatenate([2 * rays[None, :2], flow])


def _corner_hints(window: Window, sweep: Sweep, quarter: Pinhole) -> np.ndarray:
    """Where corners were triangulated and how well, on which plane,
    and how badly corners fit a scene that stands still."""
    hints = np.zeros((3, quarter.height * quarter.width), np.float32)
    landmarks = sweep.landmarks
    certainty = 4 / (1 + 10 * landmarks.stddev / sweep.unit)
    plane = plane_at(torch.from_numpy(landmarks.inverse_depth / sweep.unit)).numpy()
    hints[:2, _cells(landmarks.pixels, quarter)] = certainty, certainty * (plane - PLANES / 2) / 8
    pixels, misfit = window.misfits()
    hints[2, _cells(pixels, quarter)] = 2 * np.log1p(np.minimum(misfit, 10))
    return hints.reshape(3, quarter.height, quarter.width)


def _surer_corners(sweep: Sweep, quarter: Pinhole) -> np.ndarray:
    landmarks, log_depth = sweep.landmarks, np.full(quarter.height * quarter.width, np.nan)
    inverse_depth = np.maximum(landmarks.inverse_depth, FARTHEST * sweep.unit)
    surer = np.argsort(landmarks.stddev / inverse_depth)[: len(inverse_depth) * 2 // 3]
    log_depth[_cells(landmarks.pixels[surer], quarter)] = np.log(sweep.unit / inverse_depth[surer])
    return log_depth.reshape(quarter.height, quarter.width)


def _cells(pixels: np.ndarray, quarter: Pinhole) -> np.ndarray:
    column, row = np.minimum((pixels + 0.5) / 4, np.array(quarter.size) - 1).astype(int).T
    return row * quarter.width + column
