"""Rooms, streets and open ground, furnished at random."""

import numpy as np

from vmde_ros.simulation.scene import Material, Solid
from vmde_ros.simulation.scene_builder import SceneBuilder, log_uniform


def build_room(builder: SceneBuilder, low: np.ndarray, high: np.ndarray, floor: Material) -> None:
    """Walls around the rectangle from `low` to `high`, and furniture inside."""
    random = builder.random
    (x, y), (length, width), height = (low + high) / 2, high - low, random.uniform(2.4, 3.6)
    builder.ground(floor)
    builder.add((x, y, height), (length, width, 0.1), builder.material(3, bare=0.6), check=False)
    for centre, span, yaw in (
        ((low[0], y), width, np.pi / 2),
        ((high[0], y), width, np.pi / 2),
        ((x, low[1]), length, 0.0),
        ((x, high[1]), length, 0.0),
    ):
        builder.add(
            (*centre, 0), (span, 0.1, height), builder.material(3, bare=0.6), yaw, check=False
        )
        for along in random.uniform(-span / 2, span / 2, int(span * random.uniform(0.7, 2.2))):
            _furnish_wall(
                builder, centre[0] + along * np.cos(yaw), centre[1] + along * np.sin(yaw), yaw
            )
    for x, y in random.uniform(low, high, (int(length * width * random.uniform(0.15, 0.7)), 2)):
        thing = random.random()
        if thing < 0.15:
            build_desk(builder, x, y, items=int(random.integers(8)))
        elif thing < 0.4:
            builder.table(x, y, (0.45, 0.45, 0.45), random.uniform(0.02, 0.05))
            slats = builder.material(0.8, "stripes", "wood", holes=0.45 * (random.random() < 0.4))
            builder.add((x + 0.22, y, 0.5), (0.04, 0.45, 0.4), slats)
        elif thing < 0.52:
            builder.plant((x, y, random.uniform(0, 0.8)), (0.6, 0.6, random.uniform(0.5, 1.2)), 3)
        elif thing < 0.58:
            builder.person(x, y, (random.normal(0, 0.5), random.normal(0, 0.5), 0))
        else:
            builder.oddment((x, y, 0), log_uniform(random, 0.15, 1))


def build_desk(builder: SceneBuilder, x: float, y: float, items: int) -> None:
    random = builder.random
    size = (random.uniform(0.7, 1.6), random.uniform(0.9, 2.2), random.uniform(0.65, 0.9))
    builder.table(x, y, size, random.uniform(0.03, 0.08))
    for dx, dy in random.uniform(-0.45, 0.45, (items, 2)):
        foot, thing = (x + dx * size[0], y + dy * size[1], size[2]), random.random()
        if thing < 0.35:
            paper = builder.material(0.5, "clutter", "marks", "tiles")
            builder.add(foot, (0.21, 0.3, log_uniform(random, 0.002, 0.06)), paper, 6 * dx + 9 * dy)
        elif thing < 0.45:
            screen = builder.material(1, "clutter", bare=0.7, glossy=0.6)
            builder.add(
                (*foot[:2], size[2] + 0.08), (0.04, 0.5, 0.33), screen, random.normal(0, 0.5)
            )
        else:
            builder.oddment(foot, log_uniform(random, 0.05, 0.25))


def _furnish_wall(builder: SceneBuilder, x: float, y: float, yaw: float) -> None:
    """A cupboard or door, a picture, or a shelf."""
    random = builder.random
    thing, width = random.random(), random.uniform(0.3, 1.6)
    if thing < 0.45:
        foot, size = 0.0, (width, log_uniform(random, 0.15, 1.4), random.uniform(0.4, 2.1))
    elif thing < 0.8:
        foot, size = random.uniform(0.3, 1.7), (width / 2, 0.13, random.uniform(0.1, 0.9))
    else:
        foot, size = random.uniform(0.4, 1.6), (width, 0.7, 0.04)
    builder.add((x, y, foot), size, builder.material(1.5, bare=0.35, glossy=0.25), yaw)
    for dx, dy in random.uniform(-0.3, 0.3, (random.integers(4) * (size[1] > 0.5), 2)):
        builder.oddment((x + dx, y + dy, foot + size[2]), 0.2)


