"""Walls with doorways, windows and what hangs on them."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from vmde_ros.simulation.clutter import scatter
from vmde_ros.simulation.materials import Materials
from vmde_ros.simulation.scene import GLASS, MIRROR, Material, Solid
from vmde_ros.simulation.thing import Thing

THICKNESS = 0.14
_FACE = THICKNESS / 2
_HALL_HEIGHT = 3.5


class Opening(Enum):
    DOOR = auto()
    PASSAGE = auto()
    WINDOW = auto()


class Walls:
    """The walls of one building, which share a style. Each runs along y, and faces +x."""

    def __init__(self, m: Materials, height: float, floor: Material) -> None:
        self._m, self._height = m, height
        self.paint, self._trim, self._door = m.wall(), m.board(), m.board()
        self._skirting = m.pick(0, 0.06, 0.1, 0.1, 0.15, m.uniform(0.1, 1.2))
        self._rail = m.pick(0, 0, 0, m.uniform(0.7, 2.2))
        self._decorated = m.pick(0, 0.2, 0.5, 0.9)
        self.bare = m.chance(0.4 if height > _HALL_HEIGHT else 0.12)
        if self.bare:
            self._skirting = self._rail = self._decorated = 0
            if m.chance(0.5):  # hard to tell from the floor, and in a hall from an overcast sky
                self.paint = m.textured(floor.colour, 3, m.pick(0, 0.1, 0.3), "speckle")

    def wall(self, length: float, *openings: Opening) -> Thing:
        """With some of those kinds of opening, at random."""
        m, thing = self._m, Thing()
        paint = self.paint if self.bare or m.chance(0.75) else m.wall()
        start, spacing = -length / 2, m.log_uniform(1.5, 9)
        while openings:
            kind, left = m.pick(*openings), start + m.uniform(0.1, 1) * spacing
            width = m.pick(0.85, 0.95, 1.6) if kind is Opening.DOOR else m.uniform(0.9, 3)
            if left + width > length / 2 - 0.1:
                break
            self._stretch(thing, start, left, paint)
            self._opening(thing, kind, left + width / 2, width, paint)
            start = left + width
        self._stretch(thing, start, length / 2, paint)
        return thing

    def screen(self) -> Thing:
        """A piece of wall around a mirror, a glass door or an empty doorway."""
        m, u, thing = self._m, self._m.uniform, Thing()
        width, top, is_mirror = u(0.7, 2), min(u(2, 2.7), self._height), m.chance(0.75)
        paint = m.pick(self.paint, m.wall())
        for side in (-1, 1):
            ends = sorted((side * width / 2, side * (width / 2 + u(0.05, 1.2))))
            self._stretch(thing, ends[0], ends[1], paint)
        if m.chance(0.4):  # or the gap itself would be taken for the sign of a pane
            return thing
        mirror = replace(MIRROR, mirror=u(0.75, 0.95))
        pane = mirror if is_mirror else replace(GLASS, transparency=u(0.55, 0.92))
        thing.box((0, 0, 0), (0.01, width, top), pane)
        # Glass with nothing at its foot cannot be told from a doorway, so it would teach nothing.
        if not is_mirror or m.chance(0.2):
            thing.box((0, 0, 0), (0.04, width, u(0.03, 0.12)), m.pick(m.metal(), self._trim))
        return thing

    def _stretch(self, thing: Thing, start: float, end: float, paint: Material) -> None:
        y, length = (start + end) / 2, end - start
        thing.box((0, y, 0), (THICKNESS, length, self._height), paint)
        if self._skirting:
            thing.box((0, y, 0), (THICKNESS + 0.025, length + 0.002, self._skirting), self._trim)
        if self._rail:
            thing.box((0, y, self._rail), (THICKNESS + 0.03, length + 0.002, 0.06), self._trim)
        for place in np.arange(start + 0.6, end - 0.5, 1.1):
            if self._m.chance(self._decorated):
                self._decorate(thing, place, min(place - start, end - place, 1.2) * 2)

    def _decorate(self, thing: Thing, y: float, room: float) -> None:
        m, u = self._m, self._m.uniform
        kind, width, x = u(0, 1), u(0.2, 1) * room, _FACE + u(0.001, 0.01)
        if kind < 0.5:
            z, height = u(0.9, 1.5), u(0.25, 1)
            thing.box((x, y, z), (0.03, width, height), m.board())
            thing.box((x, y, z + 0.03), (0.034, width - 0.06, height - 0.06), m.picture())
        elif kind < 0.58:
            z, width = m.pick(0.02, 0.1, u(0.2, 1)), max(width, 0.5)
            thing.box((x, y, z), (0.04, width + 0.06, 2.03 - z), m.board())
            thing.box((x, y, z + 0.03), (0.044, width, 1.97 - z), MIRROR)
        elif kind < 0.68:
            ribs = m.textured(m.pale(), 1, 0.5, "stripes")
            thing.box((x + 0.07, y, 0.15), (0.09, width, u(0.4, 0.7)), ribs)
        elif kind < 0.78:
            shelf, z = Thing(), u(0.8, 1.8)
            shelf.box((0, 0, z), (0.26, width, 0.03), m.board())
            scatter(m, shelf, 0.2, width, z + 0.03, m.pick(1, 3, 6))
            thing.include(shelf, (x + 0.13, y, 0))
        elif kind < 0.84:
            thing.drum((x + 0.05, y, 0), u(0.03, 0.15), self._height, m.pick(self.paint, m.metal()))
        else:
            size = m.log_uniform(0.02, 0.35), m.log_uniform(0.08, 0.5), m.log_uniform(0.08, 0.6)
            thing.box((x, y, u(0.2, 1.7)), size, m.paint(), m.pick(Solid.BOX, Solid.ROUNDED))

    def _opening(
        self, thing: Thing, kind: Opening, y: float, width: float, paint: Material
    ) -> None:
        m, u = self._m, self._m.uniform
        sill = m.pick(0.05, u(0.6, 1.1), u(0.6, 1.1)) if kind is Opening.WINDOW else 0.0
        top = min(2.05 if kind is Opening.DOOR else u(2, 3.2), self._height - 0.05)
        thing.box((0, y, top), (THICKNESS, width, self._height - top), paint)
        if kind is Opening.PASSAGE:
            return
        for side in (-0.5, 0.5):
            thing.box((0, y + side * width, sill), (THICKNESS + 0.04, 0.07, top - sill), self._trim)
        thing.box((0, y, top - 0.03), (THICKNESS + 0.04, width + 0.07, 0.07), self._trim)
        if kind is Opening.WINDOW:
            thing.box((0, y, 0), (THICKNESS, width, sill), paint)
            thing.box((0, y, sill), (THICKNESS + 0.1, width, 0.03), self._trim)
            self._glaze(thing, y, width, sill, top)
        elif m.chance(0.2):
            self._glaze(thing, y, width, 0.0, top)
            thing.drum((0.06, y + 0.35 * width, 0.8), 0.025, 0.5, m.metal())
        else:
            leaf, angle = Thing(), m.pick(0, 0, 0, u(-1.7, 1.7)) * (width < 1)
            material = m.pick(self._door, m.face(self._door.colour, 0.4, "panels"))
            leaf.box((0, width / 2, 0.008), (0.04, width, top), material)
            leaf.box((0, width - 0.14, 1.02), (0.14, 0.13, 0.025), m.metal())
            if m.chance(0.3):
                leaf.box((0, width / 2, 1.35), (0.044, u(0.2, 0.5), u(0.2, 0.5)), m.picture())
            thing.include(leaf, (u(-0.04, 0.05), y - width / 2, 0), angle)

    def _glaze(self, thing: Thing, y: float, width: float, sill: float, top: float) -> None:
        m, u = self._m, self._m.uniform
        blind = replace(m.textured(m.pale(), 1, 0.4, "stripes", "grain"), glow=u(0.2, 2.5))
        clear = replace(GLASS, transparency=u(0.55, 0.92))
        thing.box((0, y, sill), (0.01, width, top - sill), blind if m.chance(0.3) else clear)
        for share in np.linspace(-0.5, 0.5, m.pick(2, 3, 3, 5))[1:-1]:
            thing.box((0, y + share * width, sill), (0.05, 0.04, top - sill), self._trim)
        for z in np.linspace(sill, top, m.pick(2, 2, 3, 6))[:-1]:
            thing.box((0, y, z), (0.046, width, 0.05), self._trim)
        if sill and m.chance(0.3):
            cloth = m.fabric()
            for fold in np.arange(0, u(0.2, 0.6) * width, 0.09):
                thing.drum((_FACE + 0.1, y - width / 2 + fold, 0.05), 0.1, top + 0.05, cloth)
