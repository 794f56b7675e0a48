"""How the wheels' scale has changed since the start, by a size that nobody stated."""

import numpy as np

# Of log scale, for each keyframe.
_CREEP, _RATE_CREEP, _RATE_LASTS = 0.006, 0.0006, 0.97
_FIRST_RATE = 0.003
_BIAS_LASTS = 0.95  # camber, load and the floor's look err alike for a while
_NEW_SHARE = 0.7  # of a sighting's other errors; the rest were the last one's too
_OUTLIER = 2.0  # standard deviations, beyond which a sighting pulls less and less
_UNKNOWN = 3.0
_STEP = np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 0, _RATE_LASTS, 0], [0, 0, 0, _BIAS_LASTS]])
_STEP_NOISE = np.diag([0, _CREEP**2, _RATE_CREEP**2, 1 - _BIAS_LASTS**2])


class WheelDrift:
    """A Kalman filter of the log size in the first metres, the drift, its rate, and the sightings'
    bias in units of its σ. Later sightings go on refining the first size, and the rate keeps a
    steady drift from hiding in it."""

    def __init__(self) -> None:
        self._mean = np.zeros(4)
        self._covariance = np.diag([_UNKNOWN**2, 0, _FIRST_RATE**2, 1])
        self._started = False

    @property
    def first_size(self) -> float:
        return float(self._mean[0])

    @property
    def drift(self) -> float:
        return float(self._mean[1])

    @property
    def variance(self) -> float:
        return float(self._covariance[1, 1])

    def next_keyframe(self) -> None:
        if self._started:
            self._mean = _STEP @ self._mean
            self._covariance = _STEP @ self._covariance @ _STEP.T + _STEP_NOISE

    def observe(self, log_size: float, stddev: float, bias: float) -> None:
        row, self._started = np.array([1, 1, 0, bias]), True
        surprise, shared = log_size - row @ self._mean, self._covariance @ row
        variance = max(row @ shared + stddev**2 / _NEW_SHARE, (surprise / _OUTLIER) ** 2)
        self._mean = self._mean + shared * surprise / variance
        self._covariance = self._covariance - np.outer(shared, shared) / variance
