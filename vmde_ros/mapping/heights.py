"""Each pixel's height above the ground, as a distribution, and what the pixel therefore shows."""

import cv2
import numpy as np

from vmde_ros.geometry.floor import NOT_FLOOR_PROBABILITY, Floor
from vmde_ros.geometry.neighbourhood import patches
from vmde_ros.kernels.map import least_rows, running_max
from vmde_ros.mapping.level_view import NO_DEPTH_STDDEV, LevelView
from vmde_ros.mapping.terrain import ground_heights

# Margins, in standard deviations.
_OBSTACLE_MARGINS = 0.52, 0.84  # seven chances in ten, and eight if parallax is alone
_FLOOR_MARGINS = 0.5, 1.3  # where the picture itself shows floor, and elsewhere
_DROP_MARGIN = 2.5  # a glossy floor also shows things below itself
_SUNKEN_MARGIN = 0.5  # where the picture shows no floor either
_VERGE_MARGIN = 1.5  # for a verge to hold no flattened thing either
_FOOT_MARGIN = 2.3  # how much nearer than its depth a thing's foot may place it
_OVERHANG_MARGIN = 0.7  # with no foot to place it, a shelf is mostly put too far

# Of log range. A vaguer pixel is neither floor nor obstacle: its σ spans an outline and the
# background, and nothing much nearer than that.
_MAX_STDDEV = 0.4
_BARE_STDDEV = 0.2  # a wall as vague as this seems to lean out from its foot, by up to its σ
OPEN_BELOW = 1.2  # times a thing's range, if the floor is seen as far
_VERGE_PROBABILITY = 0.05
# The floor's probability falls by this across a rail or a hole, between sure floor on both sides.
_DIP, _AROUND_DIP = 0.3, 0.8
_DIP_COLUMNS = 3
_FLATTENED_SHARES = 0.5, 0.75  # of the least height
_MOST_FLATTENED = 0.05  # metres; more would make obstacles of verges
_HOLE_PATCH = 2, 9  # rows and columns
_EDGE_ROWS = 1.5  # by which the picture may misplace an edge
_KERB_HEIGHT = 0.15  # metres
_VERGE_PATCH = 3, 9  # rows and columns; a smaller one may be a thing that the depth flattens


