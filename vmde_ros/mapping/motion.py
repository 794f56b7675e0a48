"""Whether the robot stands or moves, or its odometry has jumped."""

import numpy as np

from vmde_ros.frame import NANOSECONDS

_MAX_ACCELERATION = 10.0  # m/s², and rad/s²
_MAX_TURN_JITTER = 0.2  # radians
_STANDING = 0.03  # m/s, and rad/s
_FAST_TURN = 0.5  # rad/s


class Motion:
    def __init__(self, max_jitter: float) -> None:
        """`max_jitter` is in metres."""
        self._max_jitter = max_jitter
        self._last: tuple[int, np.ndarray] | None = None
        self._velocity: np.ndarray | None = None

    @property
    def is_standing(self) -> bool:
        return self._velocity is not None and bool(np.abs(self._velocity).max() < _STANDING)

    @property
    def is_turning(self) -> bool:
        """On the spot, or fast."""
        if self._velocity is None:
            return False
        speed, turn_rate = np.hypot(*self._velocity[:2]), abs(self._velocity[2])
        return bool(speed < _STANDING < turn_rate or turn_rate > _FAST_TURN)

    def jumped(self, stamp: int, x: float, y: float, yaw: float) -> bool:
        """Whether time went back, or no robot could have got here from its last two poses."""
        pose, last, velocity = np.array([x, y, yaw]), self._last, self._velocity
        self._last, self._velocity = (stamp, pose), None
        if last is None or stamp <= last[0]:
            return last is not None and stamp < last[0]
        seconds, step = (stamp - last[0]) / NANOSECONDS, pose - last[1]
        step[2] = (step[2] + np.pi) % (2 * np.pi) - np.pi
        if velocity is not None:
            surprise, reachable = step - velocity * seconds, _MAX_ACCELERATION * seconds**2
            if (
                np.hypot(*surprise[:2]) > self._max_jitter + reachable
                or abs(surprise[2]) > _MAX_TURN_JITTER + reachable
            ):
                return True
        self._velocity = step / seconds
        return False
