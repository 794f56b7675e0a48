"""The light that comes back along each pixel's ray."""

import math
from typing import NamedTuple

import numpy as np

from vmde_ros.simulation.raycast import Geometry, cast
from vmde_ros.simulation.scene import BLACK, WHITE, Vector
from vmde_ros.simulation.solids import MISS, normal_at
from vmde_ros.simulation.textures import look_up
from vmde_ros.simulation.vectors import (
    along,
    compiled,
    dot,
    inner,
    product,
    rotated,
    rotated_back,
    scaled,
    unit,
    vector,
)

# Soft light is traced at one pixel in 3 x 3. Each 3 x 3 of those probes shares out one set of
# directions, so that their mean has no noise that would stand still in the picture.
PROBE_STRIDE = 3
PROBE = np.dtype([("point", "f8", 3), ("normal", "f8", 3), ("ambient", "f8", 3), ("lamps", "f8")])
_AMBIENT_RAYS = 3
_UNPROBED = 0.7  # the share of soft light that is taken to arrive where no probe looked
_LIFT = 1e-3  # metres; keeps a ray clear of the surface that it leaves
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Light(NamedTuple):
    sun: Vector
    sun_colour: Vector
    ambient_colour: Vector
    sky: Vector
    lamp_colour: Vector
    lamp_spacing: float
    lamp_height: float
    occlusion_radius: float
    haze: float
    shadows: bool
    shadow_texture: int
    shadow_repeat: float
    shadow_strength: float


class View(NamedTuple):
    origin: Vector
    world_from_pixel: np.ndarray  # (3, 3): from (column, row, 1) to the step of one metre of depth
    pixel_angle: float


@compiled
def probe_soft_light(geometry: Geometry, light: Light, view: View, probes: np.ndarray) -> None:
    for row in range(probes.shape[0]):
        for column in range(probes.shape[1]):
            pixel = (float(PROBE_STRIDE * column), float(PROBE_STRIDE * row), 1.0)
            ray = rotated(view.world_from_pixel, pixel)
            distance, number = cast(geometry, view.origin, ray, MISS, False)
            if number < 0:
                continue
            point = along(view.origin, ray, distance)
            shape = geometry.shapes[number]
            normal = rotated(shape["rotation"], normal_at(shape, _local(shape, point)))
            point, share = along(point, normal, _LIFT), row % 3 * 3 + column % 3
            ambient = _ambient_arriving(geometry, light, point, normal, share)
            probe = probes[row, column]
            probe["lamps"] = _lamp_in_sight(geometry, light, point, normal, share)
            for axis in range(3):
                probe["point"][axis], probe["normal"][axis] = point[axis], normal[axis]
                probe["ambient"][axis] = ambient[axis]


@compiled
def shade(
    geometry: Geometry,
    light: Light,
    view: View,
    probes: np.ndarray,
    picture: np.ndarray,
    depth: np.ndarray,
    index: np.ndarray,
) -> None:
    """Each ray starts at its `depth`, which it overwrites; a negative one is left out."""
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            start = depth[row, column]
            if start < 0:
                continue
            ray = rotated(view.world_from_pixel, (float(column), float(row), 1.0))
            point, travelled = along(view.origin, ray, start), float(start)
            colour, carried = BLACK, 1.0
            for bounce in range(3):
                distance, number = cast(geometry, point, ray, MISS, False)
                if bounce == 0:
                    depth[row, column], index[row, column] = start + distance, number
                if number < 0:
                    colour = along(colour, _sky(geometry, light, ray), carried)
                    break
                point, travelled = along(point, ray, distance), travelled + distance
                shape, direction = geometry.shapes[number], unit(ray)
                material, local = geometry.materials[shape["material"]], _local(shape, point)
                local_normal = normal_at(shape, local)
                normal = rotated(shape["rotation"], local_normal)
                facing = dot(direction, normal)
                footprint = travelled * view.pixel_angle / math.sqrt(abs(facing) + 0.02)

                ambient, lamps = WHITE, 1.0
                if light.occlusion_radius > 0:
                    ambient, lamps = scaled(WHITE, _UNPROBED), _UNPROBED
                    if bounce == 0 and len(probes):
                        ambient, lamps = _probed(probes, row, column, point, normal, travelled)
                arriving = _arriving(geometry, light, point, normal, ambient, lamps, footprint)
                albedo = _albedo(geometry, shape, local, local_normal, footprint)
                leaving = product(albedo, along(arriving, WHITE, material["glow"]))
                if material["gloss"] > 0:
                    x, y, z = along(direction, normal, -2 * facing)
                    far = look_up(
                        geometry.atlas, light.shadow_texture, 0.4 * x, 0.4 * (y + z), 0.01
                    )
                    leaving = along(leaving, WHITE, material["gloss"] * far[0])
                leaving = along(leaving, light.sky, min(light.haze * travelled, 0.3))

                onward = max(material["mirror"], material["transparency"])
                if onward > 0:
                    onward += 0.6 * (1 - onward) * (1 - abs(facing)) ** 5  # Schlick's Fresnel term
                colour, carried = along(colour, leaving, carried * (1 - onward)), carried * onward
                if carried < 0.02:
                    break
                if material["mirror"] > material["transparency"]:
                    ray = along(ray, normal, -2 * dot(ray, normal))
                point = along(point, ray, 1e-5)
            for channel in range(3):
                picture[row, column, channel] = colour[channel]


