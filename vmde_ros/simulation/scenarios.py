"""Seeded episodes of every kind: the bundled model's training data."""

import numpy as np
from numpy.random import Generator

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation.episode import Episode, Sensor
from vmde_ros.simulation.paths import (
    OdometryFaults,
    camera_mount,
    carry,
    drive,
    measure_odometry,
    sway,
)
from vmde_ros.simulation.places import build_desk, build_field, build_room, build_street
from vmde_ros.simulation.scene import Scene
from vmde_ros.simulation.scene_builder import SceneBuilder, log_uniform

KINDS = {"street": 0.36, "hand-held": 0.4, "indoor robot": 0.16, "outdoor robot": 0.08}


def random_episode(seed: int, frames: int) -> Episode:
    random = np.random.default_rng(seed)
    kind = random.choice(list(KINDS), p=list(KINDS.values()))
    times = np.arange(frames) / random.uniform(5, 10)
    if kind == "street":
        mount, path, scene = _street(random, times)
    elif kind == "hand-held":
        mount, path, scene = _hand_held(random, times)
    else:
        mount, path, scene = _robot(random, times, outdoors=kind == "outdoor robot")
    faults = OdometryFaults(
        step_error=log_uniform(random, 0.01, 0.25 if kind == "hand-held" else 0.08),
        turn_error=log_uniform(random, 0.005, 0.08),
        rotation_jitter=log_uniform(random, 0.0002, 0.003),
        planar=kind != "hand-held" and random.random() < 0.5,
    )
    sensor = Sensor(
        noise=log_uniform(random, 0.4, 3),
        defocus=log_uniform(random, 0.25, 0.9),
        exposure_time=log_uniform(random, 0.002, 0.03),
        readout_time=random.uniform(0, 0.03) * (random.random() < 0.5),
        flicker=log_uniform(random, 0.003, 0.06),
        brightness=random.uniform(0.15, 0.6),
        gamma=random.uniform(0.5, 1.1),
        focal_error=random.normal(0, 0.008),
        monochrome=random.random() < 0.1,
    )
    width, height = (384, 128) if kind == "street" and random.random() < 0.7 else (256, 192)
    focal = log_uniform(random, 160, 330)
    cx, cy = np.array([width, height]) / 2 + random.normal(0, 5, 2)
    camera = Pinhole(width, height, focal, focal, float(cx), float(cy))
    odometry = measure_odometry(random, times, path, faults)
    return Episode(scene, camera, sensor, times, mount, path, odometry)


def builder_along(
    random: Generator, times: np.ndarray, world_from_camera: np.ndarray, clearance: float
) -> SceneBuilder:
    return SceneBuilder(random, np.column_stack([times, world_from_camera[:, :3, 3]]), clearance)


def _street(random: Generator, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, Scene]:
    speed = log_uniform(random, 2, 12)
    turn_rate = random.normal(0, 0.2) * (random.random() < 0.4)
    heading = turn_rate * (times - random.uniform(0, 1.5) * times[-1])
    speeds = speed * (1 + 0.1 * sway(random, times, 0.1, 1)[:, 0])
    path = drive(random, times, speeds, heading, shake=log_uniform(random, 0.0005, 0.005))
    mount = camera_mount(1.0, random.uniform(1.0, 2.1), *random.normal(0, 0.04, 2))
    builder = builder_along(random, times, path @ mount, clearance=0.9)
    build_street(builder, path[-1, 0, 3] + random.uniform(40, 90), speed)
    return mount, path, builder.finish(outdoors=True)


def _hand_held(random: Generator, times: np.ndarray) -> tuple[np.ndarray, np.ndarray, Scene]:
    pitch, at_desk = random.uniform(0, 0.7), random.random() < 0.7
    path = carry(random, times, log_uniform(random, 0.1, 0.7), log_uniform(random, 0.05, 0.6))
    path[:, :3, 3] += (0, 0, random.uniform(1.1, 1.7)) - path[len(times) // 2, :3, 3]
    mount = camera_mount(0.0, 0.0, pitch)
    builder = builder_along(random, times, path @ mount, clearance=0.3)
    _room_around(builder, path)
    if at_desk:
        build_desk(
            builder, random.uniform(0.8, 1.8), random.normal(0, 0.3), int(random.integers(8, 45))
        )
    return mount, path, builder.finish(outdoors=False, floor_mirror=_floor_mirror(random, 0.15))


def _robot(
    random: Generator, times: np.ndarray, outdoors: bool
) -> tuple[np.ndarray, np.ndarray, Scene]:
    speeds = np.full(len(times), log_uniform(random, 0.25, 1.5) * random.choice([1, 1, 1, 1, -1]))
    heading = sway(random, times, 0.1, 1)[:, 0] * log_uniform(random, 0.02, 0.8)
    shake = log_uniform(random, 0.0005, 0.015 if outdoors else 0.004)
    path = drive(random, times, speeds, heading + random.normal(0, 0.3), shake)
    height, yaw = log_uniform(random, 0.15, 1.2), random.normal(0, 1) * (random.random() < 0.15)
    mount = camera_mount(random.uniform(0, 0.3), height, random.normal(0.05, 0.12), yaw)
    builder = builder_along(random, times, path @ mount, clearance=0.25)
    if outdoors:
        build_field(builder)
    else:
        _room_around(builder, path)
    for _ in range(random.integers(4)):
        x, y, _, _ = path[-1] @ (random.uniform(0.6, 3), random.normal(0, 0.4), 0, 1)
        builder.oddment((x, y, 0), log_uniform(random, 0.15, 0.7))
    mirror = 0.0 if outdoors else _floor_mirror(random, 0.45)
    return mount, path, builder.finish(outdoors, mirror)


def _room_around(builder: SceneBuilder, path: np.ndarray) -> None:
    random = builder.random
    low = path[:, :2, 3].min(axis=0) - random.uniform(0.7, (1.5, 3.5))
    high = path[:, :2, 3].max(axis=0) + random.uniform((1.2, 0.7), (6, 3.5))
    floor = builder.material(2, "wood", "tiles", "grain", "stripes", bare=0.2, glossy=0.1)
    build_room(builder, low, high, floor)


def _floor_mirror(random: Generator, chance: float) -> float:
    return random.uniform(0.05, 0.4) * (random.random() < chance)
