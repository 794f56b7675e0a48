"""What a simulated world is made of. The world's z axis points up from the ground."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

Vector = tuple[float, float, float]
WHITE, BLACK = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)


class Solid(IntEnum):
    BOX = 0
    CYLINDER = 1
    ELLIPSOID = 2
    ROUNDED = 3  # a box with soft edges


@dataclass(frozen=True)
class Material:
    colour: Vector
    texture: int = 0
    repeat: float = 1.0  # metres
    contrast: float = 0.0  # 0 is bare
    gloss: float = 0.0
    holes: float = 0.0  # the texture is cut away below this brightness, for leaves and fences
    mirror: float = 0.0  # share of the light that is reflected sharply
    transparency: float = 0.0
    glow: float = 0.0  # light of its own, for lamps and screens
    fitted: bool = False  # the texture covers each face once, like a poster

    @property
    def is_pane(self) -> bool:
        return max(self.mirror, self.transparency) > 0.5


MIRROR = Material((0.5, 0.5, 0.5), mirror=0.92)
GLASS = Material((0.4, 0.5, 0.5), gloss=0.3, transparency=0.85)


@dataclass(frozen=True)
class Shape:
    solid: Solid
    centre: np.ndarray
    size: np.ndarray  # full extents, metres
    rotation: np.ndarray
    material: Material
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    taper: tuple[float, float] = (1.0, 1.0)  # a box's top over its base; a cylinder takes the first
    drivable: bool = False  # floor, or something flat on it


@dataclass(frozen=True)
class Lighting:
    """The defaults trace no light, which is quickest."""

    shadows: bool = False  # whether things hide the sun
    occlusion_radius: float = 0.0  # metres within which things hide the ambient light
    sun_colour: Vector = WHITE
    ambient_colour: Vector = WHITE
    lamp_colour: Vector = BLACK  # of a square grid of lamps, with one over the origin
    lamp_spacing: float = 3.0
    lamp_height: float = 2.3
    haze: float = 0.0  # per metre
    floor_roughness: float = 0.0  # radians by which the floor's reflection is blurred


@dataclass(frozen=True, eq=False)
class Scene:
    shapes: list[Shape]  # the ground comes first
    sun: np.ndarray  # unit vector toward the light
    ambient: float
    sky: Vector
    shadow_texture: int
    shadow_repeat: float  # metres
    shadow_strength: float
    floor_mirror: float = 0.0  # share of the floor's brightness that is reflection
    lighting: Lighting = Lighting()
