"""Two wheeled robots that training never sees, each driving at obstacles."""

import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation.episode import Episode, Sensor
from vmde_ros.simulation.paths import OdometryFaults, camera_mount, drive, measure_odometry, sway
from vmde_ros.simulation.places import build_field, build_room
from vmde_ros.simulation.scenarios import builder_along
from vmde_ros.simulation.scene import Solid
from vmde_ros.simulation.scene_builder import SceneBuilder, log_uniform

CAMERA = Pinhole(320, 240, 240.0, 240.0, 159.5, 119.5)
STOP_DISTANCE = 1.0  # metres from the camera to the obstacle's face, at the last frame


def floor_robot(seed: int) -> Episode:
    """A camera 20 cm above a glossy (even seeds) or tiled (odd seeds) floor, at 0.2 m/s."""
    random = np.random.default_rng([seed, 1])
    times = np.arange(36) / 6
    heading = 0.02 * sway(random, times, 0.2, 1)[:, 0]
    path = drive(random, times, np.full(len(times), 0.2), heading, shake=0.001)
    mount = camera_mount(forward=0.1, height=0.2)
    builder = _builder_with_free_lane(random, times, path, mount)
    glossy = seed % 2 == 0
    floor = builder.material(2, "wood" if glossy else "tiles", bare=0.3 * glossy, glossy=0)
    build_room(builder, np.array([-1.0, -2.0]), np.array([6.0, 2.0]), floor)
    _add_obstacle(builder, path[-1] @ mount)
    scene = builder.finish(outdoors=False, floor_mirror=0.3 if glossy else 0.03)
    odometry = measure_odometry(random, times, path, OdometryFaults(planar=True))
    return Episode(scene, CAMERA, Sensor(exposure_time=0.015), times, mount, path, odometry)


def rover(seed: int) -> Episode:
    """A skid-steer rover outdoors at 0.8 m/s, shaking by a degree, with slipping wheels."""
    random = np.random.default_rng([seed, 2])
    times = np.arange(30) / 10
    heading = 0.06 * sway(random, times, 0.4, 1)[:, 0]
    path = drive(random, times, np.full(len(times), 0.8), heading, shake=0.017)
    mount = camera_mount(forward=0.3, height=0.5, pitch=0.15)
    builder = _builder_with_free_lane(random, times, path, mount)
    build_field(builder)
    _add_obstacle(builder, path[-1] @ mount)
    faults = OdometryFaults(step_error=0.05, turn_error=0.15, planar=True)
    odometry = measure_odometry(random, times, path, faults)
    sensor = Sensor(readout_time=0.015, flicker=0.04)
    return Episode(builder.finish(outdoors=True), CAMERA, sensor, times, mount, path, odometry)


ROBOTS = {"floor robot": floor_robot, "rover": rover}


def _builder_with_free_lane(
    random: np.random.Generator, times: np.ndarray, path: np.ndarray, mount: np.ndarray
) -> SceneBuilder:
    poses = path @ mount
    lane = np.linspace(
        poses[0], poses[-1] + np.pad([[STOP_DISTANCE + 0.3]], [(0, 3), (3, 0)]), len(times)
    )
    return builder_along(random, times, lane, clearance=0.5)


def _add_obstacle(builder: SceneBuilder, last_pose: np.ndarray) -> None:
    """The scene's last shape: anything from a chair leg to a crate, bare one time in four."""
    random = builder.random
    width, height = log_uniform(random, 0.05, 0.6), log_uniform(random, 0.15, 0.9)
    foot = (
        last_pose[0, 3] + STOP_DISTANCE + width / 2,
        last_pose[1, 3] + random.normal(0, 0.08),
        0,
    )
    solid = Solid.BOX if random.random() < 0.6 else Solid.CYLINDER
    builder.add(foot, (width, width, height), builder.material(0.8), solid=solid, check=False)
