"""How far the odometry's metres can be trusted, by what the other witnesses of scale say."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from vmde_ros.calibration.slow_mean import SlowMean
from vmde_ros.calibration.tilt import SHARE_PER_KEYFRAME

# Standard deviations of log scale.
_UNKNOWN = 3.0
_WHEEL_CREEP = 0.005  # a keyframe
_WITNESS_BIAS = 0.012  # that no number of frames averages away
_WINDOW_CREEP, _CREEP_PER_STDDEV = 0.008, 0.25  # a frame, and more in a window that is unsure
_STATED_HEIGHT = 0.015  # from TF
_TERRAIN = 0.03  # camber and load change the height that is measured
_SETTLED = 0.015  # a measured height is kept as the reference once it is known this well
_OUTDATED = 0.1
_FOREIGN = 0.35  # a plane this far from the usual height is not the floor
# Of a disagreement's square. Depth lies halfway, so a quarter would just cover either side.
_COVER = 0.35
DISPUTE = 0.06  # a disagreement worth a warning


@dataclass(frozen=True)
class Scale:
    """All are logarithms of ratios, to add to log depth, or standard deviations of those."""

    correction: float = 0.0  # from this frame's measurement to the odometry's usual metres
    stddev: float = 0.0
    gain: float = 0.0  # from those to true metres; it changes slowly
    gain_stddev: float = 0.0
    # At most 0: two witnesses disagree, and by one of them all is this much nearer.
    dispute: float = 0.0


class Trust(Enum):
    """How well the true size of what a witness measures is known."""

    MEASURED = auto()  # only from the wheels, earlier on
    STATED = auto()  # about as well as the wheels
    TRUSTED = auto()  # better than the wheels


class Witness:
    """Something of a fixed size, whose logarithm is measured again and again by parallax."""

    def __init__(self) -> None:
        self.usual = SlowMean(0.0, _UNKNOWN, _WHEEL_CREEP)  # in the odometry's metres
        self._first = SlowMean(0.0, _UNKNOWN, 0.0)
        self._now, self._now_variance = 0.0, _UNKNOWN**2  # in the window's
        self.trust, self._stated = Trust.MEASURED, 0.0

    @property
    def has_seen(self) -> bool:
        return self.usual.stddev < _UNKNOWN / 2

    @property
    def is_current(self) -> bool:
        """It has been seen lately. If not, another witness should speak."""
        return self._now_variance < _OUTDATED**2

    @property
    def reference(self) -> float:
        """The true size, as far as it is known."""
        return self._first.value if self.trust is Trust.MEASURED else self._stated

    @property
    def disagreement(self) -> float:
        """Positive if the wheels count too many metres."""
        return self.usual.value - self.reference if self.has_seen else 0.0

    def state(self, log_size: float, trust: Trust) -> None:
        self._stated, self.trust = log_size, trust

    def follow(self, restarted: bool, window_stddev: float) -> None:
        """Each frame with a new measurement, whether or not this witness is seen in it."""
        creep = _UNKNOWN if restarted else max(_WINDOW_CREEP, _CREEP_PER_STDDEV * window_stddev)
        self._now_variance = min(self._now_variance + creep**2, _UNKNOWN**2)

    def observe(self, value: float, stddev: float, window_stddev: float, keyframe: bool) -> None:
        if keyframe or not self.has_seen:
            both = math.hypot(stddev, window_stddev, _WITNESS_BIAS)
            self.usual.observe(value, both, SHARE_PER_KEYFRAME)
            if self._first.stddev > _SETTLED:
                self._first.observe(value, both, SHARE_PER_KEYFRAME / 2)
        if abs(value - self.usual.value) < _FOREIGN + 2 * self.usual.stddev:
            noise = max(stddev**2, (value - self._now) ** 2 / 6 - self._now_variance)
            gain = self._now_variance / (self._now_variance + noise)
            self._now += gain * (value - self._now)
            self._now_variance *= 1 - gain

    def scale(self, window_stddev: float, wheel_stddev: float) -> Scale:
        """`window_stddev` is the wheels' error in this window, `wheel_stddev` their steady one."""
        if not self.has_seen:
            return Scale(0.0, window_stddev, 0.0, wheel_stddev)
        wheels, own = window_stddev**2, self._now_variance + _WITNESS_BIAS**2
        # What is not known of the usual size counts against whichever side depends on it.
        if self.trust is Trust.MEASURED:
            own += self.usual.stddev**2 + _TERRAIN**2 / 2
        else:
            wheels += self.usual.stddev**2
        correction, stddev = _between(self.usual.value - self._now, wheels, own)
        gain, gain_stddev = self._steady(wheel_stddev)
        disputed = self.trust is not Trust.TRUSTED and self.is_disputed
        dispute = min(0.0, -self.disagreement) - gain if disputed else 0.0
        return Scale(correction, stddev, gain, gain_stddev, min(dispute, 0.0))

    @property
    def is_disputed(self) -> bool:
        allowance = 2 * _TERRAIN if self.trust is Trust.MEASURED else 0.0
        return abs(self.disagreement) > max(DISPUTE + allowance / 2, 2 * self.usual.stddev)

    def _steady(self, wheel_stddev: float) -> tuple[float, float]:
        if self.trust is Trust.TRUSTED:
            return -self.disagreement, min(wheel_stddev, _WITNESS_BIAS)
        if self.trust is Trust.STATED:
            wheels = max(wheel_stddev, _STATED_HEIGHT) ** 2 + self.usual.stddev**2
            return _between(-self.disagreement, wheels, _STATED_HEIGHT**2)
        explained = _TERRAIN**2 + self.usual.stddev**2 + self._first.stddev**2
        return 0.0, math.sqrt(wheel_stddev**2 + 0.7 * max(self.disagreement**2 - explained, 0))


def _between(second: float, first_variance: float, second_variance: float) -> tuple[float, float]:
    """The mean of two estimates, the first of them 0, and a σ that covers their disagreement."""
    total = first_variance + second_variance
    share = first_variance / total
    surprise = max(second**2 - total, 0) * 4 * share * (1 - share) * _COVER
    return share * second, math.sqrt(share * second_variance + surprise)
