"""Single pictures of seeded worlds, from many places, heights and lenses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, rigid
from vmde_ros.simulation.episode import Sensor, develop
from vmde_ros.simulation.interiors import Interior, build_interior
from vmde_ros.simulation.render import render
from vmde_ros.simulation.scenarios import any_interior
from vmde_ros.simulation.scene import Scene
from vmde_ros.simulation.scene_builder import SceneBuilder
from vmde_ros.simulation.streets import build_street, build_yard

# 4:3, 16:9, very wide and portrait, each of about the default working resolution.
SIZES = ((320, 240), (368, 208), (504, 152), (240, 320))
_SIZE_SHARES = {True: (0.3, 0.2, 0.46, 0.04), False: (0.62, 0.24, 0.05, 0.09)}  # by "is a street"
_SUPERSAMPLING = 1.25
_HAZARDOUS = 0.2  # share of the worlds: rooms where most views are of a drop or a pane


@dataclass(frozen=True)
class Still:
    image: np.ndarray  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) metres; inf for the sky
    floor: np.ndarray  # (H, W) bool: drivable
    camera: Pinhole
    up: np.ndarray  # (3,) in the optical frame
    height: float  # of the camera above the floor
    on_wheels: bool  # otherwise held or flown


def stills(seed: int, count: int, photographs: bool = False) -> Iterator[Still]:
    """That many pictures of one world."""
    random = np.random.default_rng([seed, 3])
    builder = SceneBuilder(random, np.array([[0, 0, 0, 0.5]]), 0.1, photographs)
    draw, interior = random.random(), any_interior(random)
    street, yard = draw < 0.22, draw > 0.96
    hazardous = 0.22 <= draw < 0.22 + _HAZARDOUS
    if street:
        scene = build_street(builder, builder.uniform(70, 130), builder.pick(1, 6, 6))
    else:
        scene = build_yard(builder) if yard else build_interior(builder, interior, hazardous)
    drivable = np.array([shape.drivable for shape in scene.shapes])
    lived_in = not street and not yard and interior in (Interior.HOME, Interior.OFFICE)
    for _ in range(count):
        camera = _any_camera(builder, street)
        on_wheels = not builder.chance(0.3 if lived_in or yard else 0.06)
        for _ in range(30):
            if street:
                pose = _on_the_road(builder, on_wheels)
            elif hazardous and on_wheels and builder.hazards and builder.chance(0.8):
                pose = _before_a_hazard(builder)
            else:
                pose = _among_things(builder, on_wheels, interior is Interior.CORRIDOR, yard)
            if _has_a_view(builder, scene, pose, camera):
                yield _photograph(builder, scene, drivable, pose, camera, on_wheels)
                break


def _any_camera(builder: SceneBuilder, street: bool) -> Pinhole:
    random = builder.random
    width, height = SIZES[random.choice(len(SIZES), p=_SIZE_SHARES[street])]
    # Of the longer side: mostly from 55 to 90 degrees, and sometimes from 40 to 115.
    view = builder.uniform(55, 90) if builder.chance(0.75) else builder.uniform(40, 115)
    focal = max(width, height) / 2 / math.tan(math.radians(view) / 2)
    cx, cy = np.array([width, height]) * random.normal(0.5, 0.02, 2)
    return Pinhole(width, height, focal, focal * random.normal(1, 0.01), cx, cy)


def _pose(x: float, y: float, z: float, roll: float, pitch: float, yaw: float) -> np.ndarray:
    rotation = Rotation.from_euler("xyz", [roll, pitch, yaw]).as_matrix() @ LINK_FROM_OPTICAL
    return rigid(rotation, (x, y, z))


def _on_the_road(builder: SceneBuilder, on_wheels: bool) -> np.ndarray:
    normal, u, (x, y) = builder.random.normal, builder.uniform, builder.anywhere(0)
    yaw = builder.pick(normal(0, 0.05), normal(0, 0.1), normal(0, 0.35), u(-1.7, 1.7))
    if not on_wheels:
        return _pose(x, y, builder.log_uniform(1.4, 15), normal(0, 0.1), u(0, 0.9), yaw)
    height = u(1.1, 2.2) if builder.chance(0.7) else builder.log_uniform(0.25, 1.1)
    y = builder.pick(y, normal(0, 0.4))
    return _pose(x, y, height, normal(0, 0.015), normal(0.02, 0.05), yaw)


def _before_a_hazard(builder: SceneBuilder) -> np.ndarray:
    """With its foot or its edge in view, mostly."""
    normal, (x, y, yaw) = builder.random.normal, builder.pick(*builder.hazards)
    height, yaw = builder.log_uniform(0.15, 1.2), yaw + normal(0, 0.35)
    distance = height * builder.log_uniform(1.6, 8)
    x, y = x - distance * math.cos(yaw), y - distance * math.sin(yaw)
    return _pose(x, y, height, normal(0, 0.02), normal(0.14, 0.1), yaw + normal(0, 0.2))


def _among_things(
    builder: SceneBuilder, on_wheels: bool, corridor: bool, outdoors: bool
) -> np.ndarray:
    """Half of the views are of some thing, from close by."""
    normal, u, (x, y) = builder.random.normal, builder.uniform, builder.anywhere(0.25)
    yaw = u(-math.pi, math.pi)
    if builder.chance(0.6 if corridor else 0.2):
        yaw = builder.pick(0, math.pi) + normal(0, 0.2)
    elif len(builder.bounds) and builder.chance(0.45 if on_wheels else 0.85):
        low, high = builder.bounds[builder.random.integers(len(builder.bounds))]
        distance = builder.log_uniform(0.5, 4) + 0.4 * min((high - low)[:2])
        x, y = (low + high)[:2] / 2 - distance * np.array([math.cos(yaw), math.sin(yaw)])
        yaw += normal(0, 0.25)
    if on_wheels:
        height = builder.log_uniform(0.1, 2) if builder.chance(0.7) else u(0.2, 1.4)
        pitch = normal(0.06, 0.1) if builder.chance(0.8) else u(-0.2, 0.6)
        return _pose(x, y, height, normal(0, 0.02), pitch, yaw)
    height = builder.log_uniform(1.2, 12) if outdoors else u(0.95, 1.8)
    return _pose(x, y, height, normal(0, 0.1), normal(0.42, 0.27), yaw)


def _has_a_view(builder: SceneBuilder, scene: Scene, pose: np.ndarray, camera: Pinhole) -> bool:
    """Whether the camera is in the region, over free floor, and not pressed against something."""
    position, (low, high) = pose[:3, 3], builder.region
    if ((position[:2] < low + 0.1) | (position[:2] > high - 0.1)).any():
        return False
    if ((position > builder.bounds[:, 0]) & (position < builder.bounds[:, 1])).all(axis=1).any():
        return False
    depth = render(scene, 0, pose, camera.resized(12, 10))[1]
    # A bare wall that fills the picture is worth seeing, but not often.
    dull = np.quantile(depth.clip(max=100), 0.9) < 1.5 and builder.chance(0.6)
    return bool(np.quantile(depth.clip(max=100), 0.3) > 0.2 and not dull)


def _photograph(
    builder: SceneBuilder,
    scene: Scene,
    drivable: np.ndarray,
    pose: np.ndarray,
    camera: Pinhole,
    on_wheels: bool,
) -> Still:
    random, sensor = builder.random, Sensor.at_random(builder.random)
    fine = camera.resized(*(round(side * _SUPERSAMPLING) for side in camera.size))
    radiance, depth, index = render(scene, 0, pose, fine)
    radiance = cv2.resize(radiance, camera.size, interpolation=cv2.INTER_AREA)
    streak = random.normal(0, 1.5, 2) * builder.chance(0.3)
    image = develop(radiance * np.float32(sensor.gain(radiance)), streak, sensor, random)
    floor = (drivable[index] & np.isfinite(depth)).astype(np.uint8)
    depth, floor = (
        cv2.resize(each, camera.size, interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (depth, floor)
    )
    up, height = pose[2, :3], float(pose[2, 3])
    # The wall of a hole belongs to the ground's shapes, but nobody drives on it.
    rise = np.tensordot(up.astype(np.float32), camera.rays().numpy(), 1) * depth.clip(max=1e3)
    return Still(
        image,
        depth,
        (floor > 0) & (rise + height > -0.03 - 0.005 * depth),
        camera,
        up,
        height,
        on_wheels,
    )
