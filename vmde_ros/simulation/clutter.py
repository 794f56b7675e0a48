"""Small things on tables, and low ones on the floor."""

import math
from dataclasses import replace

from vmde_ros.simulation.materials import RUBBER, Materials
from vmde_ros.simulation.scene import Solid
from vmde_ros.simulation.thing import Thing


def small_item(m: Materials) -> Thing:
    """Paper, a book, a cup, a bottle, a bowl, a cable, a packet or a toy."""
    thing, u, kind = Thing(), m.uniform, m.uniform(0, 1)
    if kind < 0.3:
        thing.box((0, 0, 0), (u(0.12, 0.22), u(0.18, 0.3), m.log_uniform(0.002, 0.07)), m.picture())
    elif kind < 0.45:
        height = u(0.07, 0.14)
        thing.drum((0, 0, 0), 0.07, height, m.pick(m.paint(), m.picture()), 1.15)
        thing.drum((0, 0, height), 0.068, 0.001, m.paint(0))
    elif kind < 0.6:
        width, height, paint = u(0.05, 0.09), u(0.1, 0.22), m.paint(0.7)
        thing.drum((0, 0, 0), width, height, paint)
        thing.drum((0, 0, height / 3), width + 0.002, height / 2, m.picture())
        thing.drum((0, 0, height), width, 0.08, paint, 0.25)
    elif kind < 0.68:
        thing.drum((0, 0, 0), u(0.08, 0.2), u(0.015, 0.1), m.paint(), 1.7)
    elif kind < 0.74:
        x, y, heading, sheath = 0.0, 0.0, 0.0, m.paint(0.1)
        for _ in range(5):
            start, heading = (x, y, 0.004), heading + u(-0.9, 0.9)
            x, y = x + 0.06 * math.cos(heading), y + 0.06 * math.sin(heading)
            thing.rod(start, (x, y, 0.004), 0.007, sheath)
    elif kind < 0.87:
        thing.box((0, 0, 0), (u(0.03, 0.2), u(0.05, 0.25), u(0.03, 0.28)), m.picture())
    else:
        return heap(m, u(0.05, 0.2))
    return thing


def scatter(m: Materials, thing: Thing, depth: float, width: float, z: float, count: int) -> None:
    for _ in range(count):
        foot = m.uniform(-0.4, 0.4) * depth, m.uniform(-0.45, 0.45) * width, z
        thing.include(small_item(m), foot, m.uniform(0, 6.3))


def heap(m: Materials, size: float) -> Thing:
    """A few solids stuck together: whatever else may lie about."""
    thing, u, material = Thing(), m.uniform, m.fabric()
    for number in range(m.pick(1, 2, 4, 6)):
        x, y, z = (size * m.log_uniform(0.15, 1.2) for _ in range(3))
        foot = u(-0.3, 0.3) * size, u(-0.3, 0.3) * size, u(0, 0.15) * size * number
        material = m.pick(material, m.paint(0.6))
        pitch = u(-1, 1) * (number > 0)
        thing.box(foot, (x, y, z), material, m.pick(*Solid), u(0, 6.3), pitch)
    return thing


def bulky_item(m: Materials) -> Thing:
    """A machine, an exhibit or a pile: large, and like nothing that has a name."""
    thing, u, size = Thing(), m.uniform, m.log_uniform(0.5, 1.8)
    material = m.pick(m.paint(), m.board(), m.fabric(), m.face(m.colour(0.3), 0.8, "panels"))
    extents, solid = (size * u(0.4, 1), size * u(0.4, 1.5), size * u(0.15, 1)), m.pick(*Solid)
    thing.box((0, 0, 0), extents, material, solid, taper=m.pick((1, 1), (u(0.4, 1.4),) * 2))
    for _ in range(m.pick(0, 1, 3)):
        foot = u(-0.4, 0.4) * size, u(-0.4, 0.4) * size, u(0.3, 0.9) * extents[2]
        thing.include(heap(m, size * u(0.3, 0.8)), foot)
    thing.depth = size
    return thing


def pendant(m: Materials, ceiling: float) -> Thing:
    """A lamp or a sign that hangs from there."""
    thing, drop, size = Thing(), m.uniform(0.1, 0.35) * ceiling, m.uniform(0.2, 0.9)
    thing.drum((0, 0, ceiling - drop), 0.015, drop, m.metal())
    thing.include(heap(m, size), (0, 0, ceiling - drop - 0.3 * size))
    return thing


def computer(m: Materials) -> Thing:
    thing, case, width = Thing(), m.paint(0), m.uniform(0.35, 0.62)
    lift = m.pick(0.0, 0.1, 0.14)
    screen = m.pick(replace(RUBBER, gloss=0.05), replace(m.picture(), glow=0.7))
    thing.box((-0.1, 0, lift), (0.03, width, 0.62 * width), case)
    thing.box((-0.083, 0, lift + 0.02), (0.004, width - 0.03, 0.62 * width - 0.035), screen)
    thing.drum((-0.12, 0, 0), 0.2, 0.015, case)
    thing.drum((-0.14, 0, 0), 0.05, 0.2, case)
    keys = replace(m.mesh(0.2), colour=case.colour, holes=0, contrast=0.5)
    thing.box((0.17, 0, 0), (0.15, 0.43, 0.02), keys, yaw=m.uniform(-0.2, 0.2))
    thing.ball((0.17, 0.32, -0.01), (0.11, 0.06, 0.045), case)
    return thing


def floor_item(m: Materials) -> Thing:
    """A low box, shoes, a bag, a ball, a small item or a heap."""
    thing, u, kind = Thing(), m.uniform, m.uniform(0, 1)
    if kind < 0.35:
        material = m.pick(m.cardboard(), m.paint(), m.picture(), m.board())
        thing.box((0, 0, 0), (u(0.1, 0.45), u(0.1, 0.5), m.log_uniform(0.05, 0.35)), material)
    elif kind < 0.45:
        leather = m.paint(0.2)
        for y in (-0.07, u(0.06, 0.2)):
            thing.cushion((0, y, 0), (0.27, 0.09, 0.06), leather)
            thing.cushion((-0.07, y, 0.02), (0.12, 0.08, u(0.07, 0.12)), leather)
    elif kind < 0.58:
        thing.cushion((0, 0, 0), (u(0.15, 0.3), u(0.3, 0.6), u(0.15, 0.65)), m.fabric(), u(0, 0.2))
    elif kind < 0.65:
        size = m.log_uniform(0.08, 0.65)
        thing.ball((0, 0, 0), (size, size, size), m.pick(m.paint(0.8), m.fabric()))
    elif kind < 0.75:
        return small_item(m)
    else:
        return heap(m, m.log_uniform(0.15, 0.9))
    return thing


def plant(m: Materials) -> Thing:
    thing, u = Thing(), m.uniform
    pot, height, leaves = u(0.15, 0.45), u(0.3, 1.4), m.foliage(u(1, 2.5))
    thing.drum((0, 0, 0), 0.8 * pot, pot, m.paint(), 1.3)
    for _ in range(m.pick(4, 8, 14)):
        angle, reach, z = u(0, 6.3), u(0.05, 0.35), pot + u(0.3, 1) * height
        x, y = reach * math.cos(angle), reach * math.sin(angle)
        thing.rod((0, 0, pot), (x, y, z), 0.012, replace(leaves, holes=0))
        size = u(0.2, 0.45), u(0.1, 0.35), u(0.03, 0.35)
        thing.box((x, y, z - 0.05), size, leaves, Solid.ELLIPSOID, angle, u(-1, 1))
    thing.depth = 0.7
    return thing
