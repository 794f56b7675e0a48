"""Which of a 16-bit camera's counts become black and white."""

import math

import numpy as np

_OUTLIERS = 0.2  # per cent at each end: hot and dead pixels, lamps
_LEAST_SPAN = 64  # counts; stretching fewer shows only noise
_MAX_CHANGE = 0.02  # of the span in one frame, which tracking and matching take in their stride


class CountRange:
    """Stays put while the pictures fit it, and otherwise glides to one that they do fit."""

    def __init__(self) -> None:
        self._ends = self._goal = np.zeros(2)

    def to_8_bits(self, pixels: np.ndarray) -> np.ndarray:
        """Of the next picture, (H, W) or (H, W, C)."""
        stride = len(pixels) // 64 | 1  # odd, to meet every colour of a mosaic
        samples = np.atleast_3d(pixels)[::stride, ::stride, :3]
        low, middle, high = np.percentile(samples, [_OUTLIERS, 50, 100 - _OUTLIERS])
        if low < self._goal[0] or high >= self._goal[1] or high - low < np.ptp(self._goal) / 4:
            self._goal = _range_for(low, high)
        span = np.ptp(self._ends)
        if not self._ends[0] <= middle < self._ends[1] or span > 16 * np.ptp(self._goal):
            self._ends = self._goal  # next to nothing would be seen on the way
        else:
            way = self._goal - self._ends
            self._ends = self._ends + way / max(np.abs(way).max() / (_MAX_CHANGE * span), 1)
        black, gain = np.float32(self._ends[0]), np.float32(256 / np.ptp(self._ends))
        return ((pixels.astype(np.float32) - black) * gain).clip(0, 255).astype(np.uint8)


def _range_for(low: float, high: float) -> np.ndarray:
    if high - low >= high / 3:  # a sensor of 8 to 16 bits, whose black is near zero
        return np.array([0.0, 2 ** max(8, math.ceil(math.log2(high + 1)))])
    # A thermal camera's counts lie on a pedestal.
    return (low + high) / 2 + np.array([-0.5, 0.5]) * max(1.25 * (high - low), _LEAST_SPAN)
