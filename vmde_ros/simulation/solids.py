"""Where a ray enters each solid, and the normal there. Everything is in the shape's own frame."""

import math

import numpy as np

from vmde_ros.simulation.scene import Solid, Vector
from vmde_ros.simulation.vectors import along, dot, inner, product, unit, vector

MISS = 1e30
_BOX, _CYLINDER, _ELLIPSOID = int(Solid.BOX), int(Solid.CYLINDER), int(Solid.ELLIPSOID)
_ROUNDING = 0.7  # the edges' radius over the least half extent


@inner
def entry(shape: np.record, origin: Vector, direction: Vector) -> float:
    """In lengths of `direction`; MISS, or not positive, if the ray does not enter."""
    half = vector(shape["half"])
    shrink = (1 / half[0], 1 / half[1], 1 / half[2])
    o, d = product(origin, shrink), product(direction, shrink)
    if shape["solid"] == _ELLIPSOID:
        a, b = dot(d, d), dot(o, d)
        discriminant = b * b - a * (dot(o, o) - 1)
        return (-b - math.sqrt(discriminant)) / a if discriminant > 0 else MISS

    # At height z, from -1 to 1, the solid reaches out to 1 + slope * (z + 1).
    slope_x, slope_y = (shape["taper"][0] - 1) / 2, (shape["taper"][1] - 1) / 2
    span = _between(o[2], d[2], 1.0, 0.0, (-MISS, MISS))
    if shape["solid"] == _CYLINDER:
        return _cone_entry(o, d, 1 + slope_x * (o[2] + 1), slope_x * d[2], span)
    span = _between(o[0], d[0], 1 + slope_x * (o[2] + 1), slope_x * d[2], span)
    enter, leave = _between(o[1], d[1], 1 + slope_y * (o[2] + 1), slope_y * d[2], span)
    if enter > leave:
        return MISS
    if shape["solid"] == _BOX:
        return enter
    radius, speed = _ROUNDING * min(half), math.sqrt(dot(direction, direction))
    for _ in range(16):
        beyond = _beyond_core(along(origin, direction, enter), half)
        gap = math.sqrt(dot(beyond, beyond)) - radius
        if gap < 0.01 * radius:
            break
        enter += gap / speed
        if enter > leave:
            return MISS
    return enter


@inner
def normal_at(shape: np.record, point: Vector) -> Vector:
    half = vector(shape["half"])
    x, y, z = point[0] / half[0], point[1] / half[1], point[2] / half[2]
    if shape["solid"] == _ELLIPSOID:
        return unit((x / half[0], y / half[1], z / half[2]))
    if shape["solid"] > _ELLIPSOID:
        return unit(_beyond_core(point, half))
    if abs(z) > 1 - 1e-7:
        return 0.0, 0.0, math.copysign(1.0, z)
    slope_x, slope_y = (shape["taper"][0] - 1) / 2, (shape["taper"][1] - 1) / 2
    reach_x, reach_y = 1 + slope_x * (z + 1), 1 + slope_y * (z + 1)
    if shape["solid"] == _CYLINDER:
        return unit((x / half[0], y / half[1], -reach_x * slope_x / half[2]))
    if abs(x) - reach_x > abs(y) - reach_y:
        return unit((math.copysign(1 / half[0], x), 0.0, -slope_x / half[2]))
    return unit((0.0, math.copysign(1 / half[1], y), -slope_y / half[2]))


@inner
def _between(
    start: float, step: float, reach: float, widening: float, span: tuple[float, float]
) -> tuple[float, float]:
    """The part of `span` in which |start + t step| <= reach + t widening."""
    enter, leave = span
    for side in (1.0, -1.0):
        room, closing = reach - side * start, side * step - widening
        if closing > 1e-12:
            leave = min(leave, room / closing)
        elif closing < -1e-12:
            enter = max(enter, room / closing)
        elif room < 0:
            return MISS, -MISS
    return enter, leave


@inner
def _cone_entry(
    o: Vector, d: Vector, reach: float, widening: float, span: tuple[float, float]
) -> float:
    enter, leave = span
    if enter > leave:
        return MISS
    a = d[0] * d[0] + d[1] * d[1] - widening * widening
    b = o[0] * d[0] + o[1] * d[1] - reach * widening
    c = o[0] * o[0] + o[1] * o[1] - reach * reach
    if (a * enter + 2 * b) * enter + c <= 0:
        return enter
    if b * b <= a * c:
        return MISS
    side = (-b - math.sqrt(b * b - a * c)) / a
    return side if enter <= side <= leave else MISS


@inner
def _beyond_core(point: Vector, half: Vector) -> Vector:
    """To `point` from the nearest point of the box that a rounded one is grown from."""
    radius = _ROUNDING * min(half)
    return (
        math.copysign(max(abs(point[0]) - half[0] + radius, 0.0), point[0]),
        math.copysign(max(abs(point[1]) - half[1] + radius, 0.0), point[1]),
        math.copysign(max(abs(point[2]) - half[2] + radius, 0.0), point[2]),
    )
