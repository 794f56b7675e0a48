"""Which shape a ray meets first, found through a bounding volume hierarchy."""

from typing import NamedTuple

import numpy as np

from vmde_ros.simulation.scene import Shape, Vector
from vmde_ros.simulation.solids import MISS, entry
from vmde_ros.simulation.textures import atlas_up_to, look_up
from vmde_ros.simulation.vectors import along, compiled, inner, rotated_back, vector

_SCALARS = ("repeat", "contrast", "gloss", "holes", "mirror", "transparency", "glow", "fitted")
_MATERIAL = np.dtype([("colour", "f8", 3), ("texture", "i8"), *((name, "f8") for name in _SCALARS)])
_SHAPE = np.dtype(
    [
        ("solid", "i4"),
        ("material", "i4"),
        ("centre", "f8", 3),
        ("half", "f8", 3),
        ("rotation", "f8", (3, 3)),
        ("taper", "f8", 2),
    ]
)
# A node's children are `child` and `child + 1`. A leaf holds shape `~child`.
_NODE = np.dtype([("low", "f4", 3), ("high", "f4", 3), ("child", "i8")])
_STACK_SIZE = 256


class Geometry(NamedTuple):
    """A scene at one moment, as the compiled code reads it."""

    shapes: np.ndarray
    materials: np.ndarray
    nodes: np.ndarray
    atlas: np.ndarray
    stack: np.ndarray  # working memory of `cast`
    stack_distance: np.ndarray


class PackedShapes:
    """The hierarchy is built once, and its boxes follow what moves."""

    def __init__(self, shapes: list[Shape], extra_texture: int = 0) -> None:
        materials = {id(shape.material): shape.material for shape in shapes}
        numbers = {key: number for number, key in enumerate(materials)}
        self._materials = np.array(
            [
                (m.colour, m.texture, *(getattr(m, name) for name in _SCALARS))
                for m in materials.values()
            ],
            _MATERIAL,
        )
        self._atlas = atlas_up_to(max(int(self._materials["texture"].max()), extra_texture))
        self._shapes = np.zeros(len(shapes), _SHAPE)
        for name in ("solid", "centre", "rotation", "taper"):
            self._shapes[name] = [getattr(shape, name) for shape in shapes]
        self._shapes["half"] = np.maximum(np.array([shape.size for shape in shapes]) / 2, 1e-5)
        self._shapes["material"] = [numbers[id(shape.material)] for shape in shapes]
        self._velocity = np.array([shape.velocity for shape in shapes])
        widest = self._shapes["half"].copy()
        widest[:, :2] *= np.maximum(self._shapes["taper"], 1)
        self._reach = np.einsum("sij,sj->si", np.abs(self._shapes["rotation"]), widest) + 1e-4
        self._nodes = np.zeros(2 * len(shapes) - 1, _NODE)
        centres = self._shapes["centre"]
        by_key = np.argsort(np.vstack([centres.T, self._reach.sum(axis=1)]), axis=1, kind="stable")
        _split(self._nodes, centres - self._reach, centres + self._reach, by_key)

    def at(self, time: float) -> Geometry:
        shapes, nodes = self._shapes.copy(), self._nodes.copy()
        shapes["centre"] += time * self._velocity
        _refit(nodes, shapes["centre"] - self._reach, shapes["centre"] + self._reach)
        stacks = np.zeros(_STACK_SIZE, np.int64), np.zeros(_STACK_SIZE)
        return Geometry(shapes, self._materials, nodes, self._atlas, *stacks)