def range_where(condition: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return np.where(condition, ranges, np.float32(np.inf)).astype(np.float32, copy=False)


def _touching(pixels: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected parts of the pixels that hold a seed."""
    count, labels = cv2.connectedComponents(pixels.view(np.uint8), connectivity=4)
    return pixels & (np.bincount(labels[seeds], minlength=count) > 0).take(np.asarray(labels, int))


class Heights:
    """Maps of the view's shape. `low` and `high` bound the band of heights that block the robot."""

    def __init__(
        self, view: LevelView, floor: Floor, scale_stddev: float, low: float, high: float
    ) -> None:
        self.view, self.low, self.high = view, low, high
        self.plane_height = floor.height  # of the camera
        self._tilt_stddev = floor.tilt_stddev
        self._descent = np.maximum(-view.slopes, 1e-6)
        self.floor_range = floor.height / self._descent[:, 0]  # where each row meets the plane
        self.range_stddev = np.sqrt(view.stddev**2 + scale_stddev**2)  # of log range
        self.placed = view.in_view & (self.range_stddev < _MAX_STDDEV)
        # Of log range, for a drop's edge: the plane places that, however vague what lies below it.
        self.edge_stddev = np.hypot(
            (floor.tilt_stddev + _EDGE_ROWS * view.step) / self._descent[:, 0], scale_stddev
        )
        self._nearer_stddev = np.where(
            view.stddev < NO_DEPTH_STDDEV, np.minimum(self.range_stddev, _MAX_STDDEV), view.stddev
        )

        ground, followed = ground_heights(view, floor.height, low)
        self._camera_height = floor.height - ground
        rise = view.slopes * view.range
        self.mean = self._camera_height + rise
        # The plane's tilt counts only beyond where the ground was followed.
        unfollowed = np.maximum(view.range - followed, 0)
        variance = (rise * view.stddev) ** 2 + (floor.tilt_stddev * unfollowed) ** 2
        self._stddev = np.sqrt(variance + floor.height_stddev**2)
        self._with_scale = np.sqrt(self._stddev**2 + (rise * scale_stddev) ** 2)
        self._off_plane = np.abs(self.mean + ground) + floor.tilt_stddev * followed
        # Nothing is farther than where its ray meets the ground, or the edge of a drop.
        to_ground = range_where(self._camera_height > 0, self._camera_height / self._descent)
        self.range = np.minimum(view.range, to_ground)

        self._looks_down = self.placed & (view.slopes < 0)
        self._verge, bare = self._verges(ground)
        probability = view.floor_probability
        self._unlike_floor = (view.slopes < 0) & ~bare & (probability < NOT_FLOOR_PROBABILITY)
        self._placed_unlike_floor = self._unlike_floor & self.placed
        self._may_be_floor = self._verge | ~(probability < 0.5)
        self._may_carry = bare | ~(probability < 0.5)

        known = np.fmax(probability, 0)
        self._floor_beyond = running_max(known[::-1])[::-1]
        around = np.minimum(running_max(known), self._floor_beyond)
        dips = (around - probability > _DIP) & (around > _AROUND_DIP)
        self._dips = cv2.dilate(dips.view(np.uint8), np.ones((1, _DIP_COLUMNS))).view(bool)

    def _verges(self, ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What lies up a kerb does not look like floor, but is floor to a robot that climbs kerbs.
        Gives where that is, and where it is surely bare.

        A hole that the depth flattens neither rises above the plane nor looks at all like floor.
        """
        if self.low < _KERB_HEIGHT:
            return (np.zeros_like(self.placed),) * 2
        view, above, room = self.view, self.mean + ground, self.low - np.abs(self.mean)
        other, raised = self._looks_down & ~view.looks_like_floor, above > self.low / 10
        level = (above > -self.low / 4) & (view.floor_probability > _VERGE_PROBABILITY)
        verge = other & (raised | level) & (room > _FLOOR_MARGINS[0] * self._stddev)
        bare = other & raised & (room > _VERGE_MARGIN * self._stddev)
        return patches(verge, *_VERGE_PATCH), patches(bare, *_VERGE_PATCH)

    def floor(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where it likely is, where it surely is, and where it is also surely level."""
        view, off_ground = self.view, np.abs(self.mean)
        margins = np.where(view.looks_like_floor, *_FLOOR_MARGINS)
        margin = self._stddev * margins.astype(np.float32)
        likely = self.placed & (off_ground < self.low) & self._may_be_floor & ~self._dips
        sure = likely & (off_ground + margin < self.low)
        return likely, sure, sure & (self._off_plane + margin < self.low)

    def breaks_in_floor(self) -> tuple[np.ndarray, np.ndarray]:
        """Where a ray that should meet floor does not, and where that may be mere gloss."""
        view, least = self.view, np.abs(self.mean) - _FLOOR_MARGINS[0] * self._stddev
        off_ground = self._looks_down & (least > self.low)
        gloss = off_ground & (view.looks_like_floor | view.changed)
        broken = patches(off_ground & ~gloss, 3, 1) | self._placed_unlike_floor & ~self._verge
        gloss |= self._looks_down & (~self._may_be_floor | self._dips)
        return broken, patches(gloss, 3, 1)

    def obstacles(self) -> np.ndarray:
        margin = _OBSTACLE_MARGINS[self.view.is_parallax_alone] * self._with_scale
        raised = self.mean - margin > self.low
        raised &= ~(self.view.looks_like_floor & (self.mean < 3 * self.low))
        # Depth flattens things. Where the picture shows no floor, less than the height will do,
        # and least for one so small that the floor shows again behind it.
        share = np.where(self._floor_beyond > 0.5, *_FLATTENED_SHARES).astype(np.float32)
        enough = np.maximum(share * self.low, self.low - _MOST_FLATTENED)
        # Away from the floor's edge, a lawn may seem that high by the plane's tilt alone.
        ranges, on_floor = self.view.range, self._looks_down & (self.view.floor_probability > 0.5)
        enough += self._tilt_stddev * np.maximum(ranges - running_max(ranges * on_floor), 0)
        raised |= self._placed_unlike_floor & (self.mean > enough)
        return self.placed & raised & (self.mean + margin < self.high)

    def drops(self) -> np.ndarray:
        surely = self._looks_down & (self.mean + _DROP_MARGIN * self._stddev < -self.low)
        # Depth flattens a hole toward its rim, but the picture shows where the floor ends.
        gap = self._unlike_floor & (self.mean < self.low / 2) & (self.view.stddev < NO_DEPTH_STDDEV)
        sunken = self.mean + _SUNKEN_MARGIN * self._with_scale < -self.low
        holes = _touching(gap, patches(sunken & self._placed_unlike_floor, *_HOLE_PATCH))
        return surely & ~self.view.looks_like_floor | holes

    def standing_range(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of one pixel on each bearing, and whether open floor goes on below it.

        A thing stands where the floor under it ends, so that may bring it nearer: a vehicle that
        drives along, or the far side of a hole.
        """
        pixels = rows, np.arange(len(rows))
        floor = self._looks_down & self._may_carry & (self.mean < self.low)
        foot = (self.range * (floor & (np.arange(len(floor))[:, None] <= rows))).max(axis=0)
        ranges, stddev = self.range[pixels], self.range_stddev[pixels]
        nearest = ranges * np.exp(-_FOOT_MARGIN * stddev)
        leaning = np.exp(stddev * (stddev > _BARE_STDDEV))
        overhangs = (foot > ranges * leaning) & (self.view.slopes[rows, 0] > 0)
        over_floor = overhangs & (foot > OPEN_BELOW * ranges)
        ranges = ranges * np.exp(-_OVERHANG_MARGIN * stddev * overhangs)
        return np.where(foot > 0, np.clip(foot, nearest, ranges), ranges), over_floor

    def nearest_in_band(self, pixels: np.ndarray, margin: float | np.ndarray) -> np.ndarray:
        """For each bearing, the least range at which two of these pixels could be in the band."""
        ranges, spread = self.view.range, np.exp(margin * self._nearer_stddev)
        nearest = np.maximum(ranges / spread, (self._camera_height - self.high) / self._descent)
        there = self._camera_height + self.view.slopes * nearest
        in_band = (there > self.low) & (there < 1.001 * self.high)
        possible = pixels & in_band & (nearest <= ranges * spread)
        nearest = range_where(possible, nearest)
        return nearest[least_rows(nearest)[1], np.arange(nearest.shape[1])]

    def foot(self, pixels: np.ndarray) -> np.ndarray:
        """For each bearing, the range at which the lowest of these pixels would touch the floor."""
        return range_where(pixels.sum(axis=0) >= 3, self.floor_range[pixels.argmax(axis=0)])