def build_street(builder: SceneBuilder, length: float, speed: float) -> None:
    """A road along x, with traffic that travels at about `speed`."""
    random = builder.random
    builder.ground(builder.material(6, "grain", "grain", "grain", "tiles", bare=0.35, glossy=0.1))
    paint = Material((0.8, 0.8, 0.8), 0, 2.0, 0.2)
    for y in random.uniform(-4, 4, random.integers(3)):
        dash = random.choice([3.0, 9.0])
        for x in np.arange(0, length, 9):
            builder.add((x, y, 0), (dash, 0.15, 0.004), paint, check=False)
    for side in (-1, 1):
        _build_roadside(builder, side, log_uniform(random, 2.2, 9), length)
    builder.add(
        (length + 20, 0, 0),
        (5, 200, random.uniform(3, 25)),
        builder.material(25, "facade", "dapple"),
    )

    for lane in (0.0, -3.2, 3.2):
        if random.random() < (0.6 if lane == 0 else 0.35):
            pace = speed * (random.uniform(0.3, 1.4) if lane <= 0 else random.uniform(-1.2, 1.2))
            builder.vehicle(log_uniform(random, 7, 40), lane + random.normal(0, 0.7), pace)
    if random.random() < 0.15:
        builder.vehicle(random.uniform(10, 30), random.normal(0, 6), random.normal(0, 5), np.pi / 2)
    for _ in range(random.integers(4)):
        cycling = random.random() < 0.5
        pace = speed * random.uniform(0.4, 1.2) if cycling else random.normal(0, 1)
        velocity = (pace, random.normal(0, 0.2 if cycling else 0.8), 0)
        builder.person(log_uniform(random, 5, 30), random.normal(0, 3), velocity)


def _build_roadside(builder: SceneBuilder, side: int, kerb: float, length: float) -> None:
    random = builder.random
    verge = builder.material(5, "grain", "tiles", "dapple", glossy=0)
    builder.add((length / 2, side * (kerb + 15), 0), (2 * length, 30, 0.12), verge)
    built_up, parked, wooded = random.random(3) ** 0.7
    setback = kerb + log_uniform(random, 1.5, 20)
    for x in np.arange(0, length, 11):
        if random.random() < built_up:
            size = (random.uniform(8, 13), 10, random.uniform(3, 16))
            facade = builder.material(14, "facade", "facade", "tiles", "clutter", bare=0.1)
            builder.add((x, side * (setback + 5 + random.uniform(0, 2)), 0), size, facade)
        if random.random() < 0.3:
            holes = 0.45 * (random.random() < 0.6)
            fence = builder.material(4, "stripes", "grain", "dapple", bare=0, holes=holes)
            builder.add((x, side * (kerb + 1.5), 0), (11, 0.1, random.uniform(0.8, 2.5)), fence)
    for x in np.arange(0, length, 5.5):
        if random.random() < parked - 0.3:
            builder.vehicle(x, side * (kerb + random.normal(0, 0.2)), 0, random.normal(0, 0.1))
        y = side * (kerb + log_uniform(random, 0.5, 15))
        if random.random() < wooded:
            _build_vegetation(builder, x + random.normal(0, 2), y)
        if random.random() < 0.35:
            foot = (x + random.normal(0, 2), side * (kerb + random.uniform(0, 2)), 0)
            height, thickness = log_uniform(random, 0.9, 7), log_uniform(random, 0.06, 0.25)
            builder.add(
                foot, (thickness, thickness, height), builder.material(2), solid=Solid.CYLINDER
            )
            if random.random() < 0.4:
                sign = (0.05, log_uniform(random, 0.4, 2), log_uniform(random, 0.4, 1.5))
                builder.add((*foot[:2], height), sign, builder.material(2, "marks", "clutter"))


def _build_vegetation(builder: SceneBuilder, x: float, y: float) -> None:
    random = builder.random
    if random.random() < 0.4:
        size = log_uniform(random, 1, 4.5)
        builder.plant((x, y, -0.3 * size), (2 * size, size, 1.2 * size), 2)
        return
    height, trunk, crown = random.uniform(2, 5), random.uniform(0.15, 0.7), random.uniform(2.5, 7)
    bark = builder.material(2, "wood", "grain", glossy=0)
    builder.add((x, y, 0), (trunk, trunk, height + 2), bark, solid=Solid.CYLINDER)
    builder.plant((x, y, height), (crown, crown, crown), 3)


def build_field(builder: SceneBuilder) -> None:
    """Rough ground with stones, bushes and trees, ahead of the origin."""
    random = builder.random
    builder.ground(builder.material(1.5, "grain", "dapple", bare=0, glossy=0))
    for x, y in random.uniform((0, -8), (18, 8), (random.integers(10, 50), 2)):
        builder.oddment((x, y, -0.03), log_uniform(random, 0.08, 0.9))
    for x, y in random.uniform((2, -25), (40, 25), (random.integers(5, 25), 2)):
        _build_vegetation(builder, x, y)
