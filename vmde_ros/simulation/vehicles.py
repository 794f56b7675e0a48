"""Cars, vans, buses and lorries."""

from dataclasses import replace

from vmde_ros.simulation.materials import RUBBER, Materials
from vmde_ros.simulation.scene import Material, Solid
from vmde_ros.simulation.thing import Thing, corners

_PLATE = Material((0.8, 0.8, 0.75))


def _paint(m: Materials) -> Material:
    return Material(m.colour(0.3), gloss=m.uniform(0, 0.08), mirror=m.uniform(0.02, 0.12))


def _glass(m: Materials) -> Material:
    return replace(m.textured((0.02, 0.025, 0.03), 3, 1, "dapple"), mirror=m.uniform(0.04, 0.25))


def _axles(m: Materials, thing: Thing, places: list[float], width: float, diameter: float) -> None:
    hub = m.metal()
    for x in places:
        for y in (0.1 - width / 2, width / 2 - 0.1):
            thing.wheel((x, y, diameter / 2), diameter, 0.24, RUBBER)
            thing.wheel((x, y, diameter / 2), 0.6 * diameter, 0.26, hub)


def _lights(m: Materials, thing: Thing, length: float, width: float, z: float) -> None:
    red = Material((0.5, 0.01, 0.01), glow=m.pick(0, 0, 1.5))
    size = 0.2, m.uniform(0.15, 0.4), m.uniform(0.1, 0.25)
    for x, y in corners(length / 2 - 0.08, width / 2 - 0.24):
        thing.cushion((x, y, z - 0.1 * (x > 0)), size, _PLATE if x > 0 else red)
    trim = m.pick(RUBBER, m.paint(0))
    for x in (-length / 2, length / 2):
        thing.box((x, 0, 0.5), (0.04, 0.5, 0.11), _PLATE)
        thing.cushion((0.95 * x, 0, 0.25), (0.25, 0.92 * width, 0.2), trim)
    thing.box((length / 2, 0, z - 0.12), (0.03, 0.4 * width, 0.16), RUBBER)


def car(m: Materials) -> Thing:
    thing, u, paint = Thing(), m.uniform, _paint(m)
    van = m.chance(0.22)
    length, width = (u(4.6, 6), u(1.85, 2.05)) if van else (u(3.6, 4.9), u(1.62, 1.88))
    roof = u(1.85, 2.6) if van else u(1.38, 1.7)
    waist = 1.15 if van else 0.62 * roof
    thing.cushion((0, 0, 0.2), (length, width, waist - 0.13), paint)
    thing.box((0, 0, 0.16), (0.85 * length, width - 0.1, 0.3), RUBBER)
    cabin = length * (0.84 if van else u(0.6, 0.76))
    x = (cabin - length) / 2 + (0.06 if van else u(0.05, 0.2) + m.pick(0, 0.3))
    taper, base = (0.88, 0.9) if van else (u(0.55, 0.72), 0.8), waist - 0.05
    thing.box((x, 0, base), (cabin, width - 0.12, roof - base - 0.04), _glass(m), taper=taper)
    top = cabin * taper[0], (width - 0.12) * taper[1]
    thing.cushion((x, 0, roof - 0.09), (top[0] + 0.12, top[1] + 0.08, 0.1), paint)
    for dx, dy in corners(0.5, 0.5):
        for along in (dx, 0.15 * dx):
            start = x + along * cabin, dy * (width - 0.17), base
            thing.rod(start, (x + along * top[0], dy * (top[1] - 0.04), roof - 0.06), 0.09, paint)
        thing.cushion((x + 0.4 * cabin, dy * (width + 0.1), waist), (0.08, 0.2, 0.12), paint)
    if van and m.chance(0.6):
        thing.cushion((x - 0.12 * cabin, 0, 0.5), (0.77 * cabin, width, roof - 0.48), paint)
    _axles(m, thing, [-0.3 * length, 0.31 * length], width, u(0.6, 0.72))
    _lights(m, thing, length, width, waist - 0.25)
    return thing


def lorry(m: Materials) -> Thing:
    """With a box, a flat bed or a tank; or a bus."""
    thing, u, paint, kind = Thing(), m.uniform, _paint(m), m.uniform(0, 1)
    length, width, height = u(6, 14), u(2.2, 2.55), u(2.8, 3.9)
    load = m.pick(paint, _paint(m), m.face(m.colour(0.4), u(0.3, 0.9), "text", "panels", "stripes"))
    thing.box((0, 0, 0.45), (length - 0.2, width - 0.5, 0.6), RUBBER)
    if kind < 0.2:
        thing.box((0, 0, 0.3), (length, width, 2.8), paint)
        thing.box((0, 0, 1.4), (length + 0.02, width - 0.3, 1.2), _glass(m))
        thing.box((0, 0, 1.4), (length - 0.6, width + 0.02, 1.1), _glass(m))
    else:
        x, cab, bed = length / 2 - 1, min(height, u(2.4, 3.5)), length - 2.2
        thing.box((x, 0, 0.45), (2, width - 0.1, cab - 0.45), paint, taper=(0.88, 0.94))
        thing.box((x + 0.45, 0, 0.6 * cab), (1.04, width - 0.16, 0.28 * cab), _glass(m))
        if kind < 0.35:
            thing.rod((-length / 2, 0, 2.2), (x - 1.2, 0, 2.2), width - 0.1, load)
            thing.ball((-length / 2, 0, 2.25 - width / 2), (0.8, width - 0.1, width - 0.1), load)
        else:
            top = u(0.4, 1.2) if kind < 0.55 else height - 1
            thing.box((-1.1, 0, 1), (bed, width, top), load)
        thing.box((0.3, 0, 0.4), (0.25 * length, width - 0.1, 0.5), m.metal(), Solid.ROUNDED)
        stripes = replace(m.face(m.colour(0.9), 1, "hazard"), fitted=False)
        thing.box((-length / 2, 0, 0.75), (0.05, width, 0.25), m.pick(stripes, m.metal()))
    rear = [1.5 + 1.2 * axle - length / 2 for axle in range(1 + int(length / 6.5))]
    _axles(m, thing, [*rear, length / 2 - 1.3], width, u(0.85, 1.05))
    _lights(m, thing, length, width, 0.85)
    return thing
