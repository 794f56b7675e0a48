"""How robots and hands move, and what their odometry makes of it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, relative, rigid


def camera_mount(forward: float, height: float, pitch: float = 0.0, yaw: float = 0.0) -> np.ndarray:
    """`body_from_camera`. A positive pitch looks down."""
    rotation = Rotation.from_euler("yz", [pitch, yaw]).as_matrix() @ LINK_FROM_OPTICAL
    return rigid(rotation, (forward, 0, height))


def sway(random: Generator, times: np.ndarray, frequency: float, axes: int) -> np.ndarray:
    """(N, axes) smooth random signals of unit variance, around `frequency` hertz."""
    rates = 2 * np.pi * frequency * np.exp(random.normal(0, 0.5, (axes, 3)))
    phases = random.uniform(0, 2 * np.pi, (axes, 3))
    return np.sin(times[:, None, None] * rates + phases).sum(axis=-1) * np.sqrt(2 / 3)


def poses_from(positions: np.ndarray, roll_pitch_yaw: np.ndarray) -> np.ndarray:
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", roll_pitch_yaw).as_matrix()
    poses[:, :3, 3] = positions
    return poses


def drive(
    random: Generator, times: np.ndarray, speed: np.ndarray, heading: np.ndarray, shake: float
) -> np.ndarray:
    """(N, 4, 4) `world_from_body` of a ground vehicle that pitches and rolls by `shake` radians."""
    step = speed * np.diff(times, prepend=times[0])
    x, y = np.cumsum(step * np.cos(heading)), np.cumsum(step * np.sin(heading))
    bumps = shake * sway(random, times, 2.0, 3) * (speed != 0)[:, None]
    positions = np.column_stack([x, y, 0.2 * bumps[:, 2]])
    return poses_from(positions, np.column_stack([bumps[:, :2], heading]))


def manoeuvres(random: Generator, times: np.ndarray, speed: float) -> tuple[np.ndarray, np.ndarray]:
    """(N,) speeds and headings of a robot that drives, stops, turns on the spot and reverses."""
    speeds, turn_rates = np.zeros(len(times)), np.zeros(len(times))
    start, pace = 0.0, random.choice([1, 1, 1, 1, 1, -0.6])
    while start <= times[-1]:
        on_the_spot = pace == 0 and random.random() < 0.6
        spin = random.choice([-1, 1]) * random.uniform(0.25, 0.9)
        rate = spin if on_the_spot else random.normal(0, 0.2) * pace * (random.random() < 0.6)
        blend = np.clip((times - start) / 0.4, 0, 1) if start else 1.0
        speeds += blend * (pace * speed - speeds)
        turn_rates += blend * (rate - turn_rates)
        start += random.uniform(1, 3.5) if pace else random.uniform(0.6, 2)
        pace = random.choice([1, 0, 0, -0.6] if pace else [1, 1, 1, -0.6])
    return speeds, np.cumsum(turn_rates * np.diff(times, prepend=times[0]))


def carry(random: Generator, times: np.ndarray, speed: float, turn_rate: float) -> np.ndarray:
    """(N, 4, 4) of a camera in someone's hand, about the origin."""
    frequency = random.uniform(0.1, 0.4)
    reach = np.array([1, 1, 0.3]) * speed / (2 * np.pi * frequency * 1.5)
    positions = sway(random, times, frequency, 3) * np.minimum(reach, (1.5, 1.5, 0.12))
    turn = np.minimum(np.array([0.3, 0.4, 1]) * turn_rate / (2 * np.pi * frequency), (0.15, 0.2, 1))
    angles = sway(random, times, frequency, 3) * turn + 0.003 * sway(random, times, 2.0, 3)
    return poses_from(positions, angles)


@dataclass(frozen=True)
class OdometryFaults:
    step_error: float = 0.02  # share of each step, per axis; it wanders, so it partly lasts
    turn_error: float = 0.02  # share of each turn
    rotation_jitter: float = 0.0005  # radians
    planar: bool = False  # wheel odometry knows x, y and yaw only


def measure_odometry(
    random: Generator, times: np.ndarray, world_from_body: np.ndarray, faults: OdometryFaults
) -> np.ndarray:
    """(N, 4, 4) `odom_from_body`."""
    truth = world_from_body
    if faults.planar:
        angles = Rotation.from_matrix(truth[:, :3, :3]).as_euler("xyz") * (0, 0, 1)
        truth = poses_from(truth[:, :3, 3] * (1, 1, 0), angles)
    axes = np.array([1, 1, 0] if faults.planar else [1, 1, 1])
    turn_axes = np.array([0, 0, 1] if faults.planar else [1, 1, 1])
    errors = 0.7 * (sway(random, times, 0.4, 4) + random.normal(size=(len(times), 4)))
    measured = [truth[0]]
    for step, error in zip(relative(truth[:-1], truth[1:]), errors, strict=False):
        length = np.linalg.norm(step[:3, 3])
        turn = Rotation.from_matrix(step[:3, :3]).as_rotvec() * (1 + faults.turn_error * error[3])
        turn += random.normal(0, faults.rotation_jitter, 3) * turn_axes * (length > 0)
        shift = step[:3, 3] + faults.step_error * length * error[:3] * axes
        measured.append(measured[-1] @ rigid(Rotation.from_rotvec(turn).as_matrix(), shift))
    return np.stack(measured)
