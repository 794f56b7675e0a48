"""What stands in warehouses and workshops."""

from dataclasses import replace

import numpy as np

from vmde_ros.simulation.materials import RUBBER, Materials
from vmde_ros.simulation.scene import Material, Solid
from vmde_ros.simulation.thing import Thing, corners


def _safety_paint(m: Materials) -> Material:
    usual = (0.8, 0.55, 0.02), (0.8, 0.2, 0.02), (0.03, 0.1, 0.5), (0.6, 0.03, 0.02)
    return Material(m.pick(*usual, m.colour(0.5), m.colour(0.5)), gloss=m.pick(0, 0.05))


def carton(m: Materials) -> Thing:
    """One, or a rough stack."""
    thing, u, z = Thing(), m.uniform, 0.0
    for _ in range(m.pick(1, 1, 2, 4)):
        size = u(0.25, 0.7), u(0.25, 0.7), u(0.15, 0.55)
        thing.box((u(-0.05, 0.05), u(-0.05, 0.05), z), size, m.cardboard(), yaw=u(-0.2, 0.2))
        z += size[2]
    return thing


def _load(m: Materials, thing: Thing, z: float, height: float) -> None:
    material = m.pick(m.cardboard(), m.cardboard(), m.cardboard(), m.paint(), m.picture())
    solid = m.pick(Solid.BOX, Solid.BOX, Solid.BOX, Solid.ROUNDED, Solid.CYLINDER)
    across, layers = m.pick(1, 2, 2), m.pick(1, 2, 3)
    size = 1.15 / across - 0.02, 0.8 / across - 0.02, height / layers - 0.005
    for layer in range(layers):
        for x, y in corners(0.29, 0.2) if across == 2 else [(0.0, 0.0)]:
            if layer < layers - 1 or m.chance(0.8):
                foot = x, y, z + layer * height / layers
                thing.box(foot, size, material, solid, m.uniform(-0.04, 0.04))


def pallet(m: Materials) -> Thing:
    thing, wood = Thing(), m.pick(m.wood(), m.wood(), m.paint())
    stacked = m.pick(1, 1, 1, 1, 4)
    for z in np.arange(stacked) * 0.144:
        for y in (-0.35, 0, 0.35):
            thing.box((0, y, z), (1.2, 0.1, 0.022), wood)
            for x in (-0.53, 0, 0.53):
                thing.box((x, y, z + 0.022), (0.14, 0.1, 0.1), wood)
        for y in np.linspace(-0.34, 0.34, 5):
            thing.box((0, y, z + 0.122), (1.2, 0.12, 0.022), wood)
    if stacked == 1 and m.chance(0.7):
        _load(m, thing, 0.144, m.uniform(0.3, 1.7))
    return thing


def rack(m: Materials, height: float = 3.0) -> Thing:
    """One bay, 2.8 m wide, with its load."""
    thing, u, upright = Thing(), m.uniform, _safety_paint(m)
    beam, depth, post = m.pick(upright, _safety_paint(m)), u(0.6, 1.2), u(0.04, 0.1)
    spacing, first, decked, full = u(0.7, 1.6), m.log_uniform(0.12, 1.6), m.chance(0.6), u(0.2, 1)
    half = 1.39 - post / 2
    for x, y in corners(depth / 2, half):
        thing.box((x, y, 0), (post, post, height), upright)
    for y in (-half, half):
        for number, z in enumerate(np.arange(0.12, height - 0.7, 0.7)):
            x = depth / 2 * (-1) ** number
            thing.rod((x, y, z), (-x, y, z + 0.7), 0.45 * post, upright, Solid.BOX)
    if m.chance(0.3):
        thing.rod((-depth / 2, -half, 0.1), (-depth / 2, half, first + spacing), 0.03, upright)
    levels = [*([-0.1] if first > 0.9 else []), *np.arange(first, height - 0.1, spacing)]
    for z in levels:
        if z > 0:
            for x in (-depth / 2, depth / 2):
                thing.box((x, 0, z), (0.05, 2 * half, 0.1), beam)
            if decked:
                thing.box((0, 0, z + 0.08), (depth, 2 * half, 0.02), beam)
        for y in (-0.88, 0, 0.88):
            if m.chance(full):
                size = depth * u(0.6, 1), u(0.45, 0.82), u(0.3, 0.85) * min(spacing, 1.2)
                material = m.cardboard() if m.chance(0.75) else m.picture()
                thing.box((0, y, z + 0.1), size, material)
    return thing