@inner
def _local(shape: np.record, point: Vector) -> Vector:
    return rotated_back(shape["rotation"], along(point, vector(shape["centre"]), -1.0))


@inner
def _albedo(
    geometry: Geometry, shape: np.record, point: Vector, normal: Vector, footprint: float
) -> Vector:
    material = geometry.materials[shape["material"]]
    flat = abs(normal[2]) > 0.7
    across, up = 0 if flat or abs(normal[1]) > abs(normal[0]) else 1, 1 if flat else 2
    scale = 1 / material["repeat"]
    u, v = point[across] * scale, point[up] * scale
    if material["fitted"]:
        width, height = 2 * shape["half"][across], 2 * shape["half"][up]
        u, v, scale = 0.5 + point[across] / width, 0.5 - point[up] / height, 2 / (width + height)
    pattern = look_up(geometry.atlas, material["texture"], u, v, footprint * scale)
    contrast = material["contrast"]
    return product(
        vector(material["colour"]), along(scaled(WHITE, 1 - contrast), pattern, 2 * contrast)
    )


@inner
def _arriving(
    geometry: Geometry,
    light: Light,
    point: Vector,
    normal: Vector,
    ambient: Vector,
    lamps: float,
    footprint: float,
) -> Vector:
    sunlight = max(dot(normal, light.sun), 0.0)
    if light.shadows:
        # More of the ambient light comes from the sun's side.
        ambient = scaled(ambient, 1 + 0.3 * dot(normal, light.sun))
        lifted = along(point, normal, _LIFT)
        if sunlight * light.sun_colour[0] and cast(geometry, lifted, light.sun, MISS, True)[1] >= 0:
            sunlight = 0.0
    total = along(product(ambient, light.ambient_colour), light.sun_colour, sunlight)
    if light.lamp_colour[0] > 0:
        for corner in range(4):
            total = along(total, light.lamp_colour, lamps * _lamp(light, point, normal, corner)[0])
    # Patches of shade, as from clouds or leaves that are not in the scene.
    scale = 1 / light.shadow_repeat
    u, v = (point[0] + 0.6 * point[2]) * scale, (point[1] + 0.6 * point[2]) * scale
    patch = look_up(geometry.atlas, light.shadow_texture, u, v, footprint * scale)[0]
    return scaled(total, 1 - light.shadow_strength * patch)


@inner
def _sky(geometry: Geometry, light: Light, ray: Vector) -> Vector:
    scale = 0.3 / (1 + 4 * abs(ray[2]) * (light.haze > 0))
    cloud = look_up(geometry.atlas, light.shadow_texture, scale * ray[0], scale * ray[1], 0.0)[0]
    colour = scaled(light.sky, 1 - 0.2 * light.shadow_strength * cloud)
    if light.haze > 0:
        whiteness = max(1 - 4 * abs(unit(ray)[2]), 0.0) * 0.6 + 0.4 * cloud * cloud
        colour = along(scaled(colour, 1 - whiteness), WHITE, whiteness * light.sky[2])
    return colour


