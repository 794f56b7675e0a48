"""Furniture of homes and offices, at its real size."""

import math
from dataclasses import replace

import numpy as np

from vmde_ros.simulation.clutter import computer, scatter
from vmde_ros.simulation.materials import LAMP, RUBBER, Materials
from vmde_ros.simulation.scene import Material, Solid
from vmde_ros.simulation.thing import Thing, corners


def _legs(m: Materials, thing: Thing, x: float, y: float, height: float, width: float) -> Material:
    material, solid = m.pick(m.wood(), m.metal()), m.pick(Solid.BOX, Solid.CYLINDER)
    splay, taper = m.pick(1, 1, m.uniform(1, 1.25)), m.pick(1, 1, 0.5)
    for dx, dy in corners(x, y):
        thing.rod((dx, dy, height), (splay * dx, splay * dy, 0), width, material, solid, taper)
    if m.chance(0.3):
        z = m.pick(width / 2, height * 0.3)
        for dy in (-y, y):
            thing.rod((-x, dy, z), (x, dy, z), 0.7 * width, material, solid)
    return material


def chair(m: Materials) -> Thing:
    thing, u = Thing(), m.uniform
    seat, width, cover = u(0.42, 0.5), u(0.4, 0.56), m.pick(m.fabric(), m.board())
    back, padding, half = u(0.33, 0.65), m.pick(0.025, 0.05, 0.1), width / 2 - 0.03
    if m.chance(0.25):
        frame = m.metal()
        thing.drum((0, 0, 0.08), 0.05, seat - 0.1, frame)
        for angle in np.arange(5) * 2 * math.pi / 5:
            x, y = 0.3 * math.cos(angle), 0.3 * math.sin(angle)
            thing.rod((0, 0, 0.12), (x, y, 0.07), 0.035, frame, Solid.BOX)
            thing.wheel((x, y, 0.027), 0.054, 0.04, RUBBER)
    else:
        frame = _legs(m, thing, half, half, seat - padding, u(0.018, 0.05))
    thing.cushion((0, 0, seat - padding), (width, width, padding), cover)
    if m.chance(0.6):
        gap = m.pick(0, 0, 0.5) * back
        thing.cushion((-half - 0.03, 0, seat + gap), (padding, width, back - gap), cover, -0.12)
    else:
        for z in np.linspace(0.3, 0.9, m.pick(2, 3, 4)):
            thing.box((-half - 0.05 * z, 0, seat + z * back), (0.02, 2 * half, 0.05), cover)
    arms = m.chance(0.3)
    for y in (-half, half):
        thing.rod((-half, y, seat - padding), (-half - 0.05, y, seat + 0.9 * back), 0.025, frame)
        if arms:
            thing.cushion((0, y, seat + 0.18), (0.8 * width, 0.05, 0.03), cover)
            thing.rod((0.1, y, seat), (0.1, y, seat + 0.18), 0.025, frame)
    thing.depth = 0.7
    return thing


def stool(m: Materials) -> Thing:
    thing, height = Thing(), m.uniform(0.3, 0.8)
    _legs(m, thing, 0.12, 0.12, height, m.uniform(0.015, 0.04))
    thing.drum((0, 0, height), 0.38, 0.04, m.board())
    return thing


def table(m: Materials, size: tuple[float, float, float] | None = None) -> Thing:
    """Of that depth, width and height, or of any, with a few things on it."""
    thing, u, top = Thing(), m.uniform, m.board()
    depth, width, height = size or (u(0.45, 1), u(0.5, 1.8), m.pick(u(0.3, 0.55), u(0.7, 0.9)))
    thickness, kind = u(0.02, 0.06), u(0, 1)
    outline = Solid.CYLINDER if kind < 0.12 else Solid.BOX
    thing.box((0, 0, height - thickness), (depth, width, thickness), top, outline)
    if kind < 0.18:
        frame = m.metal()
        thing.drum((0, 0, 0), 0.08, height - thickness, frame)
        thing.drum((0, 0, 0), 0.45, 0.025, frame)
    elif kind < 0.35:
        for y in (0.03 - width / 2, width / 2 - 0.03):
            thing.box((0, y, 0), (0.95 * depth, 0.03, height - thickness), top)
        thing.box((-0.3 * depth, 0, height * u(0.1, 0.5)), (0.02, width - 0.06, height * 0.4), top)
    else:
        _legs(m, thing, depth / 2 - 0.06, width / 2 - 0.06, height - thickness, u(0.025, 0.08))
        if kind < 0.6:
            thing.box((0, 0, height - 0.12), (depth - 0.1, width - 0.1, 0.1), top)
    scatter(m, thing, depth, width, height, int(depth * width * m.pick(0, 2, 5, 14)))
    return thing


def dining_set(m: Materials) -> Thing:
    u, seat = m.uniform, chair(m)
    depth, width = u(0.75, 1.2), m.log_uniform(0.8, 3.5)
    thing = table(m, (depth, width, u(0.72, 0.78)))
    for y in np.arange(0.4 - width / 2, width / 2 - 0.3, 0.65):
        for side in (-1, 1):
            if m.chance(0.8):
                foot = side * (depth / 2 + u(-0.05, 0.4)), y, 0
                thing.include(seat, foot, (side + 1) * math.pi / 2 + u(-0.3, 0.3))
    thing.depth = depth + 1.2
    return thing


