"""Seeded episodes of every kind: the multi-view network's training data."""

import numpy as np
from numpy.random import Generator

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation import furniture
from vmde_ros.simulation.clutter import floor_item
from vmde_ros.simulation.episode import Episode, Sensor
from vmde_ros.simulation.interiors import Interior, build_interior
from vmde_ros.simulation.paths import (
    OdometryFaults,
    camera_mount,
    carry,
    drive,
    manoeuvres,
    measure_odometry,
    poses_from,
    sway,
)
from vmde_ros.simulation.scene import Scene
from vmde_ros.simulation.scene_builder import SceneBuilder, log_uniform
from vmde_ros.simulation.streets import build_street, build_yard

KINDS = {
    "indoor robot": 0.42,
    "street": 0.24,
    "hand-held": 0.24,
    "outdoor robot": 0.07,
    "drone": 0.03,
}
INTERIORS = {
    Interior.HOME: 0.32,
    Interior.OFFICE: 0.22,
    Interior.CORRIDOR: 0.19,
    Interior.SHOP: 0.07,
    Interior.WAREHOUSE: 0.2,
}
_ASKEW = 0.3  # share of the wheeled ones, whose camera is not quite as stated, and rocks
Staging = tuple[np.ndarray, np.ndarray, Scene]  # body_from_camera, world_from_body, scene


def random_episode(seed: int, frames: int, kind: str | None = None) -> Episode:
    """Of one of KINDS, or of any. Robots stop, turn on the spot and reverse every few seconds."""
    random = np.random.default_rng(seed)
    drawn = str(random.choice(list(KINDS), p=list(KINDS.values())))
    kind = kind or drawn
    times = np.arange(frames) / random.uniform(5, 10)
    on_wheels = kind not in ("hand-held", "drone")
    if kind == "street":
        mount, path, scene = _street(random, times)
    elif on_wheels:
        mount, path, scene = _robot(random, times, outdoors=kind == "outdoor robot")
    else:
        mount, path, scene = (_drone if kind == "drone" else _hand_held)(random, times)
    faults = OdometryFaults(
        step_error=log_uniform(random, 0.01, 0.08 if on_wheels else 0.25),
        turn_error=log_uniform(random, 0.005, 0.08),
        rotation_jitter=log_uniform(random, 0.0002, 0.003),
        planar=on_wheels and random.random() < (0.5 if kind == "street" else 0.8),
    )
    width, height = (384, 128) if kind == "street" and random.random() < 0.7 else (256, 192)
    focal = log_uniform(random, 140, 330)
    cx, cy = np.array([width, height]) / 2 + random.normal(0, 5, 2)
    camera = Pinhole(width, height, focal, focal, float(cx), float(cy))
    odometry = measure_odometry(random, times, path, faults)
    if on_wheels and random.random() < _ASKEW:
        # The pictures are taken from the turned pose, and the odometry knows nothing of it.
        angles = random.normal(0, 0.012, 3) + sway(random, times, 0.7, 3) * random.uniform(0, 0.015)
        path = path @ mount @ poses_from(np.zeros_like(angles), angles) @ np.linalg.inv(mount)
    return Episode(scene, camera, Sensor.at_random(random), times, mount, path, odometry, on_wheels)


def builder_along(
    random: Generator, times: np.ndarray, world_from_camera: np.ndarray, clearance: float
) -> SceneBuilder:
    return SceneBuilder(random, np.column_stack([times, world_from_camera[:, :3, 3]]), clearance)


def any_interior(random: Generator) -> Interior:
    return list(INTERIORS)[random.choice(len(INTERIORS), p=list(INTERIORS.values()))]


def _street(random: Generator, times: np.ndarray) -> Staging:
    creeping = random.random() < 0.25
    speed = random.uniform(0.5, 2.5) if creeping else log_uniform(random, 2.5, 14)
    turn_rate = random.normal(0, 0.15) * (random.random() < 0.35 and not creeping)
    heading = np.clip(turn_rate * (times - random.uniform(0, 1.5) * times[-1]), -0.6, 0.6)
    speeds = speed * (1 + 0.1 * sway(random, times, 0.1, 1)[:, 0])
    if creeping:
        speeds *= np.maximum(1 - times / (random.uniform(0.6, 2) * times[-1] + 1e-6), 0)
    path = drive(random, times, speeds, heading, shake=log_uniform(random, 0.0005, 0.005))
    mount = camera_mount(1.0, random.uniform(1.0, 2.1), *random.normal(0, 0.04, 2))
    builder = builder_along(random, times, path @ mount, clearance=0.9)
    return mount, path, build_street(builder, path[-1, 0, 3] + random.uniform(50, 100), speed)


def _hand_held(random: Generator, times: np.ndarray) -> Staging:
    pitch, at_desk = random.uniform(0, 0.7), random.random() < 0.7
    path = carry(random, times, log_uniform(random, 0.1, 0.7), log_uniform(random, 0.05, 0.6))
    path[:, :3, 3] += (0, 0, random.uniform(1.1, 1.7)) - path[len(times) // 2, :3, 3]
    mount = camera_mount(0.0, 0.0, pitch, random.normal(0, 0.4))
    builder = builder_along(random, times, path @ mount, clearance=0.3)
    if at_desk:
        table = builder.pick(furniture.desk, furniture.desk, furniture.dining_set)(builder)
        builder.place(table, random.uniform(0.8, 1.8), random.normal(0, 0.3), np.pi)
    return mount, path, build_interior(builder, builder.pick(Interior.HOME, Interior.OFFICE))


def _drone(random: Generator, times: np.ndarray) -> Staging:
    path = carry(random, times, 0.5, log_uniform(random, 0.05, 0.4))
    path[:, :3, 3] += np.outer(times, random.normal((2, 0, 0), (1.5, 1, 0.1)))
    path[:, 2, 3] += log_uniform(random, 1.5, 12) - path[:, 2, 3].min()
    mount = camera_mount(0.0, 0.0, random.uniform(0, 1.2))
    return mount, path, build_yard(builder_along(random, times, path @ mount, clearance=0.8))


def _robot(random: Generator, times: np.ndarray, outdoors: bool) -> Staging:
    speeds, heading = manoeuvres(random, times, log_uniform(random, 0.2, 1.3))
    heading += random.normal(0, 0.15) if random.random() < 0.5 else random.uniform(-np.pi, np.pi)
    shake = log_uniform(random, 0.0005, 0.015 if outdoors else 0.004)
    path = drive(random, times, speeds, heading, shake)
    height, yaw = log_uniform(random, 0.1, 1.8), random.normal(0, 1) * (random.random() < 0.12)
    mount = camera_mount(random.uniform(0, 0.3), height, random.normal(0.08, 0.12), yaw)
    # The chassis needs room as well as the camera.
    swept = np.concatenate([path @ mount, path @ camera_mount(0, 0.2)])
    builder = builder_along(random, np.tile(times, 2), swept, clearance=0.25)
    ahead = path[-1] @ (random.uniform(0.7, 2.5), random.normal(0, 0.3), 0, 1)
    drop_at = None
    if abs(heading[-1]) < 0.5 and builder.chance(0.35):
        drop_at = (
            path[-1, 0, 3] + height * random.uniform(1.5, 5),
            ahead[1] - random.uniform(0.3, 1),
        )
    elif builder.chance(0.65):
        maker = builder.pick(floor_item, furniture.chair, furniture.table, furniture.bin_)
        builder.place(maker(builder), ahead[0], ahead[1], builder.any_yaw())
    if outdoors:
        return mount, path, build_yard(builder)
    return mount, path, build_interior(builder, any_interior(random), drop_at=drop_at)
