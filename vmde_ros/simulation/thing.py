"""Several solids that are placed as one. A thing stands on the origin and faces +x."""

import math
from typing import NamedTuple

import numpy as np

from vmde_ros.simulation.scene import Material, Solid, Vector

Taper = tuple[float, float]
_STRAIGHT = (1.0, 1.0)
_UPRIGHT = np.eye(3)


class Part(NamedTuple):
    solid: Solid
    centre: Vector
    size: Vector
    rotation: np.ndarray
    material: Material
    taper: Taper


def turned(yaw: float, pitch: float = 0.0) -> np.ndarray:
    """A positive pitch leans the top toward +x."""
    c, s, cp, sp = math.cos(yaw), math.sin(yaw), math.cos(pitch), math.sin(pitch)
    return np.array([[c * cp, -s, c * sp], [s * cp, c, s * sp], [-sp, 0, cp]])


class Thing:
    """A part's `foot` is the middle of its underside, before it is turned about its centre."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.depth = 0.0  # from front to back, for standing it against a wall

    def box(
        self,
        foot: Vector,
        size: Vector,
        material: Material,
        solid: Solid = Solid.BOX,
        yaw: float = 0.0,
        pitch: float = 0.0,
        taper: Taper = _STRAIGHT,
    ) -> None:
        centre = foot[0], foot[1], foot[2] + size[2] / 2
        rotation = turned(yaw, pitch) if yaw or pitch else _UPRIGHT
        self.parts.append(Part(solid, centre, size, rotation, material, taper))
        self.depth = max(self.depth, size[0])

    def cushion(self, foot: Vector, size: Vector, material: Material, pitch: float = 0.0) -> None:
        self.box(foot, size, material, Solid.ROUNDED, pitch=pitch)

    def ball(self, foot: Vector, size: Vector, material: Material) -> None:
        self.box(foot, size, material, Solid.ELLIPSOID)

    def drum(
        self, foot: Vector, width: float, height: float, material: Material, taper: float = 1.0
    ) -> None:
        self.box(foot, (width, width, height), material, Solid.CYLINDER, taper=(taper, taper))

    def rod(
        self,
        start: Vector,
        end: Vector,
        width: float,
        material: Material,
        solid: Solid = Solid.CYLINDER,
        taper: float = 1.0,
    ) -> None:
        x, y, z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        centre = start[0] + x / 2, start[1] + y / 2, start[2] + z / 2
        rotation = turned(math.atan2(y, x), math.atan2(math.hypot(x, y), z))
        size = width, width, math.hypot(x, y, z)
        self.parts.append(Part(solid, centre, size, rotation, material, (taper, taper)))

    def wheel(self, hub: Vector, diameter: float, width: float, material: Material) -> None:
        x, y, z = hub
        self.rod((x, y - width / 2, z), (x, y + width / 2, z), diameter, material)

    def include(self, other: "Thing", foot: Vector, yaw: float = 0.0) -> None:
        turn, c, s = turned(yaw), math.cos(yaw), math.sin(yaw)
        for solid, (x, y, z), size, rotation, material, taper in other.parts:
            centre = foot[0] + c * x - s * y, foot[1] + s * x + c * y, foot[2] + z
            rotation = turn if rotation is _UPRIGHT else turn @ rotation
            self.parts.append(Part(solid, centre, size, rotation, material, taper))


def corners(x: float, y: float) -> list[tuple[float, float]]:
    return [(x, y), (x, -y), (-x, y), (-x, -y)]
