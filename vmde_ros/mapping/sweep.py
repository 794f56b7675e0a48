"""What one picture says about each bearing, from every pixel's distribution.

A pixel is an obstacle if it probably lies in the band of heights. Space is free only where the
floor was seen all the way out, and no pixel above it could well be in the band.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from vmde_ros.geometry.neighbourhood import patches
from vmde_ros.kernels.map import least_rows
from vmde_ros.mapping.heights import Heights, range_where
from vmde_ros.mapping.level_edges import level_edges, vague_horizon
from vmde_ros.mapping.overhead import leaving_overhead

# Margins, in standard deviations.
# Where parallax is alone or a thing may overhang, and where the picture has judged its foot too.
_FREE_MARGINS = 1.85, 1.3
# Above a ray of this slope. A shelf's bare underside, whose edges run along the travel, has no
# parallax, and is put too far more often than its σ says.
_STEEP, _STEEP_MARGIN = 0.3, 3.0
_SUSPECT_MARGIN = 0.7

_MAX_SUSPECT_STDDEV = 0.3  # of log range; a vaguer pixel does not contradict what is remembered
_LEVEL_PREFERENCE = 0.1  # relative range, over the band's height
_LEAST_HEIGHT = 0.4  # of a return's pixels together, as a share of the least obstacle's
_MAX_SPREAD = 1.2  # of the ranges of pixels that show one thing
_SIDE_MARGIN = 2  # columns; outlines are blurred by about this
# A table's corner juts out beyond its leg, and in poor light is as dark as the ceiling behind it.
_OVERHEAD, _JUTTING = 0.2, np.radians(3)  # the slope of such a ray; to either side
_UPRIGHT_ANGLE = np.radians(6)  # the least height in the picture of a thing that moves
_LEADING_EDGE = np.radians(2)  # a thing that crosses sends a foot or a wheel ahead of its body
_ISLAND = 5, 9  # rows and columns
_TURNING_SHARE = 0.6
# Times the nearest floor's range; farther out, only level ground is free. The second is for
# parallax alone, which cannot tell a bank from a ramp.
_SLOPE_REACHES = 3.0, 1.8
INTRUDER_STDDEV = 0.2  # of log range, for a thing that is placed by its foot alone


@dataclass(frozen=True)
class Sweep:
    """One value for each of the view's bearings. Ranges are inf where there is no such thing."""

    nearest_floor: np.ndarray  # the range at which the floor comes into view
    free: np.ndarray  # from there up to this range; 0 if nowhere
    likely_free: np.ndarray  # the same with no margins
    suspect: np.ndarray  # from this range on, something may well be in the way
    refuted: np.ndarray  # from this range on, something probably is
    obstacle: np.ndarray  # the range of the nearest
    stddev: np.ndarray  # of its log range
    height: np.ndarray  # of its pixel above the floor; 0 at the edge of a drop
    overhangs: np.ndarray  # bool: it is above the camera, and open floor goes on below it
    leaving: np.ndarray  # these two are from `leaving_overhead`
    leaving_height: np.ndarray
    intruder: np.ndarray  # the range of the foot of what has come into the picture
    unchanged: np.ndarray  # nothing that has changed in the picture is nearer than this


def sweep(heights: Heights, scale_stddev: float, is_turning: bool) -> Sweep:
    view, columns = heights.view, np.arange(len(heights.view.bearings))
    first_row = view.in_view.argmax(axis=0)
    nearest_floor = range_where(view.in_view[first_row, columns], heights.floor_range[first_row])
    likely_floor, floor, level_floor = heights.floor()

    obstacle, stddev, height, overhangs = _nearest_obstacles(heights)
    intruder, unchanged = _changes(heights)
    suspect, refuted = _contradictions(heights, floor, obstacle, stddev)

    def reach(pixels: np.ndarray) -> np.ndarray:
        """How far out they go without a break, and with nothing that speaks against them."""
        unbroken = np.cumsum(view.in_view & ~pixels, axis=0, dtype=np.int16) < 2
        farthest = (heights.range * (pixels & unbroken)).max(axis=0) * np.exp(-scale_stddev)
        return np.minimum.reduce([farthest, suspect, unchanged])

    slope_reach = _SLOPE_REACHES[view.is_parallax_alone] * nearest_floor
    free = reach(level_floor | floor & (view.range < slope_reach))
    unanchored = np.isnan(view.floor_probability) | (view.slopes > 0)
    margin = np.where(unanchored, *_FREE_MARGINS).astype(np.float32)
    margin[heights.placed & (view.slopes > _STEEP)] = _STEEP_MARGIN
    free = np.minimum(free, heights.nearest_in_band(view.in_view & ~floor, margin))
    likely_free = reach(likely_floor)
    if is_turning:
        # What carries an edge may not have been measured yet.
        vague = vague_horizon(view)
        free[vague] *= _TURNING_SHARE
        likely_free[vague] *= _TURNING_SHARE
    overhead = heights.nearest_in_band(heights.placed & (view.slopes > _OVERHEAD), _SUSPECT_MARGIN)
    free = np.minimum(_spread(free, _SIDE_MARGIN), _spread(overhead, round(_JUTTING / view.step)))
    return Sweep(
        nearest_floor,
        free,
        likely_free,
        suspect,
        refuted,
        obstacle,
        stddev,
        height,
        overhangs,
        *leaving_overhead(heights, likely_floor),
        intruder,
        unchanged,
    )


