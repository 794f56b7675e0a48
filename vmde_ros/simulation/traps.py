"""Things that block the way and do not look it: no foot below them, or the floor's own look."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from vmde_ros.simulation.clutter import heap, scatter
from vmde_ros.simulation.materials import Materials
from vmde_ros.simulation.scene import Material, Solid
from vmde_ros.simulation.thing import Thing


def any_trap(m: Materials, floor: Material, ceiling: float) -> Thing:
    """Its front runs along y through the origin."""
    kind = m.uniform(0, 1)
    if kind < 0.45:
        return _rail(m)
    if kind < 0.6:
        return _deck(m)
    if kind < 0.7:
        return _cantilever(m)
    if kind < 0.77:
        return _hanging_load(m, ceiling)
    return _platform(m, floor) if kind < 0.94 else _poster(m)


def _finish(m: Materials) -> Material:
    striped = replace(m.face(m.colour(0.9), 1, "hazard"), fitted=False)
    return m.pick(m.paint(), m.paint(), m.board(), m.metal(), striped)


def _rail(m: Materials) -> Thing:
    """A bar, a belt or a slack rope, between posts or piers."""
    thing, u, material = Thing(), m.uniform, _finish(m)
    half, height = m.log_uniform(0.4, 1.7), m.log_uniform(0.1, 1.2)
    thickness, slack = m.log_uniform(0.018, 0.12), m.chance(0.2) * u(0.1, 0.5) * height
    post, width = m.pick(material, _finish(m)), m.pick(thickness, u(0.03, 0.08), u(0.03, 0.4))
    solid, top = m.pick(Solid.BOX, Solid.CYLINDER), height + m.pick(0, 0.05, u(0, 1.2))
    for y in (-half, half):
        thing.box((-width / 2, y, 0), (width, width, top), post, solid)
    for z in m.pick((1,), (1,), (1,), (1, 0.5)):
        level = z * height - thickness / 2
        points = [(0.0, y * half, level - z * slack * (1 - y * y)) for y in np.linspace(-1, 1, 9)]
        for start, end in pairwise(points if slack else points[::8]):
            thing.rod(start, end, thickness, material, solid)
    return thing


def _deck(m: Materials) -> Thing:
    """A bench, a conveyor or a wide table."""
    thing, u, material = Thing(), m.uniform, m.pick(m.board(), _finish(m))
    half, depth, height = u(0.5, 1.5), m.log_uniform(0.2, 1.3), m.log_uniform(0.15, 1.1)
    thickness, leg = m.log_uniform(0.02, 0.12), u(0.025, 0.08)
    thing.box((-depth / 2, 0, height - thickness), (depth, 2 * half, thickness), material)
    legs, inset = m.pick(material, m.metal()), m.pick(leg, leg, u(0, 0.3))
    for x in (-leg, leg - depth):
        for y in (inset - half, half - inset):
            thing.box((x, y, 0), (leg, leg, height - thickness), legs)
    scatter(m, thing, 0, 2 * half, height, m.pick(0, 0, 3))
    return thing


def _cantilever(m: Materials) -> Thing:
    """A boom, a tray or a drawer that juts out of a body at one side or behind it."""
    thing, u, material = Thing(), m.uniform, _finish(m)
    reach, height, body = u(0.4, 1.6), m.log_uniform(0.12, 1.1), m.log_uniform(0.08, 0.8)
    size = m.log_uniform(0.04, 0.6), reach, m.log_uniform(0.025, 0.25)
    thing.box((-size[0] / 2, 0, height), size, material)
    if m.chance(0.7):
        foot, width = (-size[0] / 2, m.pick(-0.5, 0.5) * (reach + body), 0.0), body
    else:
        foot, width = (-size[0] - body / 2, 0.0, 0.0), reach * u(0.2, 1.3)
    thing.box(foot, (body, width, height + size[2] + u(0, 1)), m.pick(material, m.board()))
    return thing


def _hanging_load(m: Materials, ceiling: float) -> Thing:
    thing, size, height = Thing(), m.uniform(0.2, 0.8), m.log_uniform(0.15, 1.2)
    thing.drum((0, 0, height), m.uniform(0.008, 0.03), ceiling - height, m.metal())
    thing.include(heap(m, size), (0, 0, height))
    return thing


def _platform(m: Materials, floor: Material) -> Thing:
    """A step, a plinth or a flat crate, mostly of what the floor is made of."""
    thing, material = Thing(), m.pick(floor, floor, m.floor(), m.paint(0))
    size = m.log_uniform(0.25, 3), m.log_uniform(0.25, 3), m.log_uniform(0.06, 0.35)
    thing.box((-size[0] / 2, 0, 0), size, material)
    return thing


def _poster(m: Materials) -> Thing:
    """A picture that reaches the floor, and shows a depth that is not there."""
    thing, picture = Thing(), m.face((0.5, 0.5, 0.5), 0.95, "photograph")
    thing.box((0, 0, 0), (0.04, m.uniform(0.7, 2.5), m.uniform(1.2, 2.2)), picture)
    return thing
