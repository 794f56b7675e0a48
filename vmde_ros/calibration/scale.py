"""How far the odometry's metres can be trusted, by what the other witnesses of scale say."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """All are logarithms of ratios, to add to log depth, or standard deviations of those."""

    correction: float = 0.0  # from this frame's measurement to the odometry's usual metres
    stddev: float = 0.0
    gain: float = 0.0  # from those to true metres; it changes slowly
    gain_stddev: float = 0.0
    # At most 0: two witnesses disagree, and by one of them all is this much nearer.
    dispute: float = 0.0