def trolley(m: Materials) -> Thing:
    """A platform, a service cart or a roll cage."""
    thing, u, frame = Thing(), m.uniform, m.pick(m.metal(), _safety_paint(m))
    x, y, height = u(0.3, 0.55), u(0.22, 0.38), u(0.85, 1.1)
    thing.box((0, 0, 0.13), (2 * x, 2 * y, 0.04), frame)
    shelved = m.chance(0.5)
    for dx, dy in corners(x, y):
        thing.wheel((0.85 * dx, 0.85 * dy, 0.06), 0.12, 0.04, RUBBER)
        if dx < 0 or shelved:
            thing.drum((dx, dy, 0.13), 0.028, height - 0.13, frame)
    thing.rod((-x, -y, height), (-x, y, height), 0.028, frame)
    if shelved:
        thing.box((0, 0, height - 0.1), (2 * x, 2 * y, 0.04), frame)
    elif m.chance(0.4):
        for side in (-y, y):
            thing.box((0, side, 0.17), (2 * x, 0.01, 1.5), m.mesh(1.5))
    if m.chance(0.4):
        thing.box((0, 0, 0.17), (1.5 * x, 1.5 * y, u(0.2, 0.5)), m.cardboard())
    return thing


def lifter(m: Materials) -> Thing:
    """A pallet jack or a forklift."""
    thing, paint, dark = Thing(), _safety_paint(m), m.paint(0)
    for y in (-0.2, 0.2):
        thing.cushion((0.55, y, 0.03), (1.15, 0.16, 0.06), paint)
        thing.wheel((0.95, y, 0.035), 0.07, 0.08, RUBBER)
    if m.chance(0.6):
        thing.box((-0.05, 0, 0.05), (0.16, 0.55, 0.38), paint, taper=(0.7, 0.3))
        thing.wheel((-0.2, 0, 0.09), 0.18, 0.2, RUBBER)
        x = -0.2 - m.uniform(0, 0.3)
        thing.rod((-0.2, 0, 0.15), (x, 0, 1.05), 0.04, dark)
        grip = [(x, 0, 1.0), (x, -0.17, 1.15), (x, 0, 1.22), (x, 0.17, 1.15)]
        for number in range(4):
            thing.rod(grip[number - 1], grip[number], 0.03, dark)
    else:
        thing.cushion((-1.1, 0, 0.15), (1.9, 1.05, 0.85), paint)
        thing.box((-0.95, 0, 2.05), (1.2, 0.95, 0.05), dark)
        for x, y in corners(0.58, 0.47):
            thing.wheel((x - 1.05, y, 0.27), 0.54, 0.2, RUBBER)
            thing.box((x - 0.95, y, 0.9), (0.06, 0.06, 1.15), dark)
            thing.box((-0.08, 0.65 * y, 0.05), (0.1, 0.1, 2.2), dark)
    thing.depth = 3.0
    return thing


def marker(m: Materials) -> Thing:
    """A traffic cone, a bollard, a barrel or a guard rail."""
    thing, u, paint, kind = Thing(), m.uniform, _safety_paint(m), m.uniform(0, 1)
    if kind < 0.25:
        height = u(0.3, 0.75)
        thing.box((0, 0, 0), (0.55 * height, 0.55 * height, 0.03), paint)
        thing.drum((0, 0, 0), 0.4 * height, height, paint, 0.15)
        thing.drum((0, 0, 0.45 * height), 0.26 * height, 0.2 * height, m.paint(0), 0.73)
    elif kind < 0.5:
        striped = replace(m.face(paint.colour, 1, "hazard"), fitted=False)
        thing.drum((0, 0, 0), u(0.06, 0.22), u(0.5, 1.2), m.pick(paint, striped, m.metal()))
    elif kind < 0.75:
        thing.drum((0, 0, 0), 0.57, 0.88, paint)
        for z in (0.28, 0.58, 0.86):
            thing.drum((0, 0, z), 0.6, 0.025, paint)
    else:
        half, height, width = u(0.5, 1.5), u(0.3, 1.1), u(0.03, 0.09)
        for y in (-half, half):
            thing.drum((0, y, 0), width, height, paint)
        for z in (height / 2, height):
            thing.rod((0, -half, z), (0, half, z), width, paint)
    return thing
