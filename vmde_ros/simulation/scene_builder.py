"""Places shapes and everyday things, clear of the camera's path."""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from vmde_ros.simulation.materials import Materials
from vmde_ros.simulation.scene import Lighting, Material, Scene, Shape, Solid, Vector
from vmde_ros.simulation.textures import choose_texture
from vmde_ros.simulation.thing import Thing, turned

Rectangle = tuple[float, float, float, float]  # least x, least y, greatest x, greatest y
_STILL = (0.0, 0.0, 0.0)
_GROUND_REACH = 300.0  # metres
_RISER, _TREAD = 0.17, 0.28


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


class SceneBuilder(Materials):
    """Positions are of a thing's foot: the middle of its underside."""

    def __init__(
        self, random: Generator, path: np.ndarray, clearance: float, photographs: bool = False
    ) -> None:
        """`path` is (N, 4): time, x, y, z of the camera."""
        super().__init__(random, photographs)
        self.shapes: list[Shape] = []
        self.region = np.zeros(2), np.zeros(2)  # the corners of the part that is furnished
        self.bounds = np.zeros((0, 2, 3))  # the least and greatest corner of each thing placed
        self.hazards: list[tuple[float, float, float]] = []  # x, y and the heading that meets each
        self._path, self._clearance = path, clearance
        self._holes: list[Rectangle] = []

    def material(
        self,
        repeat: float,
        *kinds: str,
        bare: float = 0.25,
        glossy: float = 0.15,
        holes: float = 0.0,
    ) -> Material:
        """`bare` and `glossy` are the chances of being so."""
        random = self.random
        tint = np.exp(random.normal(0, random.choice([0.05, 0.2, 0.6]), 3))
        red, green, blue = np.minimum(random.uniform(0.2, 0.95) ** 2 * tint, 1).tolist()
        return Material(
            (red, green, blue),
            choose_texture(random, *kinds),
            repeat * log_uniform(random, 0.5, 2),
            random.uniform(0, 0.06) if random.random() < bare else random.uniform(0.15, 1),
            random.uniform(0.03, 0.3) if random.random() < glossy else 0.0,
            holes,
        )

    def add(
        self,
        foot: Vector,
        size: Vector,
        material: Material,
        yaw: float = 0.0,
        solid: Solid = Solid.BOX,
        tilt: float = 0.0,
        velocity: Vector = _STILL,
        check: bool = True,
        drivable: bool = False,
    ) -> None:
        centre = np.add(foot, (0, 0, size[2] / 2))
        rotation = (
            cv2.Rodrigues(np.array([0.0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([tilt, 0.0, 0]))[0]
        )
        shape = Shape(
            solid, centre, np.array(size), rotation, material, np.array(velocity), drivable=drivable
        )
        offset = (self._path[:, 1:] - centre - self._path[:, :1] * shape.velocity) @ rotation
        if not check or (np.abs(offset) > shape.size / 2 + self._clearance).any(axis=1).all():
            self.shapes.append(shape)

    def place(
        self,
        thing: Thing,
        x: float,
        y: float,
        yaw: float = 0.0,
        velocity: Vector = _STILL,
        check: bool = True,
        overlap: bool = False,
    ) -> bool:
        """Whether it found room, clear of the path and (unless it may `overlap`) of things."""
        solids, centres, sizes, rotations, materials, tapers = zip(*thing.parts, strict=True)
        turn, size, motion = turned(yaw), np.array(sizes, float), np.array(velocity, float)
        centre, rotation = np.array(centres) @ turn.T + (x, y, 0), turn @ np.array(rotations)
        if check:
            reach = np.einsum("sij,sj->si", np.abs(rotation), size / 2)
            low, high = (centre - reach).min(axis=0), (centre + reach).max(axis=0)
            if not overlap and self._is_taken(low, high):
                return False
            path = self._path[:, 1:] - self._path[:, :1] * motion
            path = path[((path > low - self._clearance) & (path < high + self._clearance)).all(1)]
            offset = np.abs((path - centre[:, None]) @ rotation)
            if (offset < size[:, None] / 2 + self._clearance).all(axis=2).any():
                return False
            if not overlap:
                self.bounds = np.concatenate([self.bounds, [[low, high]]])
        self.shapes += map(
            Shape, solids, centre, size, rotation, materials, itertools.repeat(motion), tapers
        )
        return True

    def reserve(self, area: Rectangle) -> bool:
        """Keeps things off that part of the floor, if nothing is there and the path avoids it."""
        low, high = np.array([*area[:2], -3]), np.array([*area[2:], 1])
        margin, path = self._clearance, self._path[:, 1:3]
        crossed = ((path > low[:2] - margin) & (path < high[:2] + margin)).all(axis=1).any()
        if crossed or self._is_taken(low, high):
            return False
        self.bounds = np.concatenate([self.bounds, [[low, high]]])
        return True

    def _is_taken(self, low: np.ndarray, high: np.ndarray) -> bool:
        shared = np.minimum(self.bounds[:, 1], high) - np.maximum(self.bounds[:, 0], low)
        return bool((shared > 0.02).all(axis=1).any())

    def enclose(self, length: float, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Sets `region` to a rectangle of at least that size, with the path somewhere inside."""
        margin = self._clearance + 0.1
        low, high = self._path[:, 1:3].min(axis=0) - margin, self._path[:, 1:3].max(axis=0) + margin
        spare, before = (
            np.maximum((length, width) - (high - low), 0),
            self.random.uniform(0.1, 0.7, 2),
        )
        self.region = low - before * spare, high + (1 - before) * spare
        return self.region

    def anywhere(self, margin: float) -> tuple[float, float]:
        """A spot in `region`, that far from its edge."""
        low, high = self.region[0] + margin, self.region[1] - margin
        return self.uniform(low[0], high[0]), self.uniform(low[1], high[1])

    def any_yaw(self, square: float = 0.6) -> float:
        """In line with the walls with the chance `square`."""
        return self.pick(0, 1, 2, 3) * math.pi / 2 if self.chance(square) else self.uniform(0, 6.3)

    def ground(self, material: Material, hole: Rectangle | None = None) -> None:
        far = _GROUND_REACH
        pieces = [(-far, -far, far, far)]
        if hole:
            x0, y0, x1, y1 = hole
            pieces = [(-far, -far, x0, far), (x1, -far, far, far)]
            pieces += [(x0, -far, x1, y0), (x0, y1, x1, far)]
            self._holes.append(hole)
        thickness = 4.0 if hole else 1.0
        for x0, y0, x1, y1 in pieces:
            foot, size = ((x0 + x1) / 2, (y0 + y1) / 2, -thickness), (x1 - x0, y1 - y0, thickness)
            self.add(foot, size, material, check=False, drivable=True)

    def stairwell(self, material: Material, hole: Rectangle, steps: int = 12) -> None:
        """Up to that many steps, down along x, in a hole that `ground` left."""
        x0, y0, x1, y1 = hole
        starts = np.arange(x0, x1, _TREAD)[:steps]
        for number, (start, end) in enumerate(zip(starts, [*starts[1:], x1], strict=True), 1):
            foot = (start + end) / 2, (y0 + y1) / 2, -4 - number * _RISER
            self.add(foot, (end - start, y1 - y0, 4), material, check=False)

    def ramp(self, x: float, y: float, size: Vector, material: Material, yaw: float = 0.0) -> None:
        """From (x, y) along `yaw`, with that length, width and rise; then a landing as long."""
        length, width, rise = size
        turn, slope = turned(yaw), turned(yaw, -math.atan2(rise, length))
        middle = (x, y, 0) + turn @ (length / 2, 0, rise / 2)
        for centre, extents, rotation in (
            (middle - slope[:, 2] * rise / 2, (math.hypot(length, rise), width, rise), slope),
            (middle + turn[:, 0] * length, size, turn),
        ):
            shape = Shape(Solid.BOX, centre, np.array(extents), rotation, material, drivable=True)
            self.shapes.append(shape)

    def cover(
        self,
        x: float,
        y: float,
        size: Vector,
        material: Material,
        yaw: float = 0.0,
        solid: Solid = Solid.BOX,
    ) -> None:
        """A rug or a marking, unless it would hang over a hole."""
        centre, extents, turn = np.array([x, y, size[2] / 2]), np.array(size), turned(yaw)
        dx, dy, _ = np.abs(turn) @ extents / 2
        if not any(
            x0 - dx < x < x1 + dx and y0 - dy < y < y1 + dy for x0, y0, x1, y1 in self._holes
        ):
            self.shapes.append(Shape(solid, centre, extents, turn, material, drivable=True))

    def oddment(self, foot: Vector, scale: float) -> None:
        random = self.random
        x, y, z = (scale * log_uniform(random, 0.25, 1.6) for _ in range(3))
        solid = Solid(int(random.choice([0, 0, 0, 1, 1, 2])))
        tilt = random.normal(0, 0.7) * (random.random() < 0.25)
        self.add(foot, (x, y, z), self.material(3 * scale), random.uniform(0, 6.3), solid, tilt)

    def table(self, x: float, y: float, size: Vector, legs: float) -> None:
        length, width, height = size
        wood = self.material(1.5, "wood", "grain", "marks", bare=0.5, glossy=0.3)
        self.add((x, y, height - 0.04), (length, width, 0.04), wood)
        for dx in (-0.45 * length, 0.45 * length):
            for dy in (-0.45 * width, 0.45 * width):
                self.add((x + dx, y + dy, 0), (legs, legs, height - 0.04), wood)

    def plant(self, foot: Vector, size: Vector, clumps: int) -> None:
        random = self.random
        for _ in range(clumps):
            x, y, z = np.add(foot, random.normal(0, 0.2, 3) * size).tolist()
            holes = random.uniform(0.3, 0.55) * (random.random() < 0.7)
            leaves = self.material(1.5 * size[2], "dapple", "grain", bare=0, glossy=0, holes=holes)
            self.add((x, y, z), size, leaves, random.uniform(0, 6.3), Solid.ELLIPSOID)

    def person(self, x: float, y: float, velocity: Vector) -> None:
        parts = [
            (0.1, 0, 0.16, 0.9),
            (-0.1, 0, 0.16, 0.9),
            (0, 0.85, 0.45, 0.65),
            (0, 1.5, 0.2, 0.25),
        ]
        for side, foot, width, height in parts:
            size, clothes = (width, width, height), self.material(0.8, glossy=0)
            self.add((x, y + side, foot), size, clothes, solid=Solid.CYLINDER, velocity=velocity)

    def finish(
        self,
        outdoors: bool,
        floor_mirror: float = 0.0,
        traced: bool = False,
        lamps: tuple[float, float] = (3.0, 2.2),
    ) -> Scene:
        """`traced` light has real shadows. `lamps` are the spacing and height of those indoors."""
        random = self.random
        sun = random.normal(0, 0.7, 3)
        sun[2] = abs(sun[2]) + 0.3
        brightness = random.uniform(0.7, 2)
        scene = Scene(
            self.shapes,
            sun / np.linalg.norm(sun),
            ambient=random.uniform(0.2, 0.8),
            sky=(brightness * random.uniform(0.5, 1), brightness * 0.9, brightness),
            shadow_texture=choose_texture(random, "dapple" if outdoors else "grain"),
            shadow_repeat=log_uniform(random, 12, 60),
            shadow_strength=random.uniform(0, 0.9 if outdoors else 0.35),
            floor_mirror=floor_mirror,
        )
        if not traced:
            return scene
        return self._in_daylight(scene) if outdoors else self._in_lamplight(scene, *lamps)

    def _in_daylight(self, scene: Scene) -> Scene:
        sunny, warmth = self.chance(0.7), self.uniform(0, 0.25)
        strength = self.uniform(0.8, 2.5) if sunny else 0.0
        lighting = Lighting(
            shadows=True,
            occlusion_radius=self.uniform(1.5, 5),
            sun_colour=(strength * (1 + warmth), strength, strength * (1 - warmth)),
            ambient_colour=(1 - warmth, 1.0, 1 + warmth),
            haze=self.log_uniform(5e-5, 1.5e-3),
            floor_roughness=self.log_uniform(0.005, 0.03),
        )
        blue = self.uniform(0.3, 0.8) if sunny else 0.95
        glare = self.uniform(0.8, 2.2)
        return replace(
            scene,
            lighting=lighting,
            ambient=self.uniform(0.15, 0.5) if sunny else self.uniform(0.5, 0.9),
            sky=(glare * blue, glare * (0.4 + 0.6 * blue), glare),
            shadow_strength=scene.shadow_strength * self.pick(0, 0, 0.3, 1),
        )

    def _in_lamplight(self, scene: Scene, spacing: float, height: float) -> Scene:
        lighting = Lighting(
            shadows=True,
            occlusion_radius=self.log_uniform(0.4, 2.5),
            sun_colour=self.tint(0.1, self.pick(0, 0, self.uniform(1, 4))),
            ambient_colour=self.tint(0.1),
            lamp_colour=self.tint(0.15, self.log_uniform(0.08, 0.7)),
            lamp_spacing=spacing,
            lamp_height=height,
            floor_roughness=self.log_uniform(0.002, 0.03),
        )
        red, green, blue = (self.uniform(1.8, 2.2) * part for part in scene.sky)
        return replace(scene, lighting=lighting, sky=(red, green, blue))
