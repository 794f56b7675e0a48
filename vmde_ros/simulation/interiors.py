"""Homes, offices, corridors, shops and warehouses."""

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum

import numpy as np

from vmde_ros.simulation import furniture, industry
from vmde_ros.simulation.clutter import bulky_item, floor_item, pendant, plant
from vmde_ros.simulation.materials import LAMP, Materials
from vmde_ros.simulation.outdoors import building, tree
from vmde_ros.simulation.people import person
from vmde_ros.simulation.scene import Material, Scene, Solid
from vmde_ros.simulation.scene_builder import SceneBuilder
from vmde_ros.simulation.thing import Thing
from vmde_ros.simulation.traps import any_trap
from vmde_ros.simulation.walls import THICKNESS, Opening, Walls

Maker = Callable[[Materials], Thing]


class Interior(Enum):
    """The range of its length, of its width and of its height, in metres."""

    HOME = (3.2, 20.0), (2.8, 13.0), (2.3, 3.6)
    OFFICE = (4.0, 24.0), (3.0, 14.0), (2.5, 4.0)
    CORRIDOR = (5.0, 45.0), (1.2, 4.0), (2.3, 3.4)
    SHOP = (8.0, 30.0), (6.0, 18.0), (2.8, 5.0)
    WAREHOUSE = (10.0, 50.0), (7.0, 28.0), (4.0, 13.0)


_f, _i = furniture, industry
_CLUTTER: tuple[Maker, ...] = (floor_item, floor_item, bulky_item, _i.carton)
_ANYWHERE: tuple[Maker, ...] = (*_CLUTTER, _f.bin_, _f.chair, person)
_SEATING: tuple[Maker, ...] = (
    _f.sofa,
    _f.table,
    _f.dining_set,
    _f.chair,
    _f.stool,
    _f.stand,
    plant,
)
_STORAGE: tuple[Maker, ...] = (_f.cabinet, _f.cabinet, _f.shelf)
_GOODS: tuple[Maker, ...] = (_i.pallet, _i.pallet, _i.trolley, _i.marker, _i.lifter, _i.carton)
_BY_THE_WALL: dict[Interior, tuple[Maker, ...]] = {
    Interior.HOME: (
        *_STORAGE,
        *_STORAGE,
        *_SEATING,
        _f.sofa,
        _f.bed,
        _f.kitchen,
        _f.kitchen,
        _f.desk,
    ),
    Interior.OFFICE: (*_STORAGE, *_SEATING, _f.desk, _f.desk, _f.desk, _f.kitchen, _f.bin_),
    Interior.CORRIDOR: (*_ANYWHERE, _f.cabinet, _f.bin_, _f.sofa, plant, _i.trolley, _f.table),
    Interior.SHOP: (*_STORAGE, _f.shelf, _f.shelf, _f.kitchen),
    Interior.WAREHOUSE: (*_GOODS, *_STORAGE, _i.rack, _i.rack, _f.desk),
}
_IN_THE_OPEN: dict[Interior, tuple[Maker, ...]] = {
    Interior.HOME: (*_ANYWHERE, *_SEATING, *_SEATING, _f.dining_set, _f.frame, _f.cabinet),
    Interior.OFFICE: (*_ANYWHERE, *_SEATING, *(_f.desk,) * 5, _f.partition, _f.partition, _f.frame),
    Interior.CORRIDOR: (*_ANYWHERE, person, _i.trolley, _i.marker),
    Interior.SHOP: (*_ANYWHERE, *_SEATING, person, _i.trolley, _i.pallet, _f.partition),
    Interior.WAREHOUSE: (*_ANYWHERE, *_GOODS, *_GOODS, _f.frame, _f.table, _f.partition),
}
_MOST_THINGS = 45


