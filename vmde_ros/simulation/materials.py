"""Random everyday materials. Colours are linear reflectances."""

import colorsys
import math
from dataclasses import replace
from typing import TypeVar

from numpy.random import Generator

from vmde_ros.simulation.scene import Material, Vector
from vmde_ros.simulation.textures import ABSTRACT, choose_texture

T = TypeVar("T")
RUBBER = Material((0.015, 0.015, 0.015))
LAMP = Material((1.0, 1.0, 0.95), glow=6.0)
_STAND_INS = {"photograph": "clutter", "surface_photograph": "grain"}


class Materials:
    def __init__(self, random: Generator, photographs: bool = False) -> None:
        """`photographs` as textures need scikit-image."""
        self.random, self._photographs = random, photographs

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *options: T) -> T:
        return options[int(self.random.random() * len(options))]

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random.random()

    def colour(self, vivid: float) -> Vector:
        """Strong with the chance `vivid`, and otherwise near white, grey or black."""
        hue, uniform = self.random.random(), self.uniform
        if self.chance(vivid):
            return colorsys.hsv_to_rgb(hue, uniform(0.5, 0.98), self.log_uniform(0.08, 0.9))
        value = self.pick(uniform(0.5, 0.9), uniform(0.1, 0.5), uniform(0.015, 0.1))
        return colorsys.hsv_to_rgb(hue, uniform(0, 0.5) ** 2, value)

    def pale(self) -> Vector:
        hue = self.pick(self.uniform(0.05, 0.15), self.random.random())
        return colorsys.hsv_to_rgb(hue, self.uniform(0, 0.7) ** 2, self.uniform(0.4, 0.9))

    def textured(self, colour: Vector, repeat: float, contrast: float, *kinds: str) -> Material:
        """One in twelve looks like nothing in particular, so that no look can be relied on."""
        if self.chance(0.08):
            colour, kinds, contrast = self.colour(0.5), ABSTRACT, self.uniform(0, 1)
        contrast = min(contrast * self.uniform(0.4, 1.3), 1)
        return Material(
            colour, self._texture(*kinds), repeat * self.log_uniform(0.6, 1.6), contrast
        )

    def paint(self, vivid: float = 0.4) -> Material:
        return Material(self.colour(vivid), gloss=self.pick(0, 0, self.uniform(0.01, 0.12)))

    def metal(self) -> Material:
        return Material(self.colour(0.05), gloss=self.pick(0.02, self.uniform(0.05, 0.5)))

    def wood(self, repeat: float = 1.5) -> Material:
        shade = self.uniform(0.035, 0.11), self.uniform(0.4, 0.9), self.uniform(0.25, 0.9) ** 2
        return self.textured(colorsys.hsv_to_rgb(*shade), repeat, 0.9, "planks", "planks", "wood")

    def board(self) -> Material:
        """What furniture is made of."""
        return self.wood(2.5) if self.chance(0.5) else self.paint(0.25)

    def fabric(self) -> Material:
        kinds = "speckle", "speckle", "grain", "ornament", "stripes"
        return self.textured(self.colour(0.45), 0.8, self.pick(0.1, 0.3, 0.8), *kinds)

    def cardboard(self) -> Material:
        shade = self.uniform(0.06, 0.1), self.uniform(0.5, 0.75), self.uniform(0.25, 0.6)
        return self.face(colorsys.hsv_to_rgb(*shade), self.uniform(0, 0.5), "text", "panels")

    def concrete(self) -> Material:
        grey = self.uniform(0.15, 0.6)
        return self.textured((grey, grey, grey * self.uniform(0.8, 1.05)), 3, 0.7, "speckle")

    def face(self, colour: Vector, contrast: float, *kinds: str) -> Material:
        return Material(colour, self._texture(*kinds), 1.0, contrast, fitted=True)

    def picture(self) -> Material:
        colour = self.pick((0.5, 0.5, 0.5), (0.45, 0.45, 0.45), self.colour(0.8))
        return self.face(colour, 0.95, "photograph", "photograph", "text", "text", "clutter")

    def wall(self) -> Material:
        if self.chance(0.7):
            colour = self.pale() if self.chance(0.8) else self.colour(0.7)
            return self.textured(colour, 3, self.pick(0, 0.05, 0.2), "speckle", "grain")
        kinds = "slabs", "bricks", "planks", "stripes", "ornament", "tiles", "surface_photograph"
        return self.textured(self.pick(self.pale(), self.colour(0.5)), 1.8, 0.6, *kinds)

    def floor(self) -> Material:
        if self.chance(0.3):
            return self.wood(2.2)
        colour = self.pale() if self.chance(0.5) else self.colour(0.35)
        kinds = "speckle", "speckle", "speckle", "slabs", "slabs", "tiles", "surface_photograph"
        return self.textured(colour, 2, self.pick(0.03, 0.3, 0.7, 1), *kinds)

    def paving(self) -> Material:
        kinds = "slabs", "bricks", "speckle", "surface_photograph"
        return self.textured(self.concrete().colour, 3, 0.8, *kinds)

    def grass(self) -> Material:
        return self.textured(self._green(), 3, 1, "grain", "speckle", "surface_photograph")

    def foliage(self, repeat: float) -> Material:
        holes = self.pick(0.1, 0.15, 0.3, 0.45)
        return Material(self._green(), self._texture("leaves"), repeat, 0.9, holes=holes)

    def mesh(self, repeat: float) -> Material:
        return replace(self.metal(), texture=self._texture("mesh"), repeat=repeat, holes=0.45)

    def _green(self) -> Vector:
        hue = self.uniform(0.17, 0.34) if self.chance(0.85) else self.uniform(0.06, 0.17)
        return colorsys.hsv_to_rgb(hue, self.uniform(0.45, 0.9), self.log_uniform(0.07, 0.4))

    def tint(self, spread: float, brightness: float = 1.0) -> Vector:
        """Of a light: warmer or colder than white."""
        warmth = math.exp(self.random.normal(0, spread))
        return brightness * warmth, brightness, brightness / warmth

    def _texture(self, *kinds: str) -> int:
        kind = self.pick(*kinds)
        return choose_texture(
            self.random, kind if self._photographs else _STAND_INS.get(kind, kind)
        )
