"""Rigid transforms as 4x4 matrices. `a_from_b` takes coordinates in b to coordinates in a."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation


def rigid(rotation: np.ndarray, translation: np.ndarray | Sequence[float]) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose


def from_vector(vector: Sequence[float]) -> np.ndarray:
    """From `[x, y, z, qx, qy, qz, qw]`."""
    return rigid(Rotation.from_quat(vector[3:]).as_matrix(), vector[:3])


def to_vector(pose: np.ndarray) -> list[float]:
    return [*pose[:3, 3].tolist(), *Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()]


def relative(world_from_a: np.ndarray, world_from_b: np.ndarray) -> np.ndarray:
    """`a_from_b`. Leading dimensions broadcast."""
    return np.linalg.inv(world_from_a) @ world_from_b


def transform(b_from_a: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Move (..., 3) points."""
    return points @ b_from_a[:3, :3].T + b_from_a[:3, 3]


def interpolate(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    turn = Rotation.from_matrix(first[:3, :3].T @ second[:3, :3]).as_rotvec()
    rotation = first[:3, :3] @ Rotation.from_rotvec(share * turn).as_matrix()
    return rigid(rotation, (1 - share) * first[:3, 3] + share * second[:3, 3])
