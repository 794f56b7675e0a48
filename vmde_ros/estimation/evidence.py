"""What the parallax network is given: matching costs and hints, from a keyframe window."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.model.parallax import Evidence
from vmde_ros.model.planes import NEAREST, PLANES, inverse_depth_at, plane_at
from vmde_ros.model.single_image import to_tensor
from vmde_ros.odometry.window import KeyframeWindow

WANTED_PARALLAX = (0.02, 0.07)  # radians: a short baseline for near things, a long one for far
MIN_PARALLAX = 0.003
MIN_OVERLAP = 0.3
_MIN_LANDMARKS = 4
_OUT_OF_VIEW = 8.0  # lifts the pictures above the zero padding, so that outside costs the most


@dataclass(frozen=True)
class Sweep:
    """Which earlier views the newest one is matched against."""

    views: list[int]  # short baseline, long baseline
    unit: float  # the inverse depth, per metre, that the planes call 1
    offset_doubt: float  # of an error that all inverse depths share, in that unit


def plan_sweep(window: KeyframeWindow) -> Sweep | None:
    """None if no earlier view sees the same scene from another place."""
    if len(window.frames) < 2:
        return None
    inverse_depth = window.landmarks(-1).inverse_depth
    parallax, overlap = window.parallax(-1)
    usable = (parallax > MIN_PARALLAX) & (overlap > MIN_OVERLAP)
    if len(inverse_depth) < _MIN_LANDMARKS or not usable.any():
        return None
    median, near = np.percentile(inverse_depth, (50, 95))
    views: list[int] = []
    for wanted in WANTED_PARALLAX:
        unfit = np.abs(np.log((parallax + 1e-6) / wanted)) + 4 * np.maximum(0.85 - overlap, 0)
        unfit -= 0.03 * np.arange(len(unfit))  # the newer, the less has changed
        unfit[views] += 2
        views.append(int(np.argmin(np.where(usable, unfit, np.inf))))
    unit = max(median, 1.5 * near / NEAREST, 1e-3)
    views.sort(key=lambda view: parallax[view])
    return Sweep(views, float(unit), window.inverse_depth_doubt(views[-1]) / float(unit))


def gather_evidence(window: KeyframeWindow, sweep: Sweep, device: torch.device) -> Evidence:
    frame = window.frames[-1]
    half = frame.camera.resized(frame.camera.width // 2, frame.camera.height // 2)
    quarter = half.resized(half.width // 2, half.height // 2)
    poses = np.stack([window.relative_pose(view, -1) for view in sweep.views])
    poses[:, :3, 3] *= sweep.unit
    sources_from_view = torch.from_numpy(poses).float().to(device)
    images = np.stack([frame.image, *(window.frames[view].image for view in sweep.views)])
    patterns = torch.from_numpy(np.stack([local_pattern(image) for image in images])).to(device)
    costs = matching_costs(patterns[:, None], sources_from_view, half)
    corners = torch.from_numpy(_corner_hints(window, sweep.unit, quarter)).to(device)
    hints = torch.cat([_motion_hints(sources_from_view, quarter), corners])
    picture = cv2.resize(frame.image, half.size, interpolation=cv2.INTER_AREA)
    return Evidence(to_tensor(picture[None], device), costs, hints[None])


def local_pattern(image: np.ndarray) -> np.ndarray:
    """(H, W) float32: brightness against its surroundings, in units of their contrast."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = cv2.GaussianBlur(grey, (3, 3), 0.7) - cv2.blur(grey, (11, 11))
    return detail / (cv2.blur(np.abs(detail), (11, 11)) + 2)


def matching_costs(patterns: Tensor, sources_from_view: Tensor, half: Pinhole) -> Tensor:
    """(1, S * PLANES, H / 4, W / 4) from the view's pattern and its S sources', (1 + S, 1, H, W).

    Differences are taken at every second pixel. 1 means that the point is out of view.
    """
    sources = len(sources_from_view)
    device = patterns.device
    # With the camera folded into the pose, a plane's grid is (far + ρ shift) / z.
    to_grid = patterns.new_tensor(
        [
            [2 * half.fx / half.width, 0, (2 * half.cx + 1) / half.width - 1],
            [0, 2 * half.fy / half.height, (2 * half.cy + 1) / half.height - 1],
            [0, 0, 1],
        ]
    )
    projection = to_grid @ sources_from_view[:, :3]
    far = projection[..., :3] @ half.rays(device).flatten(1)
    shift = (
        projection[:, None, :, 3:]
        * inverse_depth_at(torch.arange(PLANES, device=device))[:, None, None]
    )
    grid = far[:, None, :2] + shift[:, :, :2]
    grid /= (far[:, None, 2:] + shift[:, :, 2:]).clamp_(min=1e-3)
    # Planar coordinates, handed over as a view: interleaving them costs more than sampling does.
    grid = grid.reshape(sources * PLANES, 2, half.height, half.width).permute(0, 2, 3, 1)
    lifted = patterns + _OUT_OF_VIEW
    stack = lifted[1:, None].expand(-1, PLANES, -1, -1, -1)
    view = functional.avg_pool2d(lifted[:1], 2)
    costs = []
    for pictures, grids in zip(stack, grid.split(PLANES), strict=True):
        difference = functional.grid_sample(pictures, grids, align_corners=False).sub_(view).abs_()
        rows = difference[:, 0, 0::2] + difference[:, 0, 1::2]
        costs.append(rows[..., 0::2] + rows[..., 1::2])
    return (
        torch.cat(costs)[None]
        .mul_(1 / 12)
        .clamp_(max=1)
        .contiguous(memory_format=torch.channels_last)
    )


def _motion_hints(sources_from_view: Tensor, camera: Pinhole) -> Tensor:
    """(8, h, w): each pixel's ray x and y, then for each source the direction x and y and
    the log length of the parallax that a point at the unit depth would show."""
    rays = camera.rays(sources_from_view.device)
    centres = torch.linalg.inv(sources_from_view)[:, :3, 3, None, None]
    flow = (rays[:2] * centres[:, 2:] - centres[:, :2]) * camera.fx
    length = torch.hypot(flow[:, :1], flow[:, 1:]) + 0.02
    return torch.cat([2 * rays[:2], torch.cat([flow / length, length.log()], dim=1).flatten(0, 1)])


def _corner_hints(window: KeyframeWindow, unit: float, quarter: Pinhole) -> np.ndarray:
    """(3, h, w): where corners were triangulated and how well, on which plane,
    and how badly corners fit a scene that stands still."""

    def cells(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        column, row = np.clip((pixels + 0.5) // 4, 0, np.array(quarter.size) - 1).astype(int).T
        return row, column

    hints = np.zeros((3, quarter.height, quarter.width), np.float32)
    landmarks = window.landmarks(-1)
    certainty = 4 / (1 + 10 * landmarks.stddev / unit)
    plane = plane_at(torch.from_numpy(landmarks.inverse_depth / unit)).numpy()
    hints[0][cells(landmarks.pixels)] = certainty
    hints[1][cells(landmarks.pixels)] = certainty * (plane - PLANES / 2) / 8
    pixels, misfit = window.misfits()
    hints[2][cells(pixels)] = 2 * np.log1p(np.minimum(misfit, 10))
    return hints


# The hints that change sign in a mirror.
MIRRORED_HINTS = [0, 2, 5]
