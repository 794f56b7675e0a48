"""Estimates of a world of boxes, with exact depth and whatever σ a test states."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.floor import Floor
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, rigid, transform
from vmde_ros.mapping.local_map import LocalMap
from vmde_ros.settings import Settings

CAMERA = Pinhole(256, 192, 180.0, 180.0, 127.5, 95.5)
AHEAD = 180  # the scans' ray


def box(x, y, z, slope=0.0):
    """Each of x, y and z is a pair of bounds. With a slope, z rises from the first x on."""
    return np.array([x, y, z], float), slope


FLOOR = box((-20, 20), (-20, 20), (-1, 0))
FAR_WALL = box((8, 9), (-20, 20), (-5, 20))


def mount(height=0.3, pitch=0.1, roll=0.0, yaw=0.0):
    turn = Rotation.from_euler("ZYX", [yaw, pitch, roll]).as_matrix()
    return rigid(turn @ LINK_FROM_OPTICAL, (0.1, 0, height))


def estimate_of(boxes, x=0.0, yaw=0.0, seconds=0.0, stddev=0.02, body_from_camera=None):
    body_from_camera = mount() if body_from_camera is None else body_from_camera
    pose = rigid(Rotation.from_euler("z", yaw).as_matrix(), (x, 0, 0)) @ body_from_camera
    rays = CAMERA.rays().numpy().transpose(1, 2, 0) @ pose[:3, :3].T + 1e-12
    depth = np.full(rays.shape[:2], 50.0)
    for bounds, slope in boxes:
        shear = np.array([[1, 0, -slope], [0, 1, 0], [0, 0, 1]])
        origin = pose[:3, 3] @ shear + (0, 0, slope * bounds[0, 0])
        first, second = ((bounds[:, side] - origin) / (rays @ shear) for side in (0, 1))
        enter, leave = np.minimum(first, second).max(-1), np.maximum(first, second).min(-1)
        depth = np.where((enter > 0) & (enter < leave), np.minimum(depth, enter), depth)
    depth = depth.astype(np.float32)
    image = np.full((*depth.shape, 3), (200, 100, 50), np.uint8)
    stamp = round(seconds * 1e9)
    frame = Frame(stamp, "camera", image, CAMERA, pose, body_from_camera=body_from_camera)
    floor = Floor(body_from_camera[2, :3], body_from_camera[2, 3], 0.002, 0.002)
    return DepthEstimate(
        frame, depth, stddev * depth, np.ones_like(depth), depth < 5, (), floor=floor
    )


def points_of(estimate):
    """(H, W, 3) in the optical frame."""
    return CAMERA.rays().numpy().transpose(1, 2, 0) * estimate.depth[..., None]


def heights_of(estimate):
    return transform(estimate.odom_from_camera, points_of(estimate))[..., 2]


def mapped(*estimates, **settings):
    """The estimates with their obstacles, a tenth of a second apart."""
    local_map, results = LocalMap(Settings(**settings)), []
    for number, estimate in enumerate(estimates):
        estimate = replace(estimate, frame=replace(estimate.frame, stamp=number * 10**8))
        results.append(replace(estimate, obstacles=local_map.update(estimate)))
    return results
