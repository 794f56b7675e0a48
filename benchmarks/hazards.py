"""Drive at hazards in simulated rooms, and count what is seen and what is called free."""

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.evaluation.perception import by_obstacle_outputs
from vmde_ros.geometry.pose import rigid
from vmde_ros.mapping.obstacles import BEARINGS, Obstacles
from vmde_ros.settings import Settings, parse_overrides
from vmde_ros.simulation.courses import (
    CAMERA,
    HALF_WIDTH,
    ROBOT_HEIGHT,
    ROBOT_RADIUS,
    build_shell,
    empty_builder,
    lit,
)
from vmde_ros.simulation.episode import Imager, Sensor
from vmde_ros.simulation.paths import camera_mount
from vmde_ros.simulation.scene import GLASS, MIRROR
from vmde_ros.simulation.scene_builder import SceneBuilder

THINGS = {  # width and height in metres
    "8 cm cube": (0.08, 0.08),
    "12 cm cube": (0.12, 0.12),
    "20 cm cube": (0.2, 0.2),
    "1 cm pole": (0.01, 0.5),
    "2 cm pole": (0.02, 0.5),
    "4 cm pole": (0.04, 0.5),
}
DOORS = {  # the pane, and the height of the rail at its foot
    "mirror, 6 cm rail": (MIRROR, 0.06),
    "mirror, no rail": (MIRROR, 0.0),
    "glass, 6 cm rail": (GLASS, 0.06),
    "glass, no rail": (GLASS, 0.0),
    "empty doorway": (None, 0.0),
}
OVERHANGS = {  # length and thickness, the least and most height, and the metres counted for each
    "table": (0.8, 0.04, (0.65, 0.9), 1.0),
    "table, long wheels": (0.8, 0.04, (0.65, 0.9), 1.15),
    "high rail": (0.05, 0.05, (0.65, 0.9), 1.0),
    "high rail, long wheels": (0.05, 0.05, (0.65, 0.9), 1.15),
    "low rail": (0.05, 0.05, (0.15, 0.45), 1.0),
}
RANGES = (1.0, 1.5, 2.0, 2.5)  # each stands for 25 cm either way
_TARGET_X, _STEP, _RATE = 3.0, 0.08, 5.0
_FIRST_SEED = 1000  # apart from the closed loop's rooms


def approach(
    builder: SceneBuilder,
    height: float,
    settings: Settings,
    nearest: float = 0.75,
    wheels: float = 1.0,
) -> Iterator[tuple[float, Obstacles | None]]:
    """The distance left to _TARGET_X, and the obstacles there. The odometry counts `wheels`
    metres for each true one."""
    imager = Imager(lit(builder), CAMERA, Sensor(), camera_mount(0.1, height, 0.15))
    perceive = by_obstacle_outputs(settings)
    for number, x in enumerate(np.arange(0, _TARGET_X - nearest, _STEP)):
        true, stated = (rigid(np.eye(3), (each, 0, 0)) for each in (x, wheels * x))
        obstacles = perceive(imager.shot(number / _RATE, true, stated, np.zeros(3)))
        yield _TARGET_X - x, obstacles
        if obstacles and 0 < obstacles.free[np.abs(BEARINGS) < 0.2].min() < ROBOT_RADIUS:
            return  # a robot would stop here, and the map forgets what it drives onto


def judged(obstacles: Obstacles | None, x: float, y: float) -> tuple[bool, bool]:
    """Whether a thing there is seen, and whether it is called free, as `vmde eval` has them."""
    if obstacles is None:
        return False, False
    distance, off = np.hypot(x, y), np.abs(BEARINGS - np.arctan2(y, x))
    seen = obstacles.scan[off < np.radians(3)].min() <= 1.15 * distance + 0.05
    return seen, obstacles.free[np.argsort(off)[:2]].min() > 1.1 * distance + 0.05


