"""Trees, buildings and street furniture."""

from dataclasses import replace

import numpy as np

from vmde_ros.simulation.materials import Materials
from vmde_ros.simulation.scene import Material, Solid
from vmde_ros.simulation.thing import Thing, corners


def tree(m: Materials) -> Thing:
    thing, u = Thing(), m.uniform
    trunk, crown, fork = m.log_uniform(0.15, 0.8), u(3, 11), u(1.2, 4.5)
    shade = u(0.03, 0.2)
    bark = m.textured((shade, 0.8 * shade, 0.6 * shade), 2, 1, "wood", "grain")
    leaves = m.foliage(u(3, 7))
    thing.rod(
        (0, 0, -0.1), (u(-0.2, 0.2), u(-0.2, 0.2), fork + 0.4 * crown), trunk, bark, taper=0.6
    )
    if m.chance(0.12):
        for level in range(4):
            width = crown * (0.8 - 0.17 * level)
            thing.drum((0, 0, fork / 2 + 0.3 * crown * level), width, 0.55 * crown, leaves, 0.1)
    else:
        for number in range(m.pick(14, 20, 28)):
            x, y, z = u(-0.35, 0.35) * crown, u(-0.35, 0.35) * crown, fork + u(0, 0.8) * crown
            size = crown * u(0.3, 0.6)
            thing.box((x, y, z), (size, size, 0.7 * size), leaves, Solid.ELLIPSOID, u(0, 6.3))
            if number < 4:
                thing.rod((0, 0, fork), (x, y, z + size / 3), 0.35 * trunk, bark, taper=0.4)
    thing.depth = crown
    return thing


def bush(m: Materials) -> Thing:
    thing, u = Thing(), m.uniform
    size = m.log_uniform(0.5, 4)
    leaves = m.foliage(u(1.5, 4))
    for _ in range(m.pick(3, 6)):
        foot = u(-0.5, 0.5) * size, u(-0.5, 0.5) * size, u(-0.3, 0.1) * size
        extents = size * u(0.5, 1), size * u(0.5, 1), size * u(0.6, 1.1)
        thing.box(foot, extents, leaves, Solid.ELLIPSOID, u(0, 6.3))
    return thing


def building(m: Materials) -> Thing:
    thing, u = Thing(), m.uniform
    depth, width, storey, storeys = u(8, 14), u(8, 20), u(2.8, 3.6), m.pick(1, 2, 2, 3, 4, 5, 7)
    height, colour = storeys * storey + 0.5, m.pick(m.pale(), m.pale(), m.colour(0.5))
    plain = m.textured(colour, 2.5, 0.6, "bricks", "speckle", "speckle", "slabs", "stripes")
    if m.chance(0.5):
        glazed = replace(m.face(colour, 0.95, "windows"), fitted=False, repeat=4 * storey)
        thing.box((0, 0, 0), (depth, width, height), glazed)
    else:
        thing.box((0, 0, 0), (depth, width, height), plain)
        pane = Material((0.02, 0.025, 0.03), mirror=u(0.05, 0.4))
        trim, wide, balconies = m.paint(0.1), u(0.9, 2), m.chance(0.2)
        for z in np.arange(min(storeys, 4)) * storey + 1.1:
            for y in np.arange(1.5 - width / 2, width / 2 - 1, wide + 1.4):
                thing.box((0, y, z - 0.1), (depth + 0.1, wide + 0.2, 1.7), trim)
                thing.box((0, y, z), (depth + 0.12, wide, 1.5), pane)
            thing.box((0, 0, z), (wide, width + 0.05, 1.5), pane)
            if balconies and z > 2:
                thing.box((depth / 2 + 0.5, 0, z - 1), (1, 0.6 * width, 1), trim)
    thing.box((0, 0, 0), (depth + 0.16, width + 0.16, u(0.3, 1)), m.paving())
    thing.box((depth / 2, u(-3, 3), 0), (0.25, m.pick(1.1, 2.6), 2.3), m.board())
    if m.chance(0.3):
        thing.box((depth / 2, u(-2, 2), 2.6), (m.pick(0.3, 2.5), u(2, 6), 0.7), m.picture())
    roof = m.textured(m.pick((0.25, 0.07, 0.04), (0.06, 0.06, 0.07)), 4, 0.6, "bricks")
    rise, ridge = m.pick((0.3, 1.0), (u(2, 4.5), 0.02))
    thing.box((0, 0, height), (depth + 0.6, width + 0.4, rise), roof, taper=(ridge, m.pick(1, 0.7)))
    return thing


