"""A room and a field of plain shapes: quick to render, and unlike what the networks train on."""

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
