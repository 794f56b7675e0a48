"""People, standing, walking or on a bicycle."""

import math

from vmde_ros.simulation.materials import RUBBER, Materials
from vmde_ros.simulation.scene import Material, Solid, Vector
from vmde_ros.simulation.thing import Thing


def person(m: Materials, lean: float = 0.0) -> Thing:
    thing, u = Thing(), m.uniform
    scale = u(0.88, 1.1) if m.chance(0.92) else u(0.55, 0.8)
    tone, girth, stride = u(0.08, 0.7), u(0.9, 1.25), m.pick(0.03, u(0.1, 0.35))
    skin = Material((tone, 0.58 * tone, 0.42 * tone))
    top, trousers, shoes = m.fabric(), m.fabric(), m.paint(0.1)
    sleeve, shin = m.pick(top, top, skin), m.pick(trousers, trousers, trousers, skin)

    def at(x: float, y: float, z: float) -> Vector:
        return scale * (x + lean * max(z - 0.9, 0)), scale * y * girth, scale * z

    def sized(x: float, y: float, z: float) -> Vector:
        return scale * x, scale * y, scale * z

    for side in (-1, 1):
        step = side * stride
        hip, knee = at(0, 0.085 * side, 0.95), at(0.5 * step + 0.04, 0.1 * side, 0.5)
        thing.rod(hip, knee, 0.18 * scale * girth, trousers, taper=0.7)
        thing.rod(knee, at(step, 0.1 * side, 0.05), 0.125 * scale * girth, shin, taper=0.7)
        thing.cushion(at(step + 0.05, 0.1 * side, 0), sized(0.27, 0.1, 0.08), shoes)
        elbow = at(-0.4 * step + 0.3 * lean, 0.24 * side, 1.13)
        hand = at(-0.6 * step + u(0, 0.25) + lean, 0.23 * side, u(0.85, 1))
        thing.rod(at(0, 0.19 * side, 1.43), elbow, 0.105 * scale, top, taper=0.8)
        thing.rod(elbow, hand, 0.085 * scale, sleeve, taper=0.7)
        thing.ball((hand[0], hand[1], hand[2] - 0.09), sized(0.08, 0.05, 0.13), skin)
    thing.cushion(at(0, 0, 0.82), sized(0.23 * girth, 0.35 * girth, 0.25), trousers)
    torso = sized(0.24 * girth, 0.39 * girth, 0.57)
    thing.cushion(at(0.28 * lean, 0, 0.93), torso, top, lean)
    if m.chance(0.2):
        thing.box(at(0, 0, 0.5), sized(0.38, 0.5, 0.5), top, Solid.CYLINDER, taper=(0.7, 0.7))
    if m.chance(0.2):
        thing.cushion(at(-0.18, 0, 1.03), sized(0.16, 0.3, 0.4), m.fabric(), lean)
    thing.drum(at(0, 0, 1.47), 0.1 * scale, 0.1 * scale, skin)
    thing.ball(at(0.02, 0, 1.52), sized(0.19, 0.155, 0.23), skin)
    hair, length = u(0.1, 0.5) ** 2, m.pick(0.17, 0.17, 0.32)
    shade = Material((hair, 0.65 * hair, 0.35 * hair))
    thing.ball(at(-0.01, 0, 1.77 - length), sized(0.2, 0.175, length), shade)
    thing.depth = 0.7
    return thing


def bicycle(m: Materials) -> Thing:
    thing, paint = Thing(), m.paint(0.6)
    for hub in (-0.52, 0.52):
        rim = [
            (hub + 0.33 * math.cos(k * math.pi / 5), 0.0, 0.34 + 0.33 * math.sin(k * math.pi / 5))
            for k in range(11)
        ]
        for number in range(10):
            thing.rod(rim[number], rim[number + 1], 0.045, RUBBER)
    rear, crank, seat, head = (-0.52, 0, 0.34), (-0.1, 0, 0.3), (-0.22, 0, 0.9), (0.35, 0, 0.95)
    for start, end in ((rear, crank), (rear, seat), (crank, seat), (crank, head), (seat, head)):
        thing.rod(start, end, 0.04, paint)
    thing.rod(head, (0.52, 0, 0.34), 0.04, paint)
    thing.rod((0.35, -0.3, 1), (0.35, 0.3, 1), 0.03, RUBBER)
    thing.cushion((-0.22, 0, 0.9), (0.26, 0.15, 0.06), RUBBER)
    return thing


def cyclist(m: Materials) -> Thing:
    thing = bicycle(m)
    thing.include(person(m, lean=0.35), (-0.2, 0, 0.1))
    return thing