def build_interior(
    builder: SceneBuilder,
    kind: Interior,
    hazardous: bool = False,
    drop_at: tuple[float, float] | None = None,
) -> Scene:
    """A furnished room around the builder's path, and what shows through its doors and windows.

    If `hazardous`, it has a stairwell, panes and traps where there is room: see `builder.hazards`.
    `drop_at` asks for a stairwell with its least x and y there.
    """
    length, width, height = (builder.log_uniform(*span) for span in kind.value)
    low, high = builder.enclose(length, width)
    floor = builder.concrete() if kind is Interior.WAREHOUSE else builder.floor()
    _lay_floor(builder, floor, 1.0 if hazardous or drop_at else 0.25, drop_at)
    walls = Walls(builder, height, floor)
    for number in range(8 * hazardous):
        thing = walls.screen() if number < 3 else any_trap(builder, floor, height)
        (x, y), yaw = builder.anywhere(0.8), builder.any_yaw()
        if builder.place(thing, x, y, yaw):
            builder.hazards.append((x, y, yaw + math.pi))
    for side in range(4):
        _build_side(builder, kind, walls, side, height)
    spacing = builder.uniform(0.8, 1.5) * height
    _hang_ceiling(builder, height, spacing)
    for _ in range(builder.pick(0, 0, 1, 3)):
        builder.place(pendant(builder, height), *builder.anywhere(0.5), overlap=True)
    _add_structure(builder, kind, walls, height)
    if kind in (Interior.WAREHOUSE, Interior.SHOP):
        _add_aisles(builder, kind, height)
    _cover_floor(builder, kind)
    area = float(np.prod(high - low))
    density = builder.log_uniform(0.08, 0.7) * (0.25 if kind is Interior.CORRIDOR else 1)
    for _ in range(min(round(area * density), _MOST_THINGS)):
        maker, yaw = builder.pick(*_IN_THE_OPEN[kind]), builder.any_yaw()
        speed = builder.uniform(0, 1.3) * (maker is person and builder.chance(0.6))
        velocity = speed * math.cos(yaw), speed * math.sin(yaw), 0.0
        builder.place(maker(builder), *builder.anywhere(0.4), yaw, velocity)
    polish = builder.log_uniform(0.03, 0.35) * builder.chance(0.5)
    return builder.finish(False, polish, builder.chance(0.72), lamps=(spacing, height - 0.25))


def _lay_floor(
    builder: SceneBuilder, floor: Material, drop_chance: float, drop_at: tuple[float, float] | None
) -> None:
    """Now and then with a stairwell or a ramp."""
    u, (x, y), high = builder.uniform, drop_at or builder.anywhere(0.0), builder.region[1]
    hole = x, y, min(x + u(1.5, 5), high[0]), min(y + u(1, 4), high[1])
    if (
        builder.chance(drop_chance)
        and min(hole[2] - x, hole[3] - y) > 0.7
        and builder.reserve(hole)
    ):
        builder.ground(floor, hole)
        builder.stairwell(builder.pick(floor, builder.floor()), hole, builder.pick(1, 3, 12, 12))
        down, across = (x, (y + hole[3]) / 2, 0.0), ((x + hole[2]) / 2, y, math.pi / 2)
        builder.hazards += [down, down, across]
    else:
        builder.ground(floor)
    if builder.chance(0.12):
        (x, y), length, width = builder.anywhere(0.5), u(1, 4), u(1, 2.5)
        if builder.reserve((x, y - width / 2, x + 2 * length, y + width / 2)):
            size = length, width, length * u(0.04, 0.12)
            builder.ramp(x, y, size, builder.pick(floor, builder.floor()))
    if builder.chance(0.15):
        stairs, width, tread = Thing(), u(0.9, 2.5), builder.pick(floor, builder.board())
        steps = builder.pick(1, 3, 8, 12)
        for step in range(steps):
            stairs.box(
                (-0.14 * step, 0, 0.17 * step), (0.28 * (steps - step) + 0.6, width, 0.17), tread
            )
        builder.place(stairs, *builder.anywhere(0.5), builder.any_yaw(square=1))