def desk(m: Materials) -> Thing:
    u = m.uniform
    depth, width, height = u(0.6, 1), u(1.1, 2), u(0.7, 0.78)
    thing = table(m, (depth, width, height))
    for y in m.pick((0,), (0,), (-0.33, 0.33)):
        thing.include(computer(m), (-0.05, y, height), u(-0.4, 0.4))
    scatter(m, thing, depth, width, height, m.pick(0, 4, 12))
    if m.chance(0.5):
        drawers = m.face(m.colour(0.1), 0.8, "panels")
        thing.box((0, width / 2 - 0.3, 0.04), (0.55, 0.42, 0.58), drawers)
    if m.chance(0.7):
        thing.include(chair(m), (depth / 2 + u(0, 0.5), u(-0.3, 0.2), 0), math.pi + u(-0.9, 0.9))
    return thing


def sofa(m: Materials) -> Thing:
    thing, u, cover, seats = Thing(), m.uniform, m.fabric(), m.pick(1, 1, 2, 3, 3, 4)
    depth, seat, lift, arm = u(0.75, 1), u(0.52, 0.75), m.pick(0.01, 0.05, 0.15), u(0.08, 0.25)
    width, height, solid = seats * seat, u(0.7, 1), m.pick(Solid.ROUNDED, Solid.ROUNDED, Solid.BOX)
    _legs(m, thing, depth / 2 - 0.08, width / 2, lift + 0.05, 0.045)
    thing.box((0, 0, lift), (depth - 0.04, width + arm, 0.3 - lift), cover)
    thing.box((0.08 - depth / 2, 0, lift), (0.16, width + arm, height - lift - 0.08), cover, solid)
    armrest = u(0.5, 0.68) - lift
    for y in (-(width + arm) / 2, (width + arm) / 2):
        thing.box((0, y, lift), (depth, arm, armrest), cover, solid)
    for y in (np.arange(seats) + 0.5) * seat - width / 2:
        thing.cushion((0.07, y, 0.29), (depth - 0.14, seat, 0.16), cover)
        thing.cushion((0.24 - depth / 2, y, 0.42), (0.2, seat, height - 0.42), cover, -0.2)
        if m.chance(0.3):
            thing.cushion((0, y, 0.44), (0.13, 0.4, 0.38), m.fabric(), -0.4)
    return thing


def bed(m: Materials) -> Thing:
    thing, u, frame = Thing(), m.uniform, m.board()
    width, lift = m.pick(0.9, 1.4, 1.8), m.pick(0.02, 0.12, 0.22)
    _legs(m, thing, 0.95, width / 2 - 0.05, lift + 0.05, 0.06)
    thing.box((0, 0, lift), (2.05, width + 0.05, 0.35 - lift), frame)
    thing.box((-1.02, 0, 0), (0.05, width + 0.05, u(0.7, 1.2)), frame)
    thing.cushion((0, 0, 0.3), (2, width, 0.24), m.fabric())
    thing.cushion((0.25, 0, u(0.25, 0.4)), (1.6, width + 0.12, 0.28), m.fabric())
    thing.cushion((-0.75, 0, 0.52), (0.4, 0.75 * width, 0.14), m.fabric(), 0.2)
    return thing


def cabinet(m: Materials) -> Thing:
    """A sideboard, a wardrobe, a locker or a white good."""
    thing, u, body = Thing(), m.uniform, m.board()
    depth, width, height = u(0.35, 0.7), u(0.4, 2), m.pick(u(0.35, 0.7), u(0.7, 1.2), u(1.6, 2.2))
    lift = m.pick(0, 0, 0.06, 0.16)
    if lift:
        _legs(m, thing, depth / 2 - 0.05, width / 2 - 0.05, lift, 0.04)
    thing.box((0, 0, lift), (depth, width, height), body)
    front = replace(m.face(body.colour, u(0.3, 1), "panels"), mirror=m.pick(0, 0, 0, 0.1))
    thing.box((depth / 2, 0, lift + 0.02), (0.02, width - 0.03, height - 0.04), front)
    if height < 0.7 and width > 1 and m.chance(0.6):
        screen = m.pick(replace(RUBBER, mirror=0.06), replace(m.picture(), glow=0.6))
        thing.box((0, 0, lift + height + 0.06), (0.04, 0.8 * width, 0.46 * width), screen)
    scatter(m, thing, depth, width, lift + height, m.pick(0, 1, 4))
    return thing


