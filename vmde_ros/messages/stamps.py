"""Tells one wrong stamp from a pause or a restarted clock. Only the next message can."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from vmde_ros.frame import NANOSECONDS

# A step this long is a jump at any rate of publishing.
CLOCK_RESTART = 2 * NANOSECONDS
RECENT_STAMPS = 16
_JITTER = NANOSECONDS // 10
_STAMPS_FOR_A_RATE = 5
_LONGEST_STEP = 2.5  # periods


def is_jump(earlier: Sequence[int], stamp: int) -> bool:
    """Whether `stamp` is farther from the last of the `earlier` ones than their rate explains."""
    step = abs(stamp - earlier[-1]) if earlier else 0
    if step <= _JITTER:
        return False
    if len(earlier) < _STAMPS_FOR_A_RATE:
        return step > CLOCK_RESTART
    period = median(b - a for a, b in pairwise(earlier[-RECENT_STAMPS:]))
    return step > _LONGEST_STEP * period


def continues_from_jump(before: int, jump: int, after: int) -> bool:
    """Of three stamps in their order of arrival, whether the last bears out the middle one."""
    return after > jump if jump > before else jump < after <= before
