"""What the parallax network is given: gathered from the window, and made dense on the device."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.depth.cost_volume import local_pattern, matching_costs
from vmde_ros.depth.view_selection import Sweep
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.warp import grid_projection, pixel_grid
from vmde_ros.networks.multi_view import Evidence
from vmde_ros.networks.planes import PLANES, plane_at
from vmde_ros.tracking.window import KeyframeWindow

# The hints that change sign in a mirror.
MIRRORED_HINTS = [0, 2, 5]


class Clues(NamedTuple):
    """For a frame of H x W pixels and its S sources."""

    view: Tensor  # (H / 2, W / 2): its local pattern
    sources: Tensor  # (S, H, W): theirs
    projections: Tensor  # (S, 3, 4), with inverse depth in the sweep's unit
    motion: Tensor  # (1 + S, 2, 3): see `_motion_maps`
    corners: Tensor  # (3, H / 4, W / 4): see `_corner_hints`


class ClueCollector:
    """It keeps each keyframe's pattern for as long as the window keeps the keyframe."""

    def __init__(self) -> None:
        self._patterns: dict[int, tuple[Frame, np.ndarray]] = {}  # by the frame's identity

    def collect(self, window: KeyframeWindow, sweep: Sweep) -> Clues:
        known = self._patterns
        self._patterns = {id(each): known[id(each)] for each in window.frames if id(each) in known}
        camera = window.frames[-1].camera
        quarter = camera.resized(camera.width // 4, camera.height // 4)
        poses = window.relative_pose(sweep.views, -1)
        poses[:, :3, 3] *= sweep.unit
        return Clues(
            floats(halved(self._pattern(window.frames[-1]))),
            floats(np.stack([self._pattern(window.frames[view]) for view in sweep.views])),
            floats(grid_projection(poses, camera)),
            floats(_motion_maps(poses, quarter)),
            floats(_corner_hints(window, sweep, quarter)),
        )

    def _pattern(self, frame: Frame) -> np.ndarray:
        if id(frame) not in self._patterns:
            self._patterns[id(frame)] = frame, local_pattern(frame.image)
        return self._patterns[id(frame)][1]


def halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def evidence_from(picture: Tensor, clues: Clues) -> Evidence:
    """`picture` is (H / 2, W / 2, 3) uint8.

    The hints are each pixel's ray x and y; for each source the direction x and y and the log
    length of the parallax that a point at the unit depth would show; and those of the corners.
    """
    _, height, width = clues.corners.shape
    grid = pixel_grid(width, height, picture.device).flatten(1)
    maps = (clues.motion.flatten(0, 1) @ grid).view(-1, 2, height, width)
    rays, flow = maps[0], maps[1:]
    length = torch.hypot(flow[:, :1], flow[:, 1:]) + 0.02
    parallax = torch.cat([flow / length, length.log()], dim=1).flatten(0, 1)
    return Evidence(
        picture[None].permute(0, 3, 1, 2) / 255,
        matching_costs(clues.view, clues.sources, clues.projections).flatten(0, 1)[None],
        torch.cat([rays, parallax, clues.corners])[None],
    )


def _motion_maps(sources_from_view: np.ndarray, camera: Pinhole) -> np.ndarray:
    """From a pixel's grid coordinates to twice its ray, then to its parallax in each source."""
    rays = np.linalg.inv(camera.grid_matrix)
    centres = np.linalg.inv(sources_from_view)[:, :3, 3:]
    flow = (rays[:2] * centres[:, 2:] - centres[:, :2] * rays[2]) * camera.fx
    return np.concatenate([2 * rays[None, :2], flow])


def _corner_hints(window: KeyframeWindow, sweep: Sweep, quarter: Pinhole) -> np.ndarray:
    """Where corners were triangulated and how well, on which plane,
    and how badly corners fit a scene that stands still."""

    def cells(pixels: np.ndarray) -> np.ndarray:
        column, row = np.minimum((pixels + 0.5) / 4, np.array(quarter.size) - 1).astype(int).T
        return row * quarter.width + column

    hints = np.zeros((3, quarter.height * quarter.width), np.float32)
    landmarks = sweep.landmarks
    certainty = 4 / (1 + 10 * landmarks.stddev / sweep.unit)
    plane = plane_at(torch.from_numpy(landmarks.inverse_depth / sweep.unit)).numpy()
    hints[:2, cells(landmarks.pixels)] = certainty, certainty * (plane - PLANES / 2) / 8
    pixels, misfit = window.misfits()
    hints[2, cells(pixels)] = 2 * np.log1p(np.minimum(misfit, 10))
    return hints.reshape(3, quarter.height, quarter.width)
