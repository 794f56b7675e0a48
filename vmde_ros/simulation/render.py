"""A scene as one camera sees it."""

from weakref import WeakKeyDictionary

import cv2
import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation.raycast import Geometry, PackedShapes
from vmde_ros.simulation.scene import Scene, Vector
from vmde_ros.simulation.shading import PROBE, PROBE_STRIDE, Light, View, probe_soft_light, shade

_NEAR = 0.02  # metres
_FLOOR_MIRROR = np.diag([1.0, 1.0, -1.0, 1.0])
_NO_PROBES = np.zeros((0, 0), PROBE)
_packed: WeakKeyDictionary[Scene, PackedShapes] = WeakKeyDictionary()


def render(
    scene: Scene, time: float, world_from_camera: np.ndarray, camera: Pinhole
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Brightness (H, W, 3), about 0 to 1; depth (H, W), inf for the sky; shape index (H, W).

    In a mirror or a pane of glass, the depth and the index are the pane's.
    """
    if scene not in _packed:
        _packed[scene] = PackedShapes(scene.shapes, scene.shadow_texture)
    geometry, light, view = _packed[scene].at(time), _light(scene), _view(world_from_camera, camera)
    probes = _NO_PROBES
    if light.occlusion_radius:
        rows, columns = camera.height // PROBE_STRIDE + 2, camera.width // PROBE_STRIDE + 2
        probes = np.zeros((rows, columns), PROBE)
        probe_soft_light(geometry, light, view, probes)
    depth = np.full((camera.height, camera.width), _NEAR, np.float32)
    picture, index = _trace(geometry, light, view, probes, depth)
    if scene.floor_mirror:
        ground = scene.shapes[0].material
        is_ground = [shape.drivable and shape.material is ground for shape in scene.shapes]
        on_floor = np.array([True, *is_ground[1:], False])[index]
        reflection = _reflection(scene, geometry, world_from_camera, camera, on_floor)
        picture += (np.float32(scene.floor_mirror) * on_floor)[..., None] * (reflection - picture)
    depth[index < 0] = np.inf
    return picture, depth, np.maximum(index, 0)


def _trace(
    geometry: Geometry, light: Light, view: View, probes: np.ndarray, depth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    picture, index = np.zeros((*depth.shape, 3), np.float32), np.zeros(depth.shape, np.intp)
    shade(geometry, light, view, probes, picture, depth, index)
    return picture, index


def _reflection(
    scene: Scene,
    geometry: Geometry,
    world_from_camera: np.ndarray,
    camera: Pinhole,
    on_floor: np.ndarray,
) -> np.ndarray:
    """What a camera below the floor would see from the floor onward, at half the resolution."""
    half = camera.resized(camera.width // 2, camera.height // 2)
    view = _view(_FLOOR_MIRROR @ world_from_camera, half)
    per_column, per_row, offset = view.world_from_pixel[2]
    rise = per_column * np.arange(half.width) + per_row * np.arange(half.height)[:, None] + offset
    wanted = cv2.resize(on_floor.astype(np.float32), half.size, interpolation=cv2.INTER_AREA) > 0
    start = np.where(wanted, (1e-3 - view.origin[2]) / np.maximum(rise, 1e-6), -1)
    picture = _trace(geometry, _light(scene), view, _NO_PROBES, start.astype(np.float32))[0]
    weighted = np.dstack([picture, wanted.astype(np.float32)])
    if blur := scene.lighting.floor_roughness * half.fx:
        weighted = cv2.GaussianBlur(weighted, (0, 0), sigmaX=blur, sigmaY=2.5 * blur)
    weighted = cv2.resize(weighted, camera.size)
    return weighted[..., :3] / (weighted[..., 3:] + np.float32(1e-6))


def _view(world_from_camera: np.ndarray, camera: Pinhole) -> View:
    world_from_pixel = world_from_camera[:3, :3] @ np.linalg.inv(camera.matrix)
    return View(_vector(world_from_camera[:3, 3]), world_from_pixel, float(1 / camera.fx))


def _light(scene: Scene) -> Light:
    lighting = scene.lighting
    return Light(
        _vector(scene.sun),
        _vector(lighting.sun_colour, 1.3 - scene.ambient),
        _vector(lighting.ambient_colour, scene.ambient),
        _vector(scene.sky),
        _vector(lighting.lamp_colour),
        float(lighting.lamp_spacing),
        float(lighting.lamp_height),
        float(lighting.occlusion_radius),
        float(lighting.haze),
        bool(lighting.shadows),
        int(scene.shadow_texture),
        float(scene.shadow_repeat),
        float(scene.shadow_strength),
    )


def _vector(values: np.ndarray | Vector, factor: float = 1.0) -> Vector:
    """Python floats, since Numba would compile again for any other type."""
    return float(values[0] * factor), float(values[1] * factor), float(values[2] * factor)
