"""Loops of the local map that NumPy runs slowly. They work in float32, down each column."""

import numpy as np

from vmde_ros.kernels import compiled


def running_max(values: np.ndarray) -> np.ndarray:
    """As `np.maximum.accumulate`."""
    result = np.empty(values.shape, np.float32)
    compiled.running_max(_dense(values), result)
    return result


def least_rows(values: np.ndarray) -> np.ndarray:
    """The first three rows of a stable `np.argsort`, for values without NaN."""
    rows = np.empty((3, values.shape[1]), np.int64)
    compiled.least_rows(_dense(values), rows)
    return rows


def pursuit(targets: np.ndarray, most: np.ndarray, max_step: float) -> np.ndarray:
    """From 0, it moves toward each row's target by `most` at most, unless that is `max_step` or
    more away."""
    result = np.empty(targets.shape, np.float32)
    compiled.pursuit(_dense(targets), _dense(most), max_step, result)
    return result


def polar(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """(2, len(y), len(x)): range and bearing over that grid."""
    result = np.empty((2, len(y), len(x)), np.float32)
    compiled.polar(_dense(x), _dense(y), result)
    return result


def _dense(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)
