"""Places shapes and everyday things, clear of the camera's path."""

import cv2
import numpy as np
from numpy.random import Generator

from vmde_ros.simulation.scene import Material, Scene, Shape, Solid, Vector
from vmde_ros.simulation.textures import choose_texture

_STILL = (0.0, 0.0, 0.0)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


class SceneBuilder:
    """Positions are of a thing's foot: the middle of its underside."""

    def __init__(self, random: Generator, path: np.ndarray, clearance: float) -> None:
        """`path` is (N, 4): time, x, y, z of the camera."""
        self.random = random
        self.shapes: list[Shape] = []
        self._path, self._clearance = path, clearance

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
    ) -> None:
        centre = np.add(foot, (0, 0, size[2] / 2))
        rotation = (
            cv2.Rodrigues(np.array([0.0, 0, yaw]))[0] @ cv2.Rodrigues(np.array([tilt, 0.0, 0]))[0]
        )
        shape = Shape(solid, centre, np.array(size), rotation, material, np.array(velocity))
        offset = (self._path[:, 1:] - centre - self._path[:, :1] * shape.velocity) @ rotation
        if not check or (np.abs(offset) > shape.size / 2 + self._clearance).any(axis=1).all():
            self.shapes.append(shape)

    def ground(self, material: Material) -> None:
        self.add((0, 0, -1), (600, 600, 1), material, check=False)

    def oddment(self, foot: Vector, scale: float) -> None:
        random = self.random
        x, y, z = (scale * log_uniform(random, 0.25, 1.6) for _ in range(3))
        solid = Solid(random.choice([0, 0, 0, 1, 1, 2]))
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

    def vehicle(self, x: float, y: float, speed: float, yaw: float = 0.0) -> None:
        random = self.random
        length, width = random.uniform(3.6, 5.5), random.uniform(1.6, 2.1)
        roof = random.uniform(1.35, 1.6) if random.random() < 0.7 else random.uniform(1.8, 3.2)
        paint = self.material(4, "clutter", "marks", "facade", bare=0.4, glossy=0.7)
        glass = self.material(3, "facade", "clutter", "grain", glossy=0.8)
        dark = Material((0.02, 0.02, 0.02), 0, 1.0, 0.3)
        velocity = (speed * np.cos(yaw), speed * np.sin(yaw), 0.0)
        for foot, size, material, solid in (
            (0.0, (1.3 * length, 1.3 * width, 0.02), dark, Solid.CYLINDER),
            (0.0, (0.75 * length, 0.95 * width, 0.3), dark, Solid.BOX),
            (0.3, (length, width, 0.65), paint, Solid.BOX),
            (
                0.95,
                (random.uniform(0.55, 0.98) * length, 0.88 * width, roof - 0.95),
                glass,
                Solid.BOX,
            ),
            (0.45, (1.08 * length, 1.05 * width, roof - 0.4), paint, Solid.ELLIPSOID),
        ):
            self.add((x, y, foot), size, material, yaw, solid, velocity=velocity)

    def finish(self, outdoors: bool, floor_mirror: float = 0.0) -> Scene:
        random = self.random
        sun = random.normal(0, 0.7, 3)
        sun[2] = abs(sun[2]) + 0.3
        brightness = random.uniform(0.7, 2)
        return Scene(
            self.shapes,
            sun / np.linalg.norm(sun),
            ambient=random.uniform(0.2, 0.8),
            sky=(brightness * random.uniform(0.5, 1), brightness * 0.9, brightness),
            shadow_texture=choose_texture(random, "dapple" if outdoors else "grain"),
            shadow_repeat=log_uniform(random, 12, 60),
            shadow_strength=random.uniform(0, 0.9 if outdoors else 0.35),
            floor_mirror=floor_mirror,
        )