def small_things(rooms: int, height: float, settings: Settings) -> None:
    results, names = defaultdict(list), list(THINGS)
    for seed in range(2 * rooms):
        builder = empty_builder(_FIRST_SEED + seed // 2)
        build_shell(builder)
        row = dict(zip(np.roll(names[seed % 2 :: 2], seed // 2), (-0.4, 0.0, 0.4), strict=True))
        for name, y in row.items():
            (width, tall), material = (
                THINGS[name],
                builder.pick(builder.cardboard(), builder.paint()),
            )
            builder.add((_TARGET_X + width / 2, y, 0), (width, width, tall), material, check=False)
        for distance, obstacles in approach(builder, height, settings):
            for name, y in row.items():
                results[name, round(2 * distance) / 2].append(judged(obstacles, distance, y))
    _print_by_range(results, names, RANGES)


def doors(rooms: int, height: float, settings: Settings) -> None:
    """A door 1.2 m wide in a wall across the room. The empty doorway should be called free."""
    results = defaultdict(list)
    for name, (material, rail) in DOORS.items():
        for seed in range(rooms):
            builder = empty_builder(_FIRST_SEED + seed)
            build_shell(builder)
            wall, frame, x = builder.wall(), builder.metal(), _TARGET_X
            for side in (-1, 1):
                foot = x, side * (HALF_WIDTH + 0.6) / 2, 0
                builder.add(foot, (0.1, HALF_WIDTH - 0.6, 2.6), wall, check=False)
            if material:
                builder.add((x, 0, 0), (0.01, 1.2, 2.6), material, check=False)
            if rail:
                builder.add((x, 0, 0), (0.04, 1.2, rail), frame, check=False)
            # The robot's own body, just behind the camera, shows in a pane.
            size, velocity = (0.25, 2 * ROBOT_RADIUS, ROBOT_HEIGHT), (_STEP * _RATE, 0.0, 0.0)
            builder.add((-0.1, 0, 0), size, builder.paint(), velocity=velocity, check=False)
            for distance, result in _judged_across(builder, height, settings):
                results[name, round(2 * distance) / 2].append(result)
    _print_by_range(results, list(DOORS), RANGES[:3])


def stairwells(rooms: int, height: float, settings: Settings) -> None:
    results = defaultdict(list)
    for seed in range(rooms):
        builder = empty_builder(_FIRST_SEED + seed)
        build_shell(builder, (_TARGET_X, -0.55, _TARGET_X + 1.1, 0.55))
        for distance, result in _judged_across(builder, height, settings):
            results["stairwell", round(2 * distance) / 2].append(result)
    _print_by_range(results, ["stairwell"], RANGES[:3])


def overhangs(rooms: int, height: float, settings: Settings) -> None:
    """So wide that the way leads between their legs."""
    results = defaultdict(list)
    for name, (length, thickness, tops, wheels) in OVERHANGS.items():
        for seed in range(rooms):
            builder = empty_builder(_FIRST_SEED + seed)
            build_shell(builder)
            top, material = (
                builder.uniform(*tops),
                builder.pick(builder.paint(), builder.board()),
            )
            foot = _TARGET_X + length / 2, 0, top - thickness
            builder.add(foot, (length, 2.2, thickness), material, check=False)
            for x, y in product((0.025, length - 0.025), (-1.1, 1.1)):
                builder.add((_TARGET_X + x, y, 0), (0.05, 0.05, top), material, check=False)
            drive = {"nearest": 0.25, "wheels": wheels}
            for distance, result in _judged_across(builder, height, settings, **drive):
                results[name, round(2 * distance) / 2].append(result)
    _print_by_range(results, list(OVERHANGS), (0.5, *RANGES[:3]))


def _judged_across(
    builder: SceneBuilder, height: float, settings: Settings, **drive: float
) -> list[tuple[float, tuple[bool, bool]]]:
    """Of a line 0.8 m long across the way, from 2 m inward."""
    return [
        (distance, judged(obstacles, distance, y))
        for distance, obstacles in approach(builder, height, settings, **drive)
        for y in np.linspace(-0.4, 0.4, 9)
        if distance <= 2
    ]


def _print_by_range(results: dict, names: list[str], ranges: tuple[float, ...]) -> None:
    print(f"{'seen / called free':24}" + "".join(f"{f'{each} m':>14}" for each in ranges))
    for name in names:
        shares = (np.mean(results[name, each], axis=0) for each in ranges)
        print(f"{name:24}" + "".join(f"{seen:7.2f} / {free:.2f}" for seen, free in shares))


MEASURES = {"small": small_things, "overhangs": overhangs, "panes": doors, "stairwell": stairwells}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=MEASURES)
    parser.add_argument("--rooms", type=int, default=4, help="for each thing (%(default)s)")
    parser.add_argument("--height", type=float, default=0.3, help="of the camera (%(default)s)")
    parser.add_argument("-p", dest="overrides", metavar="name:=value", action="append", default=[])
    arguments = parser.parse_args()
    settings = Settings(threads=1).updated(parse_overrides(arguments.overrides))
    limit_threads(settings.threads)
    keep_freed_memory()
    MEASURES[arguments.what](arguments.rooms, arguments.height, settings)


if __name__ == "__main__":
    main()
