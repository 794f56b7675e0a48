"""Which shape each pixel sees, and how far away."""

import itertools

import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation.scene import Material, Shape, Solid
from vmde_ros.simulation.textures import look_up

_NEAR = 0.02  # metres
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]).T


def cast(
    shapes: list[Shape], camera_from_unit: np.ndarray, camera: Pinhole
) -> tuple[np.ndarray, np.ndarray]:
    """Depth (inf for the sky) and shape index, (H, W) each.

    `camera_from_unit` (S, 4, 4) places each shape's unit solid, which spans -1 to 1.
    """
    depth = np.full((camera.height, camera.width), np.inf, np.float32)
    index = np.zeros(depth.shape, np.intp)
    x, y = ray_coordinates(camera)
    unit_from_camera = np.linalg.inv(camera_from_unit).astype(np.float32)[:, :3, :, None, None]
    bounds, nearest = _screen_bounds(camera_from_unit, camera)
    with np.errstate(all="ignore"):
        for number in np.argsort(nearest):
            left, top, right, bottom = bounds[number]
            window = np.s_[top:bottom, left:right]
            if left >= right or top >= bottom or depth[window].max() < nearest[number]:
                continue
            shape, matrix = shapes[number], unit_from_camera[number]
            direction = matrix[:, 0] * x[:, left:right] + (
                matrix[:, 1] * y[top:bottom] + matrix[:, 2]
            )
            distance, hit = _intersect(shape.solid, matrix[:, 3], direction)
            hit &= distance < depth[window]
            if shape.material.holes:
                metres = (matrix[:, 3] + distance * direction) * (shape.size / 2).astype(
                    np.float32
                )[:, None, None]
                hit &= _is_solid(shape.material, np.nan_to_num(metres, posinf=0, neginf=0))
            np.copyto(depth[window], distance, where=hit)
            np.copyto(index[window], number, where=hit)
    return depth, index


def ray_coordinates(camera: Pinhole) -> tuple[np.ndarray, np.ndarray]:
    """x / z as (1, W) and y / z as (H, 1)."""
    x = (np.arange(camera.width, dtype=np.float32) - camera.cx) / camera.fx
    y = (np.arange(camera.height, dtype=np.float32) - camera.cy) / camera.fy
    return x[None].astype(np.float32), y[:, None].astype(np.float32)


def _intersect(
    solid: Solid, origin: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each solid is round in its first axes and bounded by flat slabs in the rest."""
    round_axes = {Solid.BOX: 0, Solid.CYLINDER: 2, Solid.ELLIPSOID: 3}[solid]
    enters, leaves = [], []
    if round_axes:
        o, d = origin[:round_axes], direction[:round_axes]
        squared = (d * d).sum(axis=0)
        middle = -(o * d).sum(axis=0) / squared
        half = np.sqrt((1 - ((o + middle * d) ** 2).sum(axis=0)) / squared)
        enters, leaves = [middle - half], [middle + half]
    inverse = 1 / direction[round_axes:]
    middle, half = -origin[round_axes:] * inverse, np.abs(inverse)
    enter, leave = (
        np.maximum.reduce([*enters, *(middle - half)]),
        np.minimum.reduce([*leaves, *(middle + half)]),
    )
    return enter, (enter <= leave) & (enter > _NEAR)


def _is_solid(material: Material, metres: np.ndarray) -> np.ndarray:
    u, v = (metres[0] + 0.8 * metres[1]) / material.repeat, metres[2] / material.repeat
    return look_up(material.texture, u, v, np.full_like(u, 1 / 128))[..., 0] > 255 * material.holes


def _screen_bounds(camera_from_unit: np.ndarray, camera: Pinhole) -> tuple[np.ndarray, np.ndarray]:
    """(S, 4) left, top, right, bottom of each bounding box, and (S,) its least depth."""
    corners = (
        _CORNERS @ camera_from_unit[:, :3, :3].transpose(0, 2, 1) + camera_from_unit[:, None, :3, 3]
    )
    start, end = corners[:, _EDGES[0]], corners[:, _EDGES[1]]
    crosses = (start[..., 2] > _NEAR) != (end[..., 2] > _NEAR)
    share = (_NEAR - start[..., 2]) / np.where(crosses, end[..., 2] - start[..., 2], 1)
    pixels = camera.project(
        np.concatenate([corners, start + share[..., None] * (end - start)], axis=1)
    )
    counts = np.concatenate([corners[..., 2] > _NEAR, crosses], axis=1)[..., None]
    low = np.where(counts, pixels, np.inf).min(axis=1)
    high = np.where(counts, pixels, -np.inf).max(axis=1) + 2
    bounds = np.hstack([np.clip(low, 0, camera.size), np.clip(high, 0, camera.size)])
    return bounds.astype(int), corners[..., 2].min(axis=1)