def kitchen(m: Materials) -> Thing:
    thing, units, colour = Thing(), m.pick(2, 3, 5, 6), m.colour(0.4)
    front, width = replace(m.face(colour, 0.7, "panels"), gloss=m.pick(0, 0.1)), 0.6 * units
    thing.box((-0.03, 0, 0), (0.52, width, 0.1), m.paint(0))
    thing.box((0, 0, 0.87), (0.63, width, 0.04), m.board())
    overhead = m.chance(0.6)
    for y in (np.arange(units) + 0.5) * 0.6 - width / 2:
        thing.box((0, y, 0.1), (0.58, 0.6, 0.77), front)
        if overhead:
            thing.box((-0.13, y, 1.45), (0.34, 0.6, 0.7), front)
        if m.chance(0.25):
            thing.box((-0.08, y, 0.91), (0.35, 0.4, 0.35), m.face(m.colour(0), 1, "panels"))
    scatter(m, thing, 0.6, width, 0.91, units * m.pick(0, 1, 4))
    return thing


def shelf(m: Materials) -> Thing:
    thing, u, body = Thing(), m.uniform, m.board()
    depth, width, height, spacing = u(0.25, 0.5), u(0.6, 2), u(0.8, 2.2), u(0.3, 0.5)
    if m.chance(0.6):
        for y in (-width / 2, width / 2):
            thing.box((0, y, 0), (depth, 0.025, height), body)
        if m.chance(0.7):
            thing.box((-depth / 2, 0, 0), (0.01, width, height), body)
    else:
        for x, y in corners(depth / 2, width / 2):
            thing.box((x, y, 0), (0.03, 0.03, height), body)
    for z in np.linspace(0.08, height - 0.025, 1 + max(round(height / spacing), 1)):
        thing.box((0, 0, z), (depth, width, 0.025), body)
        if m.chance(0.55) and z < height - 0.1:
            filled, books = u(0.4, 1), replace(m.face((0.4, 0.4, 0.4), 1, "books"), holes=0)
            foot = 0, u(-0.5, 0.5) * (1 - filled) * width, z + 0.025
            thing.box(foot, (0.8 * depth, filled * width, 0.65 * spacing), books)
        else:
            scatter(m, thing, depth, width, z + 0.025, m.pick(0, 2, 4))
    return thing


def bin_(m: Materials) -> Thing:
    thing, u = Thing(), m.uniform
    width, height, flare = u(0.15, 0.45), u(0.25, 0.85), m.pick(1, u(1, 1.4))
    solid, material = m.pick(Solid.CYLINDER, Solid.BOX), m.pick(m.paint(0.6), m.metal(), m.fabric())
    thing.box((0, 0, 0), (width, width, height), material, solid, taper=(flare, flare))
    lid = flare * width * m.pick(0.92, 1.08)
    thing.box((0, 0, height - 0.02), (lid, lid, 0.025), m.paint(0.1), solid)
    return thing


def stand(m: Materials) -> Thing:
    """A lamp, a sign or a whiteboard on a thin pole."""
    thing, u, frame = Thing(), m.uniform, m.metal()
    height = u(0.8, 1.6)
    thing.drum((0, 0, 0), u(0.02, 0.05), height, frame)
    if m.chance(0.6):
        thing.drum((0, 0, 0), 0.3, 0.03, frame)
    else:
        for angle in (0, 2.1, 4.2):
            thing.rod((0, 0, 0.5), (0.35 * math.cos(angle), 0.35 * math.sin(angle), 0), 0.02, frame)
    if m.chance(0.5):
        thing.drum((0, 0, height), 0.4, 0.28, replace(LAMP, glow=u(0, 1.5)), 0.6)
    else:
        thing.box((0.03, 0, height - 0.3), (0.02, u(0.3, 1.2), u(0.3, 0.8)), m.picture())
    thing.depth = 0.6
    return thing


def frame(m: Materials) -> Thing:
    """A tangle of tubes: exercise machines, easels, drying racks and the like."""
    thing, u, paint = Thing(), m.uniform, m.paint(0.5)
    reach, height, width = u(0.25, 0.7), u(0.5, 1.5), u(0.02, 0.07)
    ends = [(x, y * 0.6, width / 2) for x, y in corners(reach, reach)]
    for _ in range(m.pick(3, 5, 8)):
        end = u(-reach, reach), u(-0.4, 0.4) * reach, u(0.3, 1) * height
        for start in (m.pick(*ends), ends[len(ends) % 4]):
            thing.rod(start, end, width, paint)
        ends.append(end)
        if m.chance(0.4):
            thing.cushion(end, (u(0.1, 0.4), u(0.1, 0.3), u(0.05, 0.3)), m.paint(), u(-1, 1))
    thing.depth = 2 * reach
    return thing


def partition(m: Materials) -> Thing:
    """A screen of one or more panels, often bare."""
    thing, u = Thing(), m.uniform
    material = m.pick(m.wall(), m.wall(), m.fabric(), m.board(), m.mesh(u(1, 4)))
    height, x, y, fold = u(0.6, 2.2), 0.0, 0.0, m.pick(0, u(0.3, 1))
    for number in range(m.pick(1, 2, 4)):
        width, yaw = u(0.5, 1.2), fold * (-1) ** number
        dx, dy = -width * math.sin(yaw), width * math.cos(yaw)
        thing.box((x + dx / 2, y + dy / 2, 0), (0.04, width, height), material, yaw=yaw)
        x, y = x + dx, y + dy
    thing.depth = 1.0
    return thing
