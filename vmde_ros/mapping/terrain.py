"""The ground along each bearing, where it leaves the plane under the robot."""

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.kernels.map import pursuit, running_max
from vmde_ros.mapping.level_view import LevelView

MAX_SLOPE = 0.1  # a wheelchair ramp has 1 in 12
_MAX_STDDEV = 0.1  # of log range; a vaguer pixel does not move the ground
_LEAST_DESCENT = 0.15  # of a ray to the floor nearby
_MIN_SAMPLES = 200
_LEVEL_ROWS, _LEVEL_SLOPE = 4, 0.3  # over so many rows, a surface this flat is no wall


def ground_heights(
    view: LevelView, camera_height: float, max_step: float
) -> tuple[np.ndarray, np.ndarray]:
    """(elevations, bearings): the ground above that plane, as far out as each ray has got,
    and the range up to which it was followed.

    It follows the pixels outward, but no faster than MAX_SLOPE. So it climbs a ramp or a camber,
    and not the face of a kerb, where the range stands still, nor down a stair, where it leaps.
    Nor does it climb a bank that does not look like floor.
    """
    rows = max(int(np.searchsorted(view.slopes[:, 0], MAX_SLOPE)), 1)
    ranges = view.range[:rows]
    heights = camera_height + view.slopes[:rows] * ranges
    reached = running_max(ranges * (view.stddev[:rows] < _MAX_STDDEV))
    before = np.vstack([np.zeros_like(reached[:1]), reached[:-1]])
    level_advance = view.step * (before * before / camera_height + camera_height)
    most = MAX_SLOPE * np.minimum(reached - before, 2 * level_advance)
    most *= (view.looks_like_floor | np.isnan(view.floor_probability))[:rows]
    ground = np.empty_like(view.range)
    ground[:rows] = pursuit(heights, most, max_step)
    ground[rows:] = ground[rows - 1]
    on_it = (np.abs(heights - ground[:rows]) < max_step) & (view.stddev[:rows] < _MAX_STDDEV)
    followed = np.empty_like(ground)
    followed[:rows] = running_max(ranges * on_it)
    followed[rows:] = followed[rows - 1]
    return ground, followed


def apparent_height(view: LevelView, stated: float, scale_stddev: float) -> float:
    """Of the camera, by the depth of what looks like floor nearby, or else is level.

    An error of scale lifts the whole floor, which must not turn it into an obstacle.
    """
    rows = int(np.searchsorted(view.slopes[:, 0], -_LEAST_DESCENT))
    lower, upper = slice(0, max(rows - _LEVEL_ROWS, 0)), slice(_LEVEL_ROWS, rows)
    below = -view.slopes[:rows] * view.range[:rows]
    advance = view.range[upper] - view.range[lower]
    level = np.abs(below[upper] - below[lower]) < _LEVEL_SLOPE * advance
    on_floor = view.looks_like_floor[lower] | np.isnan(view.floor_probability[lower]) & level
    drops = below[lower][on_floor & (view.stddev[lower] < _MAX_STDDEV)]
    if len(drops) < _MIN_SAMPLES:
        return stated
    most = np.exp(2 * scale_stddev)
    return float(np.clip(median(drops[::5]), stated / most, stated * most))
