"""How far the odometry's metres can be trusted, by what the other witnesses of scale say."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from vmde_ros.calibration.slow_mean import SlowMean
from vmde_ros.calibration.tilt import SHARE_PER_KEYFRAME
from vmde_ros.calibration.wheel_drift import WheelDrift

# Standard deviations of log scale.
_UNKNOWN = 3.0
_WHEEL_CREEP = 0.009  # a keyframe
_LEAST_BIAS = 0.01
_WINDOW_CREEP, _CREEP_PER_STDDEV = 0.008, 0.25  # a frame, and more in a window that is unsure
_WHEEL_STDDEV = 0.015  # beyond odometry_scale_error, since few users measure that
_STATED_HEIGHT = 0.01  # from TF
_TERRAIN = 0.015  # camber and load change the height that is measured
_UNEVEN_FLOOR = 0.04  # a change of that height which the floor alone explains
_OUTDATED = 0.1
_FOREIGN = 0.35  # a size this far from the usual is of another thing, or the wheels spin
_FOREIGN_KEYFRAMES = 20  # unless it lasts
# Of a disagreement's square. Depth lies halfway, so a quarter would just cover either side.
_COVER = 0.35
# The least σ, as a share of a disagreement that may yet be the witness's noise: where the wheels
# would be counting too little, and too much. That is the commoner fault, and puts things too far.
_UNSETTLED = 0.5, 0.7
_DRIFT_BLAME, _DRIFT_COVER = 0.9, 0.6
_DRIFT_CHANCE = 0.33  # that wheels drift at all, while the floor could not tell yet
_RECORD_FADES = 0.995  # a keyframe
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


class Sighting(NamedTuple):
    log_size: float
    stddev: float
    bias: float = 0.0  # σ of a further error, which the next sightings share


class Witness:
    """Something of a fixed size, whose logarithm is measured again and again by parallax."""

    def __init__(self) -> None:
        self.usual = SlowMean(0.0, _UNKNOWN, _WHEEL_CREEP)  # in the odometry's metres
        self._wheels, self._foreign = WheelDrift(), 0
        self._now, self._now_variance = 0.0, _UNKNOWN**2  # in the window's
        self._bias = _LEAST_BIAS  # σ of the error in `usual` that no number of frames removes
        self._worst_dispute, self._dispute_bias = 0.0, _LEAST_BIAS  # of late; `_bias` at that time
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
        return self._wheels.first_size if self.trust is Trust.MEASURED else self._stated

    @property
    def _reference_variance(self) -> float:
        if self.trust is Trust.MEASURED:
            return _TERRAIN**2
        return _STATED_HEIGHT**2 if self.trust is Trust.STATED else 0.0

    @property
    def disagreement(self) -> float:
        """Positive if the wheels count too many metres."""
        if self.trust is Trust.MEASURED:
            return self._wheels.drift
        return self.usual.value - self.reference if self.has_seen else 0.0

    def state(self, log_size: float, trust: Trust) -> None:
        self._stated, self.trust = log_size, trust

    def measure_afresh(self) -> None:
        """The sightings so far were made with wrong poses, so a change from them is no drift.
        A dispute stays, since the wheels may well have caused it."""
        if self.has_seen and not self.is_disputed:
            self._wheels = WheelDrift()
            self._wheels.observe(self.usual.value, _OUTDATED, 0.0)

    def follow(self, restarted: bool, window_stddev: float, keyframe: bool) -> None:
        """Each frame with a new measurement, whether or not this witness is seen in it."""
        if keyframe:
            self._wheels.next_keyframe()
            # A witness that has grown vaguer takes longer to unsay what it saw clearly.
            self._worst_dispute *= _RECORD_FADES ** min(self._dispute_bias / self._bias, 1) ** 2
            if self.is_disputed and abs(self.disagreement) > self._worst_dispute:
                self._worst_dispute, self._dispute_bias = abs(self.disagreement), self._bias
        creep = _UNKNOWN if restarted else max(_WINDOW_CREEP, _CREEP_PER_STDDEV * window_stddev)
        self._now_variance = min(self._now_variance + creep**2, _UNKNOWN**2)

    def observe(self, sighting: Sighting, window_stddev: float, keyframe: bool) -> None:
        value, stddev, bias = sighting
        stddev = math.hypot(stddev, bias)
        foreign = abs(value - self.usual.value) > _FOREIGN + 2 * self.usual.stddev
        self._foreign = (self._foreign + keyframe) * foreign
        if foreign and self._foreign < _FOREIGN_KEYFRAMES:
            return
        if keyframe or not self.has_seen:
            before = self.usual.stddev**2 + _WHEEL_CREEP**2
            self.usual.observe(value, math.hypot(stddev, window_stddev), SHARE_PER_KEYFRAME)
            weight = max(1 - self.usual.stddev**2 / before, 0)
            self._bias += weight * (max(bias, _LEAST_BIAS) - self._bias)
            noise = math.hypot(sighting.stddev, window_stddev)
            self._wheels.observe(value, noise, math.hypot(bias, _TERRAIN))
        noise = max(stddev**2, (value - self._now) ** 2 / 6 - self._now_variance)
        gain = self._now_variance / (self._now_variance + noise)
        self._now += gain * (value - self._now)
        self._now_variance *= 1 - gain

    def scale(self, window_stddev: float, wheel_stddev: float) -> Scale:
        """`window_stddev` is the wheels' error in this window, `wheel_stddev` their steady one."""
        if not self.has_seen:
            return Scale(0.0, window_stddev, 0.0, wheel_stddev)
        gain, gain_stddev, expected, unknown = self._steady(wheel_stddev)
        own = self._now_variance + unknown + self._bias**2
        # A measured size is an average of windows, this one among them, and shares their error.
        shared = min(self.usual.stddev, window_stddev) ** 2 * (self.trust is Trust.MEASURED)
        correction, stddev = _between(expected - self._now, window_stddev**2 - shared, own - shared)
        # The usual size lags behind a slip that grows, so the latest is checked as well.
        left = self._now + correction + gain - self.reference
        explained = self._now_variance + self._bias**2 + self._reference_variance
        stddev = math.sqrt(max(stddev**2 + shared, left**2 - explained - gain_stddev**2))
        disputed = self.trust is not Trust.TRUSTED and self.is_disputed
        dispute = min(0.0, -self.disagreement) - gain if disputed else 0.0
        return Scale(correction, stddev, gain, gain_stddev, min(dispute, 0.0))

    def expected_size(self, wheel_stddev: float) -> float:
        """In the odometry's metres. A few vague sightings hardly move a size that is stated."""
        return self._steady(wheel_stddev)[2] if self.has_seen else self.reference

    @property
    def is_disputed(self) -> bool:
        terrain = 2 * _TERRAIN if self.trust is Trust.MEASURED else 0.0
        explained = 2 * math.hypot(self.usual.stddev, self._bias)
        return abs(self.disagreement) > max(DISPUTE + terrain, explained)

    def _steady(self, wheel_stddev: float) -> tuple[float, float, float, float]:
        """The gain and its σ; and the size that a window without error would show, with its
        variance. A disagreement beyond what is expected widens the errors that could cause it."""
        usual, disagreement = self.usual, self.disagreement
        if self.trust is Trust.MEASURED:
            return *self._drift(wheel_stddev), usual.value, usual.stddev**2 + _TERRAIN**2 / 2
        wheels, own = wheel_stddev**2, self._bias**2 + self._reference_variance
        excess = max(disagreement**2 - wheels - own - usual.stddev**2, 0)
        blamed = 1.0 if self.trust is Trust.TRUSTED else 0.5  # on the wheels
        wheels, own = wheels + _WHEEL_STDDEV**2 + blamed * excess, own + (1 - blamed) * excess
        # Wheels that were in dispute are right only as surely as the witness can tell.
        wheels += blamed * max(self._worst_dispute**2 - disagreement**2, 0)
        total = wheels + own + usual.stddev**2
        variance = wheels * (1 - wheels / total) + (4 * _COVER - 1) * blamed * (1 - blamed) * excess
        if self.trust is Trust.STATED:
            # Wheels seldom mend. A weak witness that falls silent has more likely erred.
            weakness = 1 / (1 + (_UNEVEN_FLOOR / self._bias) ** 2)
            variance = max(variance, _COVER * weakness * self._worst_dispute**2)
        gain = -wheels / total * disagreement
        unsettled = disagreement + gain * (self.trust is Trust.TRUSTED)
        variance = max(variance, (_UNSETTLED[bool(unsettled > 0)] * unsettled) ** 2)
        visible = (wheels + own) / total
        expected = self.reference + visible * disagreement
        return gain, math.sqrt(variance), expected, visible * usual.stddev**2

    def _drift(self, wheel_stddev: float) -> tuple[float, float]:
        """The gain and its σ. A small change is as likely the floor's as the wheels'. A large one
        is mostly undone, but σ grows with it, since another plane may have passed for the floor."""
        squared = self.disagreement**2
        share = _DRIFT_BLAME * squared / (squared + _UNEVEN_FLOOR**2)
        variance = _DRIFT_COVER * share * squared + _DRIFT_CHANCE * self._wheels.variance
        return -share * self.disagreement, math.sqrt(wheel_stddev**2 + variance)


def _between(second: float, first_variance: float, second_variance: float) -> tuple[float, float]:
    """The mean of two estimates, the first of them 0, and a σ that covers their disagreement."""
    total = first_variance + second_variance
    share = first_variance / total
    surprise = max(second**2 - total, 0) * 4 * share * (1 - share) * _COVER
    return share * second, math.sqrt(share * second_variance + surprise)
