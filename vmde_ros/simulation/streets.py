"""Roads with their traffic, and yards and parks."""

import math

import numpy as np

from vmde_ros.simulation import furniture, industry
from vmde_ros.simulation.clutter import floor_item, heap
from vmde_ros.simulation.outdoors import (
    bank,
    barrier,
    bollards,
    bridge,
    building,
    bush,
    pole,
    shelter,
    tree,
)
from vmde_ros.simulation.people import bicycle, cyclist, person
from vmde_ros.simulation.scene import Material, Scene
from vmde_ros.simulation.scene_builder import SceneBuilder
from vmde_ros.simulation.thing import Thing
from vmde_ros.simulation.vehicles import car, lorry

_LANE = 3.3  # metres
_BEHIND = 25.0
_ON_THE_PAVEMENT = (pole, pole, pole, person, industry.marker, furniture.bin_, bicycle, shelter)


def build_street(builder: SceneBuilder, length: float, speed: float) -> Scene:
    """A road along x, with one lane at y = 0 and traffic that travels at about `speed`."""
    u, pick = builder.uniform, builder.pick
    grey = builder.log_uniform(0.06, 0.35)
    kinds = "speckle", "speckle", "speckle", "grain", "surface_photograph", "bricks"
    builder.ground(builder.textured(builder.tint(0.06, grey), 5, pick(0.2, 0.5, 0.9), *kinds))
    lanes = [_LANE * lane for lane in range(-pick(0, 0, 1, 2), pick(1, 2, 2, 3))]
    edges = lanes[0] - pick(2, 2.3, 4.2, u(2, 9)), lanes[-1] + pick(2, 2.3, 4.2, u(2, 9))
    builder.region = np.array([0, edges[0] + 0.5]), np.array([length - 45, edges[1] - 0.5])
    in_town = builder.chance(0.35)
    crossing = u(8, length) if builder.chance(0.55) else length + 30
    _paint_road(builder, lanes, length, crossing)
    trees = [tree(builder) for _ in range(4)]
    for side, edge, lane in ((-1, edges[0], lanes[0]), (1, edges[1], lanes[-1])):
        for start, end in ((-_BEHIND, crossing - 6), (crossing + 6, length + 20)):
            if end > start:
                _build_roadside(builder, side, edge, (start, end), trees, in_town)
        if abs(edge - lane) > 4:
            _park_cars(builder, edge - side * 1.05, length)
    _close_horizon(builder, (length / 2, 0), (length / 2 + u(30, 80), u(45, 130)), trees)
    if builder.chance(0.2):
        x = u(15, length)
        builder.place(bridge(builder, 2 * max(map(abs, edges))), x, 0, u(-0.3, 0.3), overlap=True)
    _add_traffic(builder, lanes, length, speed)
    for _ in range(pick(0, 0, 1, 3)):
        heading = pick(-1, 1) * math.pi / 2
        velocity = 0.0, u(0, 7) * math.sin(heading), 0.0
        builder.place(car(builder), crossing + u(-3, 3), u(-25, 25), heading, velocity)
    for _ in range(pick(0, 2, 5, 10)):
        maker, pace, yaw = pick((person, 1.3, u(0, 6.3)), (cyclist, u(2, 6), u(-0.3, 0.3)))
        velocity = pace * math.cos(yaw), pace * math.sin(yaw), 0.0
        builder.place(maker(builder), u(3, length - 25), u(*edges), yaw, velocity)
    return builder.finish(True, u(0.05, 0.3) * builder.chance(0.08), builder.chance(0.92))


def build_yard(builder: SceneBuilder) -> Scene:
    """Grass, gravel or paving around the builder's path, with things lying about."""
    u, pick = builder.uniform, builder.pick
    low, high = builder.enclose(u(12, 30), u(12, 30))
    builder.ground(pick(builder.grass(), builder.paving()))
    for number in range(pick(0, 1, 3)):
        size = u(5, 40), u(1.2, 6), 0.002 * (number + 1)
        material = pick(builder.grass(), builder.paving())
        builder.cover(*builder.anywhere(0), size, material, builder.any_yaw())
    trees = [tree(builder) for _ in range(4)]
    for _ in range(pick(0, 1, 3)):
        builder.place(barrier(builder, u(4, 25)), *builder.anywhere(-3), builder.any_yaw())
    makers = (bush, bush, pole, person, car, bicycle, floor_item, industry.marker, industry.pallet)
    for _ in range(pick(8, 20, 45)):
        maker = pick(*makers, furniture.bin_, furniture.chair, furniture.table, None, None)
        thing = maker(builder) if maker else pick(*trees, heap(builder, u(0.1, 1)))
        builder.place(thing, *builder.anywhere(-4), builder.any_yaw(0.2))
    reach = (high - low) / 2 + builder.log_uniform(10, 60)
    _close_horizon(builder, tuple((low + high) / 2), tuple(reach), trees)
    return builder.finish(True, traced=builder.chance(0.9))


def _paint_road(builder: SceneBuilder, lanes: list[float], length: float, crossing: float) -> None:
    u, paint = (
        builder.uniform,
        Material(builder.pick((0.7, 0.7, 0.7), (0.5, 0.5, 0.5), (0.7, 0.5, 0.1))),
    )
    for y in (lanes[0] - _LANE, *lanes) if builder.chance(0.75) else ():
        period = builder.pick(2.0, 6.0, 9.0, 12.0)
        dash = builder.pick(0.4, 0.5, 1.0) * period
        for x in np.arange(-10, length, period):
            builder.cover(x, y + _LANE / 2, (dash, 0.14, 0.004), paint)
    if builder.chance(0.4):
        for y in np.arange(lanes[0] - 1, lanes[-1] + 1.5, 1.0):
            builder.cover(crossing - 9, y, (3, 0.5, 0.005), paint)
    for number in range(builder.pick(0, 3, 8)):
        size = u(0.5, 9), u(0.5, 2.5), 0.001 + 0.0002 * number
        builder.cover(*builder.anywhere(0), size, builder.concrete())


