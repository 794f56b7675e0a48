"""What one picture says about each bearing, from every pixel's distribution.

A pixel is an obstacle if it probably lies in the band of heights. Space is free only where the
floor was seen all the way out, and no pixel above it could well be in the band.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from vmde_ros.geometry.floor import Floor
from vmde_ros.mapping.ground import ground_heights
from vmde_ros.mapping.level_view import NO_DEPTH_STDDEV, LevelView

# Margins, in standard deviations.
_OBSTACLE_MARGIN = 0.84  # four chances in five
_FLOOR_MARGINS = 0.5, 1.3  # where the picture itself shows floor, and elsewhere
_FREE_MARGIN = 1.7
_DROP_MARGIN = 2.5  # a glossy floor also shows things below itself
_SUSPECT_MARGIN = 1.0

_MAX_STDDEV = 0.3  # of log range; a vaguer pixel is neither floor nor obstacle
_LOW_PREFERENCE = 0.1  # relative range, over the band's height
_MAX_SPREAD = 1.2  # of the ranges of pixels that show one thing
_MAX_NEARER_STDDEV = 0.4  # a wider σ spans an outline and its background, and nothing much nearer
_MAX_SUSPECT_STDDEV = 0.6
_MIN_FLOOR_PROBABILITY = 0.5
_SIDE_MARGIN = np.radians(1.0)  # outlines are blurred by about this
_UPRIGHT_ANGLE = np.radians(6)  # the least height in the picture of a thing that moves
_SLOPE_REACH = 1.5  # times the nearest floor's range; farther out, only level ground is free
INTRUDER_STDDEV = 0.2  # of log range, for a thing that is placed by its foot alone


@dataclass(frozen=True)
class Sweep:
    """One value for each of the view's bearings. Ranges are inf where there is no such thing."""

    nearest_floor: np.ndarray  # the range at which the floor comes into view
    free: np.ndarray  # from there up to this range; 0 if nowhere
    likely_free: np.ndarray  # the same with no margins
    suspect: np.ndarray  # from this range on, something may well be in the way
    obstacle: np.ndarray  # the range of the nearest
    stddev: np.ndarray  # of its log range
    height: np.ndarray  # of its pixel above the floor; 0 at the edge of a drop
    intruder: np.ndarray  # the range of the foot of what has come into the picture
    unchanged: np.ndarray  # nothing that has changed in the picture is nearer than this


