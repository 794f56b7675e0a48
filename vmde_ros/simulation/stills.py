"""Single pictures of seeded worlds, from many places, heights and lenses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, rigid
from vmde_ros.simulation.episode import Sensor, develop
from vmde_ros.simulation.interiors import Interior, build_interior
from vmde_ros.simulation.render import render
from vmde_ros.simulation.scenarios import any_interior
from vmde_ros.simulation.scene import Scene, Shape, Solid
from vmde_ros.simulation.scene_builder import SceneBuilder
from vmde_ros.simulation.streets import build_street, build_yard
from vmde_ros.simulation.thing import turned

# 4:3, 16:9, very wide and portrait, each of about the default working resolution.
SIZES = ((320, 240), (368, 208), (504, 152), (240, 320))
_SIZE_SHARES = {True: (0.3, 0.2, 0.46, 0.04), False: (0.62, 0.24, 0.05, 0.09)}  # by "is a street"
_SUPERSAMPLING = 1.25
_STREETS, _YARDS = 0.22, 0.04  # shares of the worlds
HAZARDOUS = 0.35  # rooms where most views are of a drop, a pane or a trap
_CHEAP_CAMERA = 0.12
_NARROW = Pinhole(2, 2, 30.0, 30.0, 0.5, 0.5)


@dataclass(frozen=True)
class Still:
    image: np.ndarray  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) metres; inf for the sky
    floor: np.ndarray  # (H, W) bool: drivable
    pane: np.ndarray  # (H, W) bool: a mirror or glass
    camera: Pinhole
    up: np.ndarray  # (3,) in the optical frame
    height: float  # of the camera above the floor
    on_wheels: bool  # otherwise held or flown


def stills(
    seed: int, count: int, photographs: bool = False, hazards: float = HAZARDOUS
) -> Iterator[Still]:
    """That many pictures of one world. `hazards` is the chance that it is a hazardous room."""
    random = np.random.default_rng([seed, 3])
    builder = SceneBuilder(random, np.array([[0, 0, 0, 0.5]]), 0.1, photographs)
    draw, interior = random.random(), any_interior(random)
    street, yard = draw < _STREETS, draw > 1 - _YARDS
    hazardous = _STREETS <= draw < _STREETS + hazards
    if street:
        scene = build_street(builder, builder.uniform(70, 130), builder.pick(1, 6, 6))
    else:
        scene = build_yard(builder) if yard else build_interior(builder, interior, hazardous)
    lived_in = not street and not yard and interior in (Interior.HOME, Interior.OFFICE)
    for _ in range(count):
        camera = _any_camera(builder, street)
        on_wheels = not builder.chance(0.3 if lived_in or yard else 0.06)
        at_hazard = hazardous and on_wheels and builder.hazards and builder.chance(0.85)
        for attempt in range(40):
            if street:
                pose = _on_the_road(builder, on_wheels)
            elif at_hazard and attempt < 25:
                pose, in_sight = _before_a_hazard(builder, scene)
                if not in_sight:
                    continue
            elif lived_in and not on_wheels and builder.chance(0.35):
                pose = _over_a_table(builder, scene)
            else:
                pose = _among_things(builder, on_wheels, interior is Interior.CORRIDOR, yard)
            if _has_a_view(builder, scene, pose, camera):
                # A robot may show in a mirror, but then again it may be too low or too dark.
                shows = hazardous and on_wheels and builder.chance(0.75)
                seen = _with_robot(builder, scene, pose) if shows else scene
                yield _photograph(builder, seen, pose, camera, on_wheels)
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


def _before_a_hazard(builder: SceneBuilder, scene: Scene) -> tuple[np.ndarray, bool]:
    """A pose that mostly has its foot or its edge in view, and whether nothing hides that."""
    normal, (x, y, yaw) = builder.random.normal, builder.pick(*builder.hazards)
    height, yaw = builder.log_uniform(0.15, 1.2), yaw + normal(0, 0.35)
    distance = height * builder.log_uniform(1.4, 9)
    x, y = x - distance * math.cos(yaw), y - distance * math.sin(yaw)
    pose = _pose(x, y, height, normal(0, 0.02), normal(0.14, 0.1), yaw + normal(0, 0.2))
    at_foot = _pose(x, y, height, 0, math.atan2(height, distance), yaw)
    return pose, bool(render(scene, 0, at_foot, _NARROW)[1].max() > 0.85 * distance)


def _with_robot(builder: SceneBuilder, scene: Scene, pose: np.ndarray) -> Scene:
    """A chassis and a mast or a body, behind the camera."""
    u, (x, y, height), parts = builder.uniform, pose[:3, 3], []
    turn = turned(math.atan2(pose[1, 2], pose[0, 2]))
    width, top = u(0.25, 0.7), height + builder.log_uniform(0.03, 0.9)
    for breadth, tall in ((width, u(0.3, 1) * height), (width * u(0.15, 1), top)):
        centre = (x, y, tall / 2 + 0.02) - turn[:, 0] * (breadth / 2 + 0.08)
        solid = builder.pick(Solid.BOX, Solid.CYLINDER, Solid.ROUNDED)
        parts.append(
            Shape(solid, centre, np.array([breadth, breadth, tall]), turn, builder.paint())
        )
    return replace(scene, shapes=scene.shapes + parts)


def _over_a_table(builder: SceneBuilder, scene: Scene) -> np.ndarray:
    """Looking down at some small thing, from within about an arm's length."""
    small = [each for each in scene.shapes if 0.6 < each.centre[2] < 1 and each.size.max() < 0.4]
    target, normal = builder.pick(*small or scene.shapes).centre, builder.random.normal
    yaw, pitch = builder.uniform(-math.pi, math.pi), builder.uniform(0.25, 1)
    x, y, z = target - builder.log_uniform(0.6, 2) * turned(yaw, pitch)[:, 0]
    return _pose(x, y, max(z, 0.5), normal(0, 0.1), pitch + normal(0, 0.12), yaw + normal(0, 0.2))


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
    builder: SceneBuilder, scene: Scene, pose: np.ndarray, camera: Pinhole, on_wheels: bool
) -> Still:
    random, sensor = builder.random, Sensor.at_random(builder.random)
    if builder.chance(_CHEAP_CAMERA):
        sensor = sensor.cheapened(random)
    fine = camera.resized(*(round(side * _SUPERSAMPLING) for side in camera.size))
    radiance, depth, index = render(scene, 0, pose, fine)
    radiance = cv2.resize(radiance, camera.size, interpolation=cv2.INTER_AREA)
    streak = random.normal(0, 1.5, 2) * builder.chance(0.3)
    image = develop(radiance * np.float32(sensor.gain(radiance)), streak, sensor, random)
    depth, index = (
        cv2.resize(each, camera.size, interpolation=cv2.INTER_NEAREST_EXACT)
        for each in (depth, index.astype(np.int32))
    )
    kinds = [(each.drivable, each.material.is_pane) for each in scene.shapes]
    floor, pane = np.array(kinds).T[:, np.asarray(index, int)] & np.isfinite(depth)
    up, height = pose[2, :3], float(pose[2, 3])
    # The wall of a hole belongs to the ground's shapes, but nobody drives on it.
    rise = np.tensordot(up.astype(np.float32), camera.rays().numpy(), 1) * depth.clip(max=1e3)
    return Still(
        image,
        depth,
        floor & (rise + height > -0.03 - 0.005 * depth),
        pane,
        camera,
        up,
        height,
        on_wheels,
    )
