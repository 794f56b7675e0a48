"""How near an upright robot is to touching anything in a scene, or to falling."""

from collections.abc import Sequence

import cv2
import numpy as np

from vmde_ros.simulation.scene import Scene, Shape, Solid
from vmde_ros.simulation.scene_builder import Rectangle

_DRIVEN_OVER = 0.05  # metres
_UNIT_CUBE = np.mgrid[-1:1:9j, -1:1:9j, -1:1:9j].reshape(3, -1).T


class Contact:
    def __init__(self, scene: Scene, holes: Sequence[Rectangle], robot_height: float) -> None:
        self.outlines: list[tuple[np.ndarray, np.ndarray]] = []  # (N, 2) at time 0, and velocity
        for shape in (each for each in scene.shapes if not each.drivable):
            points = _points_in(shape)
            blocking = points[(points[:, 2] > _DRIVEN_OVER) & (points[:, 2] < robot_height), :2]
            if len(blocking):
                outline = cv2.convexHull(blocking.astype(np.float32))[:, 0]
                self.outlines.append((outline, shape.velocity[:2]))
        for x0, y0, x1, y1 in holes:
            outline = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float32)
            self.outlines.append((outline, np.zeros(2)))

    def distance(self, place: np.ndarray, time: float, motion: np.ndarray) -> float:
        """From the robot's centre. A moving thing counts only if the robot moves toward it."""
        nearest = np.inf
        for outline, velocity in self.outlines:
            x, y = place - velocity * time
            if not velocity.any() or (outline.mean(axis=0) - (x, y)) @ motion > 0:
                nearest = min(nearest, -cv2.pointPolygonTest(outline, (x, y), True))
        return nearest


def _points_in(shape: Shape) -> np.ndarray:
    """Of a tapered or rounded shape, the box or cylinder that holds it."""
    points = _UNIT_CUBE.copy()
    if axes := {Solid.CYLINDER: 2, Solid.ELLIPSOID: 3}.get(shape.solid):
        points[:, :axes] /= np.maximum(np.linalg.norm(points[:, :axes], axis=1, keepdims=True), 1)
    return (points * shape.size / 2) @ shape.rotation.T + shape.centre
