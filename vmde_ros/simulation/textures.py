"""Numbered textures with their mip levels, painted when they are first needed."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from vmde_ros.simulation import patterns
from vmde_ros.simulation.patterns import SIZE
from vmde_ros.simulation.scene import Vector
from vmde_ros.simulation.vectors import along, inner, scaled, vector

VARIANTS = 24
ABSTRACT = ("grain", "wood", "dapple", "clutter", "tiles", "stripes", "facade", "marks")
PHOTOGRAPHS = ("photograph", "surface_photograph")
KINDS = (
    *ABSTRACT,
    *("planks", "speckle", "slabs", "bricks", "text", "books", "panels", "mesh", "hazard"),
    *("ornament", "windows", "leaves"),
    *PHOTOGRAPHS,
)
_LEVELS = 7
_LEVEL_START = np.concatenate([[0], np.cumsum((SIZE >> np.arange(_LEVELS)) ** 2)])


def choose_texture(random: Generator, *kinds: str) -> int:
    kind = (kinds or ABSTRACT)[random.integers(len(kinds or ABSTRACT))]
    return KINDS.index(kind) * VARIANTS + int(random.integers(VARIANTS))


class _Atlas:
    def __init__(self) -> None:
        self._texels = np.zeros((len(KINDS) * VARIANTS, _LEVEL_START[-1], 3), np.uint8)
        self.repaint(0)

    def repaint(self, seed: int | None) -> None:
        """From now on each number stands for another texture of its kind."""
        self._random, self._painted = np.random.default_rng(seed), 0

    def up_to(self, texture: int) -> np.ndarray:
        """(textures, texels, 3), with that texture and all before it painted."""
        while self._painted <= texture:
            painter = getattr(patterns, KINDS[self._painted // VARIANTS])
            painted = np.atleast_3d(painter(self._random)) * np.ones(3)
            picture = (np.clip(painted, 0, 1) * 255).astype(np.uint8)
            levels = (
                cv2.resize(picture, (SIZE >> level,) * 2, interpolation=cv2.INTER_AREA)
                for level in range(_LEVELS)
            )
            self._texels[self._painted] = np.concatenate([each.reshape(-1, 3) for each in levels])
            self._painted += 1
        return self._texels


_atlas = _Atlas()
atlas_up_to, repaint_textures = _atlas.up_to, _atlas.repaint


@inner
def look_up(atlas: np.ndarray, texture: int, u: float, v: float, footprint: float) -> Vector:
    """The colour, 0 to 1. The coordinates and the pixel's `footprint` count in repeats."""
    level, size = 0, SIZE
    while footprint * size > math.sqrt(2) and level < _LEVELS - 1:
        level, size = level + 1, size // 2
    x, y = u * size - 0.5, v * size - 0.5
    left, top = math.floor(x), math.floor(y)
    colour = (0.0, 0.0, 0.0)
    for row in (top, top + 1):
        for column in (left, left + 1):
            texel = _LEVEL_START[level] + (row & (size - 1)) * size + (column & (size - 1))
            weight = (1 - abs(x - column)) * (1 - abs(y - row))
            colour = along(colour, vector(atlas[texture, texel]), weight)
    return scaled(colour, 1 / 255)
