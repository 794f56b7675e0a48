"""The demo's robot, which circles a furnished room."""

import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation.episode import Episode, Sensor
from vmde_ros.simulation.paths import OdometryFaults, camera_mount, drive, measure_odometry, sway
from vmde_ros.simulation.places import build_room
from vmde_ros.simulation.scenarios import builder_along

CAMERA = Pinhole(320, 240, 230.0, 230.0, 159.5, 119.5)
_RADIUS, _SPEED, _RATE = 2.0, 0.5, 8.0
_ROOM_SEED = 3


def room_tour(
    frames: int, lap: int = 0, camera: Pinhole = CAMERA, rate: float = _RATE, speed: float = _SPEED
) -> Episode:
    """Every lap sees the same room along a slightly different path. 200 frames go once round."""
    times = np.arange(frames) / rate
    mount = camera_mount(forward=0.15, height=0.7, pitch=0.2)

    room_random = np.random.default_rng(_ROOM_SEED)
    circle_times = np.arange(0, 2 * np.pi * _RADIUS / _SPEED, 0.25)
    circle = _circle(room_random, circle_times, wander=0.0)
    builder = builder_along(
        room_random, circle_times, circle @ camera_mount(0, 0.3), clearance=0.55
    )
    floor = builder.material(2, "wood", bare=0, glossy=0)
    build_room(builder, np.array([-4.0, -2.0]), np.array([4.0, 6.0]), floor)

    random = np.random.default_rng(lap)
    path = _circle(random, times * (speed / _SPEED), wander=0.08)
    odometry = measure_odometry(random, times, path, OdometryFaults(planar=True))
    return Episode(builder.finish(outdoors=False), camera, Sensor(), times, mount, path, odometry)


def _circle(random: np.random.Generator, times: np.ndarray, wander: float) -> np.ndarray:
    heading = times * _SPEED / _RADIUS + wander * sway(random, times, 0.2, 1)[:, 0]
    return drive(random, times, np.full(len(times), _SPEED), heading, shake=0.002)
