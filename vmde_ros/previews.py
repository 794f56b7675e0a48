"""Estimates as colour pictures, for people."""

import cv2
import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.pose import transform
from vmde_ros.mapping.obstacles import BLOCKED, FREE

MAX_SHOWN_ERROR = 0.3  # of σ / d and of the relative error
GRID_COLOURS = {"free": (205, 240, 205), "blocked": (230, 40, 30), "unknown": (165, 170, 178)}


def depth_range(depth: np.ndarray) -> tuple[float, float]:
    """Near and far ends for a colour scale, in metres."""
    known = depth[np.isfinite(depth)]
    near, far = np.percentile(known, (1, 95)) if known.size else (1.0, 10.0)
    return float(near), float(max(far, 1.5 * near))


def depth_picture(depth: np.ndarray, near: float, far: float) -> np.ndarray:
    """Red is near, blue is far, on a logarithmic scale; black is unknown."""
    return _coloured(np.log(far / depth) / np.log(far / near) * 0.85 + 0.07, cv2.COLORMAP_TURBO)


def error_picture(relative: np.ndarray) -> np.ndarray:
    """Purple is none, yellow is MAX_SHOWN_ERROR or more; black is unknown."""
    return _coloured(relative / MAX_SHOWN_ERROR, cv2.COLORMAP_VIRIDIS)


def mask_picture(estimate: DepthEstimate, wrong: np.ndarray | None = None) -> np.ndarray:
    """The dimmed picture, green where it is kept, and red where it is kept but `wrong`."""
    grey = cv2.cvtColor(estimate.frame.image, cv2.COLOR_RGB2GRAY)[..., None] // 2
    tint = np.where(estimate.mask[..., None], np.array([0, 125, 50], np.uint8), np.uint8(0))
    if wrong is not None:
        tint[estimate.mask & wrong] = (125, 0, 0)
    return grey + tint


def grid_picture(cells: np.ndarray) -> np.ndarray:
    picture = np.full((*cells.shape, 3), GRID_COLOURS["unknown"], np.uint8)
    picture[cells == FREE] = GRID_COLOURS["free"]
    picture[cells == BLOCKED] = GRID_COLOURS["blocked"]
    return picture


def obstacle_picture(estimate: DepthEstimate) -> np.ndarray:
    """The picture, green on the floor that is free, with the obstacle points in red."""
    frame, floor, obstacles = estimate.frame, estimate.floor, estimate.obstacles
    picture = frame.image.copy()
    if floor is None or obstacles is None:
        return picture
    rays, grid = frame.camera.rays().numpy().transpose(1, 2, 0), obstacles.grid
    depth = floor.height / np.maximum(-rays @ floor.up, 1e-3)
    cells = transform(frame.odom_from_camera, rays * depth[..., None])[..., :2] / grid.resolution
    x, y = (cells - grid.corner - 0.5).astype(np.float32).transpose(2, 0, 1)
    free = cv2.remap((grid.cells == FREE).view(np.uint8), x, y, cv2.INTER_NEAREST).view(bool)
    free &= ~(estimate.depth < 0.8 * depth)  # hidden by something nearer
    picture[free] = picture[free] // 2 + np.array([10, 115, 40], np.uint8)
    points = transform(np.linalg.inv(frame.body_from_camera), obstacles.points[:, :3])
    pixels = frame.camera.project(points)
    for column, row in np.rint(pixels[frame.camera.contains(pixels)]).astype(int).tolist():
        cv2.circle(picture, (column, row), 2, GRID_COLOURS["blocked"], -1, cv2.LINE_AA)
    return picture


def overview(estimate: DepthEstimate) -> np.ndarray:
    """Picture, depth, σ / d and mask, two by two."""
    depth = depth_picture(estimate.depth, *depth_range(estimate.depth))
    stddev = error_picture(estimate.stddev / estimate.depth)
    return np.vstack(
        [np.hstack([estimate.frame.image, depth]), np.hstack([stddev, mask_picture(estimate)])]
    )


def _coloured(values: np.ndarray, colour_map: int) -> np.ndarray:
    levels = (np.clip(np.nan_to_num(values), 0, 1) * 255).astype(np.uint8)
    colours = cv2.cvtColor(cv2.applyColorMap(levels, colour_map), cv2.COLOR_BGR2RGB)
    colours[np.isnan(values)] = 0
    return colours