def _spread(ranges: np.ndarray, columns: int) -> np.ndarray:
    """The least within so many columns."""
    return cv2.erode(ranges[None], np.ones((1, 2 * columns + 1)))[0]


def _contradictions(
    heights: Heights, floor: np.ndarray, obstacle: np.ndarray, stddev: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A sweep's `suspect` and `refuted`."""
    view, not_floor = heights.view, heights.view.in_view & ~floor
    raised = not_floor & (heights.mean > heights.low) & (heights.range_stddev < _MAX_SUSPECT_STDDEV)
    broken, gloss = heights.breaks_in_floor()
    # To parallax alone, a hole is no more than a vague island in the floor.
    rows = np.arange(len(floor), dtype=np.int16)[:, None]
    island = not_floor & (rows > floor.argmax(axis=0)) & (rows < (rows * floor).max(axis=0))
    island = patches(island & np.isnan(view.floor_probability) & ~view.changed, *_ISLAND)
    refuted = np.minimum.reduce(
        [
            range_where(stddev < _MAX_SUSPECT_STDDEV, obstacle * np.exp(-_SUSPECT_MARGIN * stddev)),
            heights.foot(broken),
            level_edges(view, obstacle),
        ]
    )
    suspect = np.minimum.reduce(
        [refuted, heights.foot(gloss | island), heights.nearest_in_band(raised, _SUSPECT_MARGIN)]
    )
    return suspect, refuted


def _nearest_obstacles(heights: Heights) -> tuple[np.ndarray, ...]:
    """Range, its σ, height, and whether it overhangs. It takes three pixels to make a return."""
    drops, columns = heights.drops(), np.arange(len(heights.view.bearings))
    found = heights.obstacles() | drops
    # What is very near is large in the picture. A speck there is a mismatch.
    found &= found.sum(axis=0, dtype=np.int16) * heights.range > (
        _LEAST_HEIGHT * heights.low / heights.view.step
    )
    # Of equally near pixels the surer ones count, and those about level with the camera, which
    # stay in view to be cleared.
    off_level = np.abs(heights.mean - heights.plane_height) / heights.high
    preference = 1 + heights.range_stddev / 2 + _LEVEL_PREFERENCE * off_level
    ranking = range_where(found, heights.range * preference)
    least = least_rows(ranking)
    first, third = least[0], least[2]
    row = np.where(ranking[third, columns] < _MAX_SPREAD * ranking[first, columns], first, third)
    ranges, overhangs = heights.standing_range(row)
    height = heights.plane_height + heights.view.slopes[row, 0] * ranges
    stddev, is_drop = heights.range_stddev[row, columns], drops[row, columns]
    return (
        range_where(ranking[row, columns] < np.inf, ranges),
        np.where(is_drop, np.minimum(stddev, heights.edge_stddev[row]), stddev),
        np.where(is_drop, 0, height),
        overhangs,
    )


def _changes(heights: Heights) -> tuple[np.ndarray, np.ndarray]:
    """The range of what has come in and has no depth yet, and a bound on all that has changed."""
    view = heights.view
    # Motion changes the picture along many harmless edges, but those are thin or look like floor.
    upright = patches(
        view.changed & ~view.looks_like_floor, round(_UPRIGHT_ANGLE / view.step) | 1, 3
    )
    # The look of the floor may be older than the change, so a patch counts down to its end.
    rows = np.arange(len(upright))[:, None]
    lowest = ((rows + 1) * (~view.changed & (rows < upright.argmax(axis=0)))).max(axis=0)
    bound = np.minimum(
        range_where(upright.max(axis=0), heights.floor_range[lowest]), heights.foot(view.intruding)
    )
    intruder = np.full_like(bound, np.inf)
    if view.intruding.any():
        bound = np.minimum(bound, heights.nearest_in_band(view.intruding, _FREE_MARGINS[0]))
        intruder = heights.foot(view.intruding & ~heights.placed)
    bound = _spread(bound, round(_LEADING_EDGE / view.step))
    return intruder, bound * np.exp(-INTRUDER_STDDEV / 2)