def _build_side(
    builder: SceneBuilder, kind: Interior, walls: Walls, side: int, height: float
) -> None:
    low, high = builder.region
    yaw, length = side * math.pi / 2, float((high - low)[1 - side % 2])
    inward = np.array([math.cos(yaw), math.sin(yaw)])
    middle = (low + high) / 2 - inward * ((high - low)[side % 2] + THICKNESS) / 2

    def put(thing: Thing, forward: float, along: float, check: bool = False) -> None:
        x, y = middle + forward * inward + along * np.array([-inward[1], inward[0]])
        builder.place(thing, x, y, yaw, check=check)

    u, beyond = builder.uniform, Thing()
    if builder.chance(0.7 if walls.bare else 0.15):
        openings: tuple[Opening, ...] = ()
    elif builder.chance(0.35):
        openings = (Opening.WINDOW,)
        for _ in range(3):
            outside = builder.pick(tree, building)(builder)
            put(outside, -u(4, 15) - outside.depth / 2, u(-1, 1) * (length + 5) / 2)
    else:
        openings = Opening.DOOR, Opening.DOOR, builder.pick(*Opening), builder.pick(*Opening)
        depth = builder.log_uniform(1.3, 9)
        beyond.include(walls.wall(length, Opening.DOOR, Opening.WINDOW), (-depth, 0, 0))
        beyond.box((-depth / 2, 0, height), (depth, length, 0.1), walls.paint)
        for y in (-length / 2, length / 2):
            beyond.box((-depth / 2, y, 0), (depth, THICKNESS, height), walls.paint)
        put(beyond, 0, 0)
        for _ in range(int(min(depth * length / 8, 4))):
            thing = builder.pick(*_BY_THE_WALL[kind])(builder)
            put(thing, thing.depth / 2 + 0.1 - depth, u(-0.4, 0.4) * length, check=True)
    put(walls.wall(length + 2 * THICKNESS, *openings), 0, 0)
    crowding = u(0, 0.25) if kind is Interior.CORRIDOR else u(0.1, 0.9) / (1 + 3 * walls.bare)
    for _ in range(min(round(length * crowding), _MOST_THINGS // 4)):
        thing = builder.pick(*_BY_THE_WALL[kind])(builder)
        put(thing, THICKNESS / 2 + 0.03 + thing.depth / 2, u(-0.45, 0.45) * length, check=True)


def _hang_ceiling(builder: SceneBuilder, height: float, spacing: float) -> None:
    (low, high), u, ceiling = builder.region, builder.uniform, Thing()
    (x, y), (length, width) = (low + high) / 2, high - low + 2 * THICKNESS
    paint = builder.textured(builder.pale(), 2.4, builder.pick(0, 0, 0.6), "slabs", "stripes")
    ceiling.box((x, y, height), (length, width, 0.1), paint)
    size = builder.pick((0.6, 0.6, 0.02), (1.2, 0.15, 0.06), (0.2, 1.2, 0.06), (0.3, 0.3, 0.12))
    lamp = replace(LAMP, glow=builder.pick(0, 2, 6, 15))
    solid, drop = Solid.ELLIPSOID if size[2] > 0.1 else Solid.BOX, builder.pick(0, 0, 0.1 * height)
    columns, rows = (
        np.arange(math.ceil(a / spacing), b / spacing) for a, b in zip(low, high, strict=True)
    )
    beams, beam = builder.chance(0.3), builder.pick(paint, builder.metal())
    for lamp_x in columns * spacing:
        for lamp_y in rows * spacing if len(rows) else [y]:
            ceiling.box((lamp_x, lamp_y, height - size[2] - drop), size, lamp, solid)
        if beams:
            ceiling.box(
                (lamp_x - spacing / 2, y, 0.92 * height), (0.25, width, 0.08 * height), beam
            )
    for _ in range(builder.pick(0, 0, 0, 1, 3)):
        pipe_y = u(low[1], high[1])
        ends = (low[0], pipe_y, height - 0.2), (high[0], pipe_y, height - 0.2)
        ceiling.rod(*ends, u(0.05, 0.35), builder.metal())
    builder.place(ceiling, 0, 0, check=False)


def _add_structure(builder: SceneBuilder, kind: Interior, walls: Walls, height: float) -> None:
    """Pillars, and inner walls that jut into the room."""
    (low, high), u = builder.region, builder.uniform
    if builder.chance(0.35):
        pillar, width, spacing = Thing(), u(0.2, 0.7), u(3.5, 8)
        solid = builder.pick(Solid.BOX, Solid.BOX, Solid.CYLINDER)
        pillar.box((0, 0, 0), (width, width, height), walls.paint, solid)
        first = builder.pick(low[1], low[1] + u(1.5, 4))
        for x in np.arange(low[0] + u(1, 4), high[0], spacing):
            for y in np.arange(first, high[1], spacing):
                builder.place(pillar, x, y)
    for _ in range(builder.pick(0, 0, 1, 2, 3)):
        length = min(u(0.2, 0.65) * (high[1] - low[1]), 7)
        if kind is Interior.CORRIDOR and builder.chance(0.3):
            length = high[1] - low[1]
        y = builder.pick(low[1] + length / 2, high[1] - length / 2)
        wall, x = walls.wall(length, *Opening), builder.anywhere(1.0)[0]
        builder.place(wall, x, y, builder.pick(0, math.pi), overlap=True)


def _add_aisles(builder: SceneBuilder, kind: Interior, height: float) -> None:
    (low, high), u = builder.region, builder.uniform
    if kind is Interior.SHOP:
        bays = [furniture.shelf(builder) for _ in range(3)]
        step, aisle = 2.05, u(1.5, 3)
    else:
        bays = [
            industry.rack(builder, min(u(2, 7), height - 0.5)) for _ in range(builder.pick(1, 2))
        ]
        step, aisle = builder.pick(2.8, 2.8, 3.6), u(2.4, 5)
    start, placed = low[0] + u(1.5, 0.4 * (high[0] - low[0])), 0
    for y in np.arange(low[1] + u(0.7, 4), high[1] - 0.7, aisle):
        bay, yaw = builder.pick(*bays), builder.pick(-1, 1) * math.pi / 2
        for x in np.arange(start, high[0] - 1.5, step) if builder.chance(0.8) else ():
            if placed < _MOST_THINGS:
                placed += builder.place(bay, x, y, yaw)


def _cover_floor(builder: SceneBuilder, kind: Interior) -> None:
    """Rugs, patches and painted lines, none of which is in the way."""
    u, z = builder.uniform, 0.001
    for _ in range(builder.pick(0, 0, 1, 2, 4)):
        material = builder.pick(builder.fabric(), builder.fabric(), builder.floor())
        size, z = (builder.log_uniform(0.4, 4), builder.log_uniform(0.4, 3), z), z + 0.002
        solid = builder.pick(Solid.BOX, Solid.BOX, Solid.BOX, Solid.CYLINDER)
        builder.cover(*builder.anywhere(0.5), size, material, builder.any_yaw(), solid)
    if builder.chance(0.8 if kind is Interior.WAREHOUSE else 0.15):
        for _ in range(builder.pick(2, 4, 8)):
            paint = Material(builder.pick((0.8, 0.6, 0.03), (0.8, 0.8, 0.8), builder.colour(1)))
            if builder.chance(0.25):
                paint = replace(builder.face((0.45, 0.35, 0.02), 1, "hazard"), fitted=False)
            (x, y), line, z = builder.anywhere(0.5), u(0.05, 0.15), z + 0.0002
            length, width = builder.log_uniform(1, 25), u(0.8, 3)
            for side in (-0.5, 0.5):
                builder.cover(x, y + side * width, (length, line, z), paint)
                builder.cover(x + side * length, y, (line, width + line, z + 0.0001), paint)
