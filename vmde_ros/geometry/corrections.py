"""How the real lens, mount and odometry differ from what is stated about them."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import relative, rigid
from vmde_ros.settings import Settings

# Places in `Corrections.values`.
FOCAL, CENTRE, RADIAL, READOUT, MOUNT, TURN = 0, slice(1, 3), 3, 4, slice(5, 8), 8
LENS, ODOMETRY, COUNT = slice(0, 5), slice(5, 9), 9


@dataclass(frozen=True)
class Corrections:
    """All zeros leave everything as it is stated.

    FOCAL    log of the true focal length over the stated one
    CENTRE   shift of the principal point, in focal lengths
    RADIAL   k in the true ray m (1 + k |m|²) behind the stated ray m
    READOUT  seconds from the sensor's first row to its last
    MOUNT    rotation vector from the true optical frame to the stated one
    TURN     share by which the robot turns more than its odometry says
    """

    values: np.ndarray = field(default_factory=lambda: np.zeros(COUNT))
    sets_variance_aside: bool = False  # the speed's variance that the odometry states
    falloff: float = 0.0  # log brightness that the lens takes from the picture's corners

    @classmethod
    def starting(cls, settings: Settings) -> "Corrections":
        lens, mount = settings.lens_correction or (0,) * 5, settings.mount_correction or (0,) * 3
        return cls(np.array([*lens, *mount, settings.turn_gain - 1]))

    def true_rays(self, stated: np.ndarray, skew: np.ndarray) -> np.ndarray:
        """For (..., 2, N) x / z and y / z, with their `shutter_skew`."""
        shifted = self.straightened(stated, skew) - self.values[CENTRE, None]
        return shifted / np.exp(self.values[FOCAL])

    def straightened(self, stated: np.ndarray, skew: np.ndarray) -> np.ndarray:
        """The part of `true_rays` that no other pinhole can stand in for."""
        rays = stated - self.values[READOUT] * skew
        return rays * (1 + self.values[RADIAL] * (rays * rays).sum(axis=-2, keepdims=True))

    def by_lens(self, rays: np.ndarray, skew: np.ndarray) -> np.ndarray:
        """(K, 5, 2, N): minus the derivatives of (K, 2, N) true rays by the LENS values.

        They are taken at the predicted rays. At the measured ones, noise would favour whatever
        shrinks the picture.
        """
        focal, radial = np.exp(self.values[FOCAL]), self.values[RADIAL]
        straight = focal * rays + self.values[CENTRE, None]
        stated = bent(straight, radial)
        squared = (stated * stated).sum(axis=1, keepdims=True)
        along = (stated * skew).sum(axis=1, keepdims=True)
        result = np.zeros((len(rays), 5, *rays.shape[1:]), rays.dtype)
        result[:, FOCAL] = rays
        result[:, 1, 0] = result[:, 2, 1] = 1 / focal
        result[:, RADIAL] = -stated * squared / focal
        result[:, READOUT] = (skew * (1 + radial * squared) + 2 * radial * along * stated) / focal
        return result

    def true_mount(self, body_from_camera: np.ndarray) -> np.ndarray:
        return body_from_camera @ rigid(cv2.Rodrigues(self.values[MOUNT])[0], (0, 0, 0))

    def true_steps(self, odom_from_cameras: np.ndarray, mounts: np.ndarray) -> np.ndarray:
        """(K − 1, 4, 4) `previous_from_next` camera, from K stated poses and `body_from_camera`."""
        bodies = odom_from_cameras @ np.linalg.inv(mounts)
        steps = relative(bodies[:-1], bodies[1:])
        angle = self.values[TURN] * np.arctan2(steps[:, 1, 0], steps[:, 0, 0]) / 2
        half = np.tile(np.eye(4), (len(steps), 1, 1))
        half[:, 0, 0] = half[:, 1, 1] = np.cos(angle)
        half[:, 1, 0], half[:, 0, 1] = np.sin(angle), -np.sin(angle)
        mounts = self.true_mount(mounts)
        # The chord of an arc turns by half as much as the robot does.
        return relative(mounts[:-1], half @ steps @ half @ mounts[1:])

    def changed(self, place: int, by: float) -> "Corrections":
        return replace(self, values=self.values + by * np.eye(COUNT)[place])


def bent(straight: np.ndarray, radial: float) -> np.ndarray:
    """The (..., 2, N) rays m with m (1 + `radial` |m|²) = `straight`, by Newton's method."""
    squared, factor = radial * (straight * straight).sum(axis=-2, keepdims=True), 1.0
    squared = np.maximum(squared, -0.14)  # beyond this, the formula folds back
    for _ in range(4):
        factor = (1 + 2 * squared * factor**2 * factor) / (1 + 3 * squared * factor**2)
    return straight * factor


def shutter_skew(
    rays: np.ndarray, camera: Pinhole, direction: np.ndarray, twist: np.ndarray
) -> np.ndarray:
    """(2, N): how far a rolling shutter shifts (2, N) rays, for each second of its readout.

    `direction` (2,) is that of the readout in the picture. `twist` is the camera's velocity in
    units of the scene's depth, and then its angular velocity.
    """
    size = np.array(camera.size)
    across = rays.T * (camera.fx, camera.fy) + (camera.cx, camera.cy) - (size - 1) / 2
    x, y = rays
    vx, vy, vz, wx, wy, wz = twist
    zoom = vz + wx * y - wy * x
    return np.stack([x * zoom - vx - wy + wz * y, y * zoom - vy + wx - wz * x]) * (
        across / size @ direction
    )