@inner
def _lamp(light: Light, point: Vector, normal: Vector, corner: int) -> tuple[float, Vector]:
    """The strength at `point` of one of the four lamps around it, and the way to that lamp."""
    x, y = point[0] / light.lamp_spacing, point[1] / light.lamp_spacing
    x, y = math.floor(x) + corner % 2 - x, math.floor(y) + corner // 2 - y
    way = (x * light.lamp_spacing, y * light.lamp_spacing, light.lamp_height - point[2])
    squared, typical = dot(way, way), light.lamp_height**2
    falloff = 1.5 * typical / (squared + 0.5 * typical) / math.sqrt(squared + 0.1)
    return (1 - x * x) * (1 - y * y) * max(dot(way, normal), 0.0) * falloff, way


@inner
def _lamp_in_sight(
    geometry: Geometry, light: Light, point: Vector, normal: Vector, share: int
) -> float:
    """Tries one spot on one lamp, chosen by its strength."""
    if light.lamp_colour[0] == 0:
        return 1.0
    total = 0.0
    for corner in range(4):
        total += _lamp(light, point, normal, corner)[0]
    left = total * (share * 4 % 9 + 0.5) / 9
    for corner in range(4):
        strength, way = _lamp(light, point, normal, corner)
        left -= strength
        if left < 0:
            way = along(way, (share % 3 - 1.0, share // 3 - 1.0, 0.0), 0.15)
            return 1.0 if cast(geometry, point, way, 0.9, True)[1] < 0 else 0.0
    return 1.0


@inner
def _ambient_arriving(
    geometry: Geometry, light: Light, point: Vector, normal: Vector, share: int
) -> Vector:
    """Near things hide the ambient light, and give back some in their own colour."""
    total = BLACK
    for ray in range(share, 9 * _AMBIENT_RAYS, 9):
        z = 1 - 2 * (ray + 0.5) / (9 * _AMBIENT_RAYS)
        across, angle = math.sqrt(1 - z * z), ray * _GOLDEN_ANGLE
        way = unit(along((across * math.cos(angle), across * math.sin(angle), z), normal, 1.001))
        distance, number = cast(geometry, point, way, light.occlusion_radius, False)
        hidden = 1 - (distance / light.occlusion_radius) ** 2
        total = along(total, WHITE, 1 - hidden)
        if number >= 0:
            material = geometry.materials[geometry.shapes[number]["material"]]
            total = along(total, vector(material["colour"]), 0.6 * hidden)
    return scaled(total, 1 / _AMBIENT_RAYS)


@inner
def _probed(
    probes: np.ndarray, row: int, column: int, point: Vector, normal: Vector, distance: float
) -> tuple[Vector, float]:
    """The mean of the probes around a pixel that lie on its surface."""
    top, left = row // PROBE_STRIDE - 1, column // PROBE_STRIDE - 1
    down, right = row % PROBE_STRIDE / PROBE_STRIDE, column % PROBE_STRIDE / PROBE_STRIDE
    total = 0.1
    ambient, lamps = scaled(WHITE, _UNPROBED * total), _UNPROBED * total
    for y in range(max(top, 0), min(top + 4, probes.shape[0])):
        row_weight = 1 - down if y == top else down if y == top + 3 else 1.0
        for x in range(max(left, 0), min(left + 4, probes.shape[1])):
            probe = probes[y, x]
            apart = abs(dot(along(point, vector(probe["point"]), -1.0), normal))
            if apart < 0.015 * distance and dot(normal, vector(probe["normal"])) > 0.5:
                weight = row_weight * (1 - right if x == left else right if x == left + 3 else 1.0)
                ambient = along(ambient, vector(probe["ambient"]), weight)
                lamps, total = lamps + weight * probe["lamps"], total + weight
    return scaled(ambient, 1 / total), lamps / total
