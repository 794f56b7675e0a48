"""A quantity that is steady, but may creep or be changed by a knock."""

import math
from typing import Generic, TypeVar

import numpy as np

Value = TypeVar("Value", float, np.ndarray)
_OUTLIER = 2.0  # standard deviations, beyond which a measurement pulls less and less
_RECENT = 0.15  # weight of a measurement in the recent surprise
_CHANGED = 1.5  # standard deviations: a recent surprise of this size is no chance


class SlowMean(Generic[Value]):
    """A robust Kalman filter of a number, or of a vector with one variance for all axes."""

    def __init__(self, value: Value, stddev: float, creep: float) -> None:
        """`creep` is the standard deviation of the change from one measurement to the next."""
        self.value: Value = value
        self.stddev, self._creep = stddev, creep
        self._surprise: Value = 0 * value

    def observe(self, value: Value, stddev: float, share: float = 1.0) -> None:
        """`share` is how much of the measurement's error is new, and not the last one's again."""
        variance, difference = self.stddev**2 + self._creep**2, value - self.value
        distance = float(np.linalg.norm(difference))
        expected = math.sqrt(variance + stddev**2)
        surprise = difference / max(expected, distance / 3)
        self._surprise = self._surprise + _RECENT * (surprise - self._surprise)
        if np.linalg.norm(self._surprise) > _CHANGED:
            variance, self._surprise = variance + distance**2, 0 * value
        elif distance > _OUTLIER * expected:
            share *= (_OUTLIER * expected / distance) ** 2
        gain = variance / (variance + stddev**2 / share)
        self.value = self.value + gain * difference
        self.stddev = math.sqrt((1 - gain) * variance)
