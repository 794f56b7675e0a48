"""Shades a scene."""

from dataclasses import replace

import cv2
import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.simulation.raycast import cast, ray_coordinates
from vmde_ros.simulation.scene import Scene, Solid
from vmde_ros.simulation.textures import look_up

_FLOOR_MIRROR = np.diag([1.0, 1.0, -1.0, 1.0])


def render(
    scene: Scene, time: float, world_from_camera: np.ndarray, camera: Pinhole
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Brightness (H, W, 3), about 0 to 1; depth (H, W), inf for the sky; shape index (H, W)."""
    world_from_unit = np.tile(np.eye(4), (len(scene.shapes), 1, 1))
    world_from_unit[:, :3, :3] = [shape.rotation * shape.size / 2 for shape in scene.shapes]
    world_from_unit[:, :3, 3] = [shape.centre + shape.velocity * time for shape in scene.shapes]
    camera_from_unit = np.linalg.inv(world_from_camera) @ world_from_unit
    depth, index = cast(scene.shapes, camera_from_unit, camera)
    picture = _shade(scene, world_from_camera, camera_from_unit, camera, depth, index)
    if scene.floor_mirror:
        above_floor = replace(scene, shapes=scene.shapes[1:], floor_mirror=0.0)
        blurred = camera.resized(camera.width // 2, camera.height // 2)
        reflection = render(above_floor, time, _FLOOR_MIRROR @ world_from_camera, blurred)[0]
        on_floor = (index == 0) & np.isfinite(depth)
        mixed = picture + scene.floor_mirror * (cv2.resize(reflection, camera.size) - picture)
        picture[on_floor] = mixed[on_floor]
    return picture, depth, index


def _shade(
    scene: Scene,
    world_from_camera: np.ndarray,
    camera_from_unit: np.ndarray,
    camera: Pinhole,
    depth: np.ndarray,
    index: np.ndarray,
) -> np.ndarray:
    def per_pixel(per_shape: object) -> np.ndarray:
        return np.ascontiguousarray(np.array(per_shape, np.float32).T).take(index, axis=-1)

    shapes, materials = scene.shapes, [shape.material for shape in scene.shapes]
    x, y = ray_coordinates(camera)
    sky = np.isinf(depth)
    z = np.where(sky, np.float32(1), depth)
    unit_from_camera = np.linalg.inv(camera_from_unit)[:, :3]
    matrix = per_pixel(unit_from_camera.transpose(0, 2, 1))
    direction = matrix[:, 0] * x + matrix[:, 1] * y + matrix[:, 2]
    unit = direction * z + matrix[:, 3]
    half_size = per_pixel([shape.size / 2 for shape in shapes])

    # Everything from here on is in each shape's own frame, in metres.
    roundness = {Solid.BOX: (0, 0, 0), Solid.CYLINDER: (1, 1, 0), Solid.ELLIPSOID: (1, 1, 1)}
    reach = np.abs(unit)
    on_slab = reach >= np.maximum(reach.max(axis=0), 0.99)
    normal = unit / half_size * np.maximum(on_slab, per_pixel([roundness[s.solid] for s in shapes]))
    normal /= np.sqrt((normal * normal).sum(axis=0)) + 1e-9
    view = direction * half_size / np.sqrt(x * x + y * y + 1)
    facing = (view * normal).sum(axis=0)
    footprint = z / np.float32(camera.fx) / np.sqrt(np.abs(facing) + 0.02)

    metres, lean = unit * half_size, np.abs(normal)
    flat = lean[2] > 0.7
    u = np.where(flat | (lean[1] > lean[0]), metres[0], metres[1])
    v = np.where(flat, metres[1], metres[2])
    texture, scale, contrast, gloss = per_pixel(
        [(m.texture, 1 / m.repeat, m.contrast, m.gloss) for m in materials]
    )
    pattern = look_up(texture, u * scale, v * scale, footprint * scale)

    rotation, origin = np.split(
        world_from_camera[:3, :, None, None].astype(np.float32), [3], axis=1
    )
    ray = rotation[:, 0] * x + rotation[:, 1] * y + rotation[:, 2]
    world = ray * z + origin[:, 0]
    # Shadows fall along the sunlight. The sky takes the same pattern by direction, as clouds.
    along = np.where(sky, ray[:2] * 0.3, world[:2] + 0.6 * world[2]) / np.where(
        sky, np.float32(1), np.float32(scene.shadow_repeat)
    )
    shadow = look_up(scene.shadow_texture, along[0], along[1], footprint / scene.shadow_repeat)
    lit = 1 - np.float32(scene.shadow_strength / 255) * shadow[..., 0]
    sunlight = np.maximum((normal * per_pixel([scene.sun @ s.rotation for s in shapes])).sum(0), 0)
    light = (scene.ambient + (1.3 - scene.ambient) * sunlight) * lit

    # Gloss mirrors distant surroundings, which do not move with the surface.
    mirrored = view - 2 * facing * normal
    surroundings = look_up(
        scene.shadow_texture,
        mirrored[0] * 0.4,
        (mirrored[1] + mirrored[2]) * 0.4,
        np.full_like(z, 0.01),
    )
    sheen = gloss * surroundings[..., 0] / np.float32(255)

    albedo = 1 + contrast * (pattern.transpose(2, 0, 1) * np.float32(2 / 255) - 1)
    picture = per_pixel([m.colour for m in materials]) * albedo * light + sheen
    clouds = np.array(scene.sky, np.float32)[:, None, None] * (0.8 + 0.2 * lit)
    return cv2.merge(list(np.where(sky, clouds, picture).astype(np.float32)))
