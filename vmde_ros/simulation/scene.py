"""What a simulated world is made of. The world's z axis points up from the ground."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

Vector = tuple[float, float, float]


class Solid(IntEnum):
    BOX = 0
    CYLINDER = 1
    ELLIPSOID = 2


@dataclass(frozen=True)
class Material:
    colour: Vector
    texture: int
    repeat: float  # metres
    contrast: float  # 0 is bare
    gloss: float = 0.0
    holes: float = 0.0  # the texture is cut away below this brightness, for leaves and fences


@dataclass(frozen=True)
class Shape:
    solid: Solid
    centre: np.ndarray
    size: np.ndarray  # full extents, metres
    rotation: np.ndarray
    material: Material
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))


@dataclass(frozen=True)
class Scene:
    shapes: list[Shape]  # the ground comes first
    sun: np.ndarray  # unit vector toward the light
    ambient: float
    sky: Vector
    shadow_texture: int
    shadow_repeat: float  # metres
    shadow_strength: float
    floor_mirror: float = 0.0  # share of the floor's brightness that is reflection
