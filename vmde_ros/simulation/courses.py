"""Rooms that a robot must cross, each with a hazard in the way. No network is trained on them."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation import furniture
from vmde_ros.simulation.episode import Episode, Sensor
from vmde_ros.simulation.paths import camera_mount, drive
from vmde_ros.simulation.people import person
from vmde_ros.simulation.scene import Material, Scene
from vmde_ros.simulation.scene_builder import Rectangle, SceneBuilder
from vmde_ros.simulation.walls import Opening, Walls

CAMERA = Pinhole(320, 240, 210.0, 210.0, 159.5, 119.5)
ROBOT_RADIUS, ROBOT_HEIGHT = 0.17, 0.9
WEST, EAST, HALF_WIDTH = -1.6, 5.4, 2.4  # the walls, in metres from the start
_CEILING = 2.6
_STREAM = 77  # sets these rooms' random numbers apart from those of training


class Hazard(Enum):
    CHAIR_LEGS = "table and chair legs"
    TABLE_TOP = "table top at camera height"
    LOW_BOXES = "8 cm boxes"
    BARE_WALL = "bare wall"
    PEOPLE = "people"
    STAIRWELL = "stairwell"
    TURN = "turn on the spot"
    DEAD_END = "dead end"


@dataclass(frozen=True)
class Course:
    """The robot starts at the origin."""

    seed: int
    hazard: Hazard
    scene: Scene
    holes: list[Rectangle]
    body_from_camera: np.ndarray
    start_yaw: float
    goal: np.ndarray


def course(seed: int) -> Course:
    """The hazards take turns. Cameras are 0.25 to 0.5 m high, and look 6 to 14 degrees down."""
    hazard = list(Hazard)[seed % len(Hazard)]
    builder = empty_builder(seed)
    u = builder.uniform
    height, x, y = u(0.25, 0.5), u(1.7, 2.1), u(-0.2, 0.2)
    holes = [(x, y - 0.55, x + 1.1, y + 0.55)] if hazard is Hazard.STAIRWELL else []
    build_shell(builder, *holes)
    _add_hazard(builder, hazard, x, y, height)
    yaw = builder.pick(-1, 1) * u(2, 3) if hazard is Hazard.TURN else u(-0.15, 0.15)
    mount, goal = camera_mount(0.1, height, u(0.1, 0.25)), np.array([4.0, u(-0.3, 0.3)])
    return Course(seed, hazard, lit(builder), holes, mount, yaw, goal)


def practice_laps(chosen: Course, frames: int) -> Episode:
    """Circles on the clear floor around the start, to train on."""
    times, radius, speed = np.arange(frames) / 8, 0.7, 0.4
    path = drive(
        np.random.default_rng(0), times, np.full(frames, speed), times * speed / radius, 0.002
    )
    path[:, :2, 3] -= (0.4, radius)
    return Episode(chosen.scene, CAMERA, Sensor(), times, chosen.body_from_camera, path, path)


def empty_builder(seed: int) -> SceneBuilder:
    return SceneBuilder(np.random.default_rng([_STREAM, seed]), np.empty((0, 4)), clearance=0.0)


def build_shell(builder: SceneBuilder, hole: Rectangle | None = None) -> None:
    """Floor, walls and ceiling, with furniture along the walls."""
    floor, middle = builder.floor(), (WEST + EAST) / 2
    walls = Walls(builder, _CEILING, floor)
    builder.ground(floor, hole)
    if hole:
        builder.stairwell(floor, hole)
    length, width = EAST - WEST, 2 * HALF_WIDTH
    builder.add((middle, 0, _CEILING), (length, width, 0.1), builder.paint(0), check=False)
    for x, yaw in ((WEST, 0.0), (EAST, np.pi)):
        builder.place(walls.wall(width), x, 0, yaw, check=False)
    for side in (-1, 1):
        yaw = -side * np.pi / 2
        builder.place(
            walls.wall(length, Opening.WINDOW), middle, side * HALF_WIDTH, yaw, check=False
        )
        for x in (-0.3, 1.9, 4.1):
            thing = builder.pick(furniture.cabinet, furniture.shelf, furniture.bin_)(builder)
            builder.place(thing, x, side * (HALF_WIDTH - 0.4), yaw, check=False)


def lit(builder: SceneBuilder) -> Scene:
    return builder.finish(outdoors=False, traced=True)


def _add_hazard(builder: SceneBuilder, hazard: Hazard, x: float, y: float, camera: float) -> None:
    u, side = builder.uniform, builder.pick(-1, 1)
    if hazard is Hazard.CHAIR_LEGS:
        builder.place(furniture.chair(builder), x - 0.2, y, u(0, 6.3), check=False)
        builder.table(x + 0.7, y + 0.5 * side, (0.7, 1.0, 0.75), legs=0.04)
    elif hazard is Hazard.TABLE_TOP:
        builder.table(x + 0.3, y, (0.7, 1.3, camera + 0.02), legs=0.04)
    elif hazard is Hazard.LOW_BOXES:
        for ahead, aside in ((-0.3, 0.0), (0.4, 0.5 * side), (1.0, -0.3 * side)):
            material = builder.pick(builder.cardboard(), builder.paint())
            builder.add((x + ahead, y + aside, 0), (0.08,) * 3, material, u(0, 1.5), check=False)
    elif hazard is Hazard.BARE_WALL:
        builder.add(
            (x, y + 0.3 * side, 0), (0.1, 1.6, _CEILING), Material(builder.pale()), check=False
        )
    elif hazard is Hazard.PEOPLE:
        # One crosses about 0.7 m ahead of the robot, and one stands in its way.
        speed = u(0.6, 0.9)
        velocity, start = (0.0, -side * speed, 0.0), side * speed * (x - 0.9) / 0.4
        builder.place(person(builder), x - 0.2, start, -side * np.pi / 2, velocity, check=False)
        builder.place(person(builder), x + 0.8, y, u(0, 6.3), check=False)
    elif hazard is Hazard.TURN:
        builder.add((x - 0.7, y, 0), (0.3, 0.3, u(0.15, 0.4)), builder.cardboard(), check=False)
    elif hazard is Hazard.DEAD_END:
        board = builder.board()
        for aside in (-0.45, 0.45):
            builder.add((x, y + aside, 0), (1.2, 0.05, 0.6), board, check=False)
        builder.add((x + 0.6, y, 0), (0.05, 0.95, 0.1), board, check=False)
