"""Notices that the variance which an odometry states is a placeholder."""

import numpy as np

from vmde_ros.tracking.window import Window

_LEAST_VIEWS = 3
_REFUTED = 1.5  # stated over observed error of a step
_USUAL_SHARE = 0.8  # of the keyframes


class StatedVariance:
    """Only a driver's usual value is set aside. One that it raises, as on slip, still counts."""

    def __init__(self) -> None:
        self._candidate, self._repeats, self._keyframes = 0.0, 0, 0
        self.placeholder: float | None = None

    def observe(self, window: Window) -> None:
        frames = window.frames
        if not window.is_keyframe or len(frames) < _LEAST_VIEWS or not frames[-1].speed_variance:
            return
        value = frames[-1].speed_variance
        self._keyframes += 1
        if value == self._candidate:
            self._repeats += 1
        elif 2 * self._repeats < self._keyframes:
            self._candidate, self._repeats = value, 1
        steady = all(frame.speed_variance == value for frame in frames[-2:])
        if not (
            steady and value == self._candidate and self._repeats >= _USUAL_SHARE * self._keyframes
        ):
            return
        steps = np.linalg.norm(np.diff(window.world_from_views[:, :3, 3], axis=0), axis=1)
        stated = (frames[-1].travel_variance - frames[0].travel_variance) / len(steps)
        if stated > (_REFUTED * window.adjustment.noise.translation * steps.mean()) ** 2:
            self.placeholder = value
