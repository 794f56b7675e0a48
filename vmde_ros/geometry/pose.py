"""Rigid transforms as 4x4 matrices. `a_from_b` takes coordinates in b to coordinates in a."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

# From an upright optical frame to a body's axes: x ahead, y left, z up.
LINK_FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def rigid(rotation: np.ndarray, translation: np.ndarray | Sequence[float]) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def from_vector(vector: np.ndarray | Sequence[float]) -> np.ndarray:
    """From `[x, y, z, qx, qy, qz, qw]`, or from (N, 7) of them."""
    values = np.array(vector, float)
    pose = np.tile(np.eye(4), (*values.shape[:-1], 1, 1))
    pose[..., :3, :3], pose[..., :3, 3] = (
        Rotation.from_quat(values[..., 3:]).as_matrix(),
        values[..., :3],
    )
    return pose


def to_vector(pose: np.ndarray) -> list[float]:
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()]


def relative(world_from_a: np.ndarray, world_from_b: np.ndarray) -> np.ndarray:
    """`a_from_b`. Leading dimensions broadcast."""
    return np.linalg.inv(world_from_a) @ world_from_b


def transform(b_from_a: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Move (..., 3) points."""
    return points @ b_from_a[:3, :3].T + b_from_a[:3, 3]
