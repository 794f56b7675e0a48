"""Three-vectors as tuples, which Numba keeps in registers."""

import math
from typing import Any

import numba
import numpy as np

from vmde_ros.simulation.scene import Vector

_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
compiled = numba.njit(cache=True, nogil=True, **_OPTIONS)
# For the inner loops: they allocate nothing, and counting references would double their time.
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "_nrt": False}
inner = numba.njit(forceinline=True, **_INNER_OPTIONS)


@inner
def vector(values: np.ndarray) -> Vector:
    return float(values[0]), float(values[1]), float(values[2])


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def along(start: Vector, step: Vector, count: float) -> Vector:
    return start[0] + count * step[0], start[1] + count * step[1], start[2] + count * step[2]


@inner
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inner
def product(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inner
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / math.sqrt(dot(a, a) + 1e-30))


@inner
def rotated(matrix: np.ndarray, a: Vector) -> Vector:
    return (
        matrix[0, 0] * a[0] + matrix[0, 1] * a[1] + matrix[0, 2] * a[2],
        matrix[1, 0] * a[0] + matrix[1, 1] * a[1] + matrix[1, 2] * a[2],
        matrix[2, 0] * a[0] + matrix[2, 1] * a[1] + matrix[2, 2] * a[2],
    )


@inner
def rotated_back(matrix: np.ndarray, a: Vector) -> Vector:
    return (
        matrix[0, 0] * a[0] + matrix[1, 0] * a[1] + matrix[2, 0] * a[2],
        matrix[0, 1] * a[0] + matrix[1, 1] * a[1] + matrix[2, 1] * a[2],
        matrix[0, 2] * a[0] + matrix[1, 2] * a[1] + matrix[2, 2] * a[2],
    )