@inner
def cast(
    geometry: Geometry, origin: Vector, direction: Vector, limit: float, shadow: bool
) -> tuple[float, int]:
    """The distance, in lengths of `direction`, and the shape, or -1 if none is within `limit`.

    A `shadow` ray passes through glass, and stops at any other shape, not only the nearest.
    """
    nodes, stack, stack_distance = geometry.nodes, geometry.stack, geometry.stack_distance
    inverse = (_inverse(direction[0]), _inverse(direction[1]), _inverse(direction[2]))
    found, waiting = -1, 1
    stack[0], stack_distance[0] = nodes[0]["child"], 0.0
    while waiting:
        waiting -= 1
        if stack_distance[waiting] >= limit:
            continue
        child, reached = stack[waiting], True
        while child >= 0 and reached:
            first = _box_entry(nodes[child], origin, inverse)
            second = _box_entry(nodes[child + 1], origin, inverse)
            swap = int(second < first)
            stack[waiting] = nodes[child + 1 - swap]["child"]
            stack_distance[waiting] = max(first, second)
            waiting += max(first, second) < limit
            child, reached = nodes[child + swap]["child"], min(first, second) < limit
        if not reached:
            continue
        shape = geometry.shapes[~child]
        start = rotated_back(shape["rotation"], along(origin, vector(shape["centre"]), -1.0))
        step = rotated_back(shape["rotation"], direction)
        distance = entry(shape, start, step)
        if not 0 < distance < limit:
            continue
        material = geometry.materials[shape["material"]]
        if shadow and material["transparency"] > 0:
            continue
        if material["holes"] > 0:
            x, y, z = along(start, step, distance)
            u, v = (x + 0.8 * y) / material["repeat"], z / material["repeat"]
            if look_up(geometry.atlas, material["texture"], u, v, 1 / 128)[0] <= material["holes"]:
                continue
        limit, found = distance, ~child
        if shadow:
            break
    return limit, found


@inner
def _inverse(value: float) -> float:
    return 1 / value if abs(value) > 1e-12 else 1e12


@inner
def _box_entry(node: np.record, origin: Vector, inverse: Vector) -> float:
    enter, leave = 0.0, MISS
    for axis in range(3):
        low = (node["low"][axis] - origin[axis]) * inverse[axis]
        high = (node["high"][axis] - origin[axis]) * inverse[axis]
        enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
    return enter if enter <= leave else MISS


@compiled
def _split(nodes: np.ndarray, low: np.ndarray, high: np.ndarray, by_key: np.ndarray) -> None:
    """The surface area heuristic. `by_key` (4, S) sorts the shapes by x, y, z and size."""
    count = len(low)
    goes_left, spare, cost = np.zeros(count, np.bool_), np.zeros(count, np.int64), np.zeros(count)
    pending, used = [(0, 0, count, 0)], 1
    while pending:
        node, start, end, level = pending.pop()
        if end - start == 1:
            nodes[node]["child"] = ~by_key[0, start]
            continue
        best, best_key, middle = MISS, 0, (start + end) // 2
        # Shapes that coincide could make a chain longer than the stack; halving cannot.
        for key in range(4 if level < _STACK_SIZE // 2 else 0):
            _split_costs(low, high, by_key[key, start:end], cost)
            for size in range(1, end - start):
                if cost[size] < best:
                    best, best_key, middle = cost[size], key, start + size
        for place in range(start, end):
            goes_left[by_key[best_key, place]] = place < middle
        for key in range(4):
            left, right = start, middle
            for shape in by_key[key, start:end]:
                spare[left if goes_left[shape] else right] = shape
                left, right = (left + 1, right) if goes_left[shape] else (left, right + 1)
            for place in range(start, end):
                by_key[key, place] = spare[place]
        nodes[node]["child"] = used
        pending.append((used, start, middle, level + 1))
        pending.append((used + 1, middle, end, level + 1))
        used += 2


@inner
def _split_costs(low: np.ndarray, high: np.ndarray, order: np.ndarray, cost: np.ndarray) -> None:
    """`cost[n]` of putting the first n shapes of `order` in one box and the rest in another."""
    for backward in (False, True):
        a, b = (MISS, MISS, MISS), (-MISS, -MISS, -MISS)
        for size in range(1, len(order)):
            shape = order[len(order) - size if backward else size - 1]
            a = min(a[0], low[shape, 0]), min(a[1], low[shape, 1]), min(a[2], low[shape, 2])
            b = max(b[0], high[shape, 0]), max(b[1], high[shape, 1]), max(b[2], high[shape, 2])
            x, y, z = along(b, a, -1.0)
            if backward:
                cost[len(order) - size] += size * (x * y + y * z + z * x)
            else:
                cost[size] = size * (x * y + y * z + z * x)


@compiled
def _refit(nodes: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    for number in range(len(nodes) - 1, -1, -1):
        node = nodes[number]
        child = node["child"]
        for axis in range(3):
            if child < 0:
                node["low"][axis], node["high"][axis] = low[~child, axis], high[~child, axis]
            else:
                first, second = nodes[child], nodes[child + 1]
                node["low"][axis] = min(first["low"][axis], second["low"][axis])
                node["high"][axis] = max(first["high"][axis], second["high"][axis])