def _build_roadside(
    builder: SceneBuilder,
    side: int,
    edge: float,
    span: tuple[float, float],
    trees: list[Thing],
    in_town: bool,
) -> None:
    u, pick, chance = builder.uniform, builder.pick, builder.chance
    middle, length, pavement = (span[0] + span[1]) / 2, span[1] - span[0], u(1.2, 5)
    kerb = pick(0.01, u(0.08, 0.16), u(0.08, 0.16))
    for offset, width, height, material in (
        (0.08, 0.16, kerb + 0.004, builder.concrete()),
        (
            0.1 + pavement / 2,
            pavement,
            kerb,
            pick(builder.paving(), builder.paving(), builder.grass()),
        ),
        (pavement + 40, 80, kerb - 0.003, pick(builder.grass(), builder.grass(), builder.paving())),
    ):
        foot, size = (middle, edge + side * offset, 0), (length, width, height)
        builder.add(foot, size, material, drivable=kerb < 0.05)
    if in_town:
        setback, built_up, wooded = pavement + pick(0, 0, u(0, 15)), 1.0, pick(0, 0.1, 0.3)
    else:
        setback = pavement + pick(u(0, 6), u(3, 22), u(10, 50))
        built_up, wooded = pick(0, 0, 0.5, 0.9), pick(0.1, 0.3, 0.7, 1)
        if chance(0.3):
            mound = bank(builder, length)
            builder.place(mound, middle, edge + side * (u(0.3, 4) + mound.depth / 2), overlap=True)
    x, bend = span[0] + 6, pick(0, 0, u(0, 0.7))
    while x < span[1] - 6:
        if chance(built_up):
            house = building(builder)
            y = edge + side * (setback + house.depth / 2 + u(0, 1))
            builder.place(house, x, y, u(-bend, bend) - side * math.pi / 2, overlap=True)
        x += u(8, 13) if in_town else u(10, 20)
    if chance(0.2 if in_town else 0.65):
        y = edge + side * pick(0.5, pavement, pavement, pavement + u(0, 8))
        builder.place(barrier(builder, length * u(0.3, 1)), middle, y, overlap=True)
    if chance(0.5 if in_town else 0.15):
        builder.place(bollards(builder, u(5, 40)), u(*span), edge + side * 0.4, overlap=True)
    for x in np.arange(span[0], span[1], 4.0):
        for _ in range(chance(wooded) + chance(wooded - built_up)):
            thing, offset = pick(*trees, bush(builder)), builder.log_uniform(1.2, 45)
            builder.place(thing, x + u(-2, 2), edge + side * offset, u(0, 6.3), overlap=True)
        if chance(0.6 if in_town else 0.25):
            maker = pick(*_ON_THE_PAVEMENT)
            thing = Thing()
            thing.include(maker(builder), (0, 0, kerb))
            y = edge + side * u(0.3, pavement)
            builder.place(thing, x + u(-2, 2), y, math.pi + u(-0.4, 0.4), overlap=True)


def _park_cars(builder: SceneBuilder, y: float, length: float) -> None:
    full, cars = builder.uniform(0.2, 1), [car(builder) for _ in range(5)]
    yaw = builder.pick(0, 0, math.pi)
    for x in np.arange(-5, length - 10, 6.0):
        if builder.chance(full):
            builder.place(builder.pick(*cars), x, y + builder.uniform(-0.2, 0.2), yaw)


def _add_traffic(builder: SceneBuilder, lanes: list[float], length: float, speed: float) -> None:
    """Slow traffic is dense, and has lorries close by. Each lane has a pace of its own."""
    u = builder.uniform
    gap = builder.log_uniform(2, 10) if speed < 2.5 else builder.log_uniform(8, 90)
    lorries = builder.pick(0.05, 0.2, 0.5)
    for lane in lanes:
        oncoming = lane > 0 and builder.chance(0.5)
        pace = (speed + 0.5) * (u(0.8, 1.2) if lane == 0 else u(0.2, 1.6)) * (-1 if oncoming else 1)
        x = u(-10, gap)
        while x < length - 15:
            vehicle = (lorry if builder.chance(lorries) else car)(builder)
            yaw = math.pi * oncoming + u(-0.03, 0.03)
            builder.place(vehicle, x + vehicle.depth / 2, lane + u(-0.4, 0.4), yaw, (pace, 0, 0))
            x += vehicle.depth + gap * u(0.5, 1.5)


def _close_horizon(
    builder: SceneBuilder, centre: tuple[float, ...], reach: tuple[float, ...], trees: list[Thing]
) -> None:
    houses = [building(builder) for _ in range(2)]
    choices = builder.pick(trees, houses, trees + houses)
    for angle in np.linspace(0, 2 * math.pi, builder.pick(15, 45, 70), endpoint=False):
        out = builder.uniform(1, 1.3)
        x, y = out * reach[0] * math.cos(angle), out * reach[1] * math.sin(angle)
        builder.place(
            builder.pick(*choices), centre[0] + x, centre[1] + y, angle + math.pi, check=False
        )