def pole(m: Materials) -> Thing:
    """A street lamp, a road sign or a traffic light."""
    thing, u, metal, kind = Thing(), m.uniform, m.metal(), m.uniform(0, 1)
    height = u(4, 9) if kind < 0.35 else u(2, 3.2)
    thing.drum((0, 0, 0), u(0.025, 0.035) * height, height, metal, 0.7)
    if kind < 0.35:
        reach = u(-2, 2)
        thing.rod((0, 0, height), (0, reach, height + 0.3), 0.07, metal)
        thing.cushion((0, reach, height + 0.2), (0.3, 0.7, 0.15), metal)
    elif kind < 0.5:
        thing.box((0.1, 0, height - 0.3), (0.25, 0.3, 0.9), m.paint(0))
        thing.ball((0.2, 0, height + 0.3), (0.1, 0.2, 0.2), Material(m.colour(1), glow=2))
    elif kind < 0.75:
        thing.rod((0.04, 0, height), (0.06, 0, height), 0.65, m.paint(0.9))
        thing.rod((0.03, 0, height), (0.07, 0, height), 0.45, m.picture())
    else:
        thing.box(
            (0.06, 0, height - 0.5), (0.04, m.log_uniform(0.4, 2.5), u(0.4, 1.4)), m.picture()
        )
    return thing


def bollards(m: Materials, length: float) -> Thing:
    """A row along x."""
    thing, paint = Thing(), m.pick(m.metal(), m.paint(0.6))
    width, height = m.log_uniform(0.05, 0.25), m.uniform(0.6, 1.2)
    for x in np.arange(-length / 2, length / 2, m.uniform(1.2, 4)):
        thing.drum((x, 0, 0), width, height, paint)
    return thing


def shelter(m: Materials) -> Thing:
    """A bus stop, a kiosk or a hoarding."""
    thing, u, frame = Thing(), m.uniform, m.metal()
    depth, width, height = u(0.2, 2.5), u(1, 6), u(1.4, 3)
    for x, y in corners(depth / 2, width / 2):
        thing.box((x, y, 0), (0.08, 0.08, height), frame)
    thing.box((0, 0, height), (depth + 0.4, width + 0.4, u(0.05, 0.4)), m.paint())
    lift, thickness = m.pick(0, 0.2, 0.5 * height), m.pick(0.05, depth)
    panel = m.pick(m.picture(), m.paint(), m.face(m.colour(0.3), 1, "panels"))
    thing.box(((thickness - depth) / 2, 0, lift), (thickness, width, height - lift), panel)
    return thing


def bank(m: Materials, length: float) -> Thing:
    """A long mound along x. Its `depth` is its width."""
    thing, width = Thing(), m.log_uniform(6, 40)
    height = m.uniform(0.02, 0.2) * width
    thing.box((0, 0, 0), (length, width, height), m.grass(), taper=(0.7, m.uniform(0.05, 0.5)))
    thing.depth = width
    return thing


def barrier(m: Materials, length: float) -> Thing:
    """A fence, a hedge, a crash barrier or a tiled wall, along x."""
    thing, u, kind = Thing(), m.uniform, m.uniform(0, 1)
    height = u(0.7, 2.4)
    if kind < 0.15:
        hedge = replace(m.foliage(2.5), holes=0)
        thing.cushion((0, 0, -0.3), (length, u(0.6, 1.4), height + 0.3), hedge)
    elif kind < 0.3:
        leaves, reach = m.foliage(u(1.5, 4)), min(length, 60) / 2
        for x in np.arange(-reach, reach, 0.6 * height):
            size = height * u(0.8, 1.6), height * u(0.6, 1), height * u(1, 2.2)
            thing.ball((x, u(-0.2, 0.2) * height, -0.3 * size[2]), size, leaves)
    elif kind < 0.55:
        tiled = m.textured(m.colour(0.3), 2.5, 1, "bricks", "slabs", "tiles", "stripes", "planks")
        thing.box((0, 0, 0), (length, 0.25, height * m.pick(0.4, 1, 1.8)), tiled)
    else:
        metal, height = m.metal(), 0.75 if kind < 0.68 else height
        for x in np.arange(-length / 2, length / 2, 2.5):
            thing.box((x, 0, 0), (0.08, 0.08, height), metal)
        if kind < 0.68:
            thing.cushion((0, 0, 0.45), (length, 0.16, 0.3), metal)
        else:
            thing.box((0, 0, 0.05), (length, 0.02, height - 0.05), m.mesh(u(1, 2.5)))
    return thing


def bridge(m: Materials, span: float) -> Thing:
    """Across the road, along y, with piers outside `span`."""
    thing, u, concrete = Thing(), m.uniform, m.concrete()
    height, depth = u(4.5, 8), u(3, 14)
    thing.box((0, 0, height), (depth, 160, u(0.8, 1.8)), concrete)
    thing.box((-depth / 2, 0, height + 1), (0.03, 160, 1.8), m.mesh(3))
    for y in span / 2 + np.arange(1, 70, 18):
        for side in (-1, 1):
            thing.box((0, side * y, 0), (0.5 * depth, 1, height), concrete)
    return thing