def sweep(view: LevelView, floor: Floor, scale_stddev: float, low: float, high: float) -> Sweep:
    """`low` and `high` bound the band of heights that block the robot."""
    slopes, ranges, columns = view.slopes, view.range, np.arange(len(view.bearings))
    descent = np.maximum(-slopes, 1e-6)
    stddev = np.sqrt(view.stddev**2 + scale_stddev**2)
    placed = view.in_view & (stddev < _MAX_STDDEV)

    ground, followed = ground_heights(view, floor.height, low)
    camera_height = floor.height - ground
    rise = slopes * ranges
    height = camera_height + rise
    height_stddev = np.sqrt(
        (rise * view.stddev) ** 2
        + (floor.tilt_stddev * (ranges - np.minimum(ranges, followed))) ** 2
        + floor.height_stddev**2
    )
    # Nothing is farther than where its ray meets the ground, or the edge of a drop.
    bounded = np.minimum(ranges, _where(camera_height > 0, camera_height / descent))
    first_row = view.in_view.argmax(axis=0)
    nearest_floor = _where(view.in_view[first_row, columns], floor.height / descent[first_row, 0])

    may_be_floor = placed & (np.abs(height) < low)
    may_be_floor &= ~(view.floor_probability < _MIN_FLOOR_PROBABILITY)
    looks_like_floor = view.looks_like_floor
    floor_margin = height_stddev * np.where(looks_like_floor, *_FLOOR_MARGINS).astype(np.float32)
    is_floor = may_be_floor & (np.abs(height) + floor_margin < low)
    is_drop = (
        placed & (height + _DROP_MARGIN * height_stddev < -low) & (slopes < 0) & ~looks_like_floor
    )
    margin = _OBSTACLE_MARGIN * np.sqrt(height_stddev**2 + (rise * scale_stddev) ** 2)
    is_obstacle = placed & (height - margin > low) & (height + margin < high)
    is_obstacle &= ~(looks_like_floor & (height < 3 * low))

    # Of equally near pixels the surer ones count, and the lower, which stay in view to be cleared.
    # It takes three to make a return.
    preference = 1 + stddev / 2 + _LOW_PREFERENCE / high * np.maximum(height, 0)
    ranking = _where(is_obstacle | is_drop, bounded * preference)
    first, third = ranking.argmin(axis=0), np.argpartition(ranking, 2, axis=0)[2]
    row = np.where(ranking[third, columns] < _MAX_SPREAD * ranking[first, columns], first, third)
    obstacle = _where(ranking[row, columns] < np.inf, bounded[row, columns])
    obstacle_height = np.where(
        is_drop[row, columns], 0, floor.height + slopes[row, 0] * bounded[row, columns]
    )

    nearer_stddev = np.where(
        stddev < NO_DEPTH_STDDEV / 2, np.minimum(stddev, _MAX_NEARER_STDDEV), stddev
    )

    def nearest_in_band(pixels: np.ndarray, margin: float) -> np.ndarray:
        """The least range at which two of these pixels could be in the band."""
        spread = np.exp(margin * nearer_stddev)
        nearest = np.maximum(ranges / spread, (camera_height - high) / descent)
        there = camera_height + slopes * nearest
        possible = pixels & (nearest <= ranges * spread) & (there > low) & (there < 1.001 * high)
        return np.partition(_where(possible, nearest), 1, axis=0)[1]

    def floor_reach(pixels: np.ndarray) -> np.ndarray:
        unbroken = np.cumsum(view.in_view & ~pixels, axis=0, dtype=np.int16) < 2
        return (bounded * (pixels & unbroken)).max(axis=0) * np.exp(-scale_stddev)

    def foot(pixels: np.ndarray) -> np.ndarray:
        """The range at which the lowest of these pixels would touch the floor."""
        lowest = pixels.argmax(axis=0)
        return _where(pixels.sum(axis=0) >= 3, floor.height / descent[lowest, 0])

    off_plane = np.abs(height + ground) + floor.tilt_stddev * followed
    is_level = off_plane + floor_margin < 1.2 * low
    not_floor = view.in_view & ~is_floor
    raised = not_floor & (height > low) & (stddev < _MAX_SUSPECT_STDDEV)
    suspect = np.minimum(
        nearest_in_band(raised, _SUSPECT_MARGIN), obstacle * np.exp(-stddev[row, columns])
    )
    # Motion changes the picture along many harmless edges, but those are thin or look like floor.
    upright = np.ones((round(_UPRIGHT_ANGLE / view.step) | 1, 3))
    moving = cv2.morphologyEx(
        (view.changed & ~looks_like_floor).view(np.uint8), cv2.MORPH_OPEN, upright
    )
    unchanged = foot(moving.view(bool))
    intruder = np.full_like(unchanged, np.inf)
    if view.intruding.any():
        unchanged = np.minimum(unchanged, foot(view.intruding))
        unchanged = np.minimum(unchanged, nearest_in_band(view.intruding, _FREE_MARGIN))
        intruder = foot(view.intruding & ~placed)
    unchanged *= np.exp(-INTRUDER_STDDEV / 2)

    clear = np.minimum(suspect, unchanged)
    free = floor_reach(is_floor & (is_level | (ranges < _SLOPE_REACH * nearest_floor)))
    free = np.minimum.reduce([free, clear, nearest_in_band(not_floor, _FREE_MARGIN)])
    return Sweep(
        nearest_floor,
        _least_nearby(free, _SIDE_MARGIN / view.step),
        np.minimum(floor_reach(may_be_floor), clear),
        suspect,
        obstacle,
        stddev[row, columns],
        obstacle_height,
        intruder,
        unchanged,
    )


def _where(condition: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return np.where(condition, ranges, np.float32(np.inf)).astype(np.float32, copy=False)


def _least_nearby(ranges: np.ndarray, columns: float) -> np.ndarray:
    least = cv2.erode(ranges[None], np.ones((1, 2 * round(columns) + 1)))[0]
    return _where(least < 1e30, least)
