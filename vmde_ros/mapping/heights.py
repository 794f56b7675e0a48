"""Each pixel's height above the ground, as a distribution, and what the pixel therefore shows."""

import numpy as np

from vmde_ros.geometry.floor import Floor
from vmde_ros.mapping.level_view import NO_DEPTH_STDDEV, LevelView
from vmde_ros.mapping.terrain import ground_heights

# Margins, in standard deviations.
_OBSTACLE_MARGIN = 0.84  # four chances in five
_FLOOR_MARGINS = 0.5, 1.3  # where the picture itself shows floor, and elsewhere
_DROP_MARGIN = 2.5  # a glossy floor also shows things below itself

# Of log range. A vaguer pixel is neither floor nor obstacle: its σ spans an outline and the
# background, and nothing much nearer than that.
_MAX_STDDEV = 0.4
_NOT_FLOOR_PROBABILITY = 0.2


def range_where(condition: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return np.where(condition, ranges, np.float32(np.inf)).astype(np.float32, copy=False)


class Heights:
    """Maps of the view's shape. `low` and `high` bound the band of heights that block the robot."""

    def __init__(
        self, view: LevelView, floor: Floor, scale_stddev: float, low: float, high: float
    ) -> None:
        self.view, self.low, self.high = view, low, high
        self.plane_height = floor.height  # of the camera
        self._descent = np.maximum(-view.slopes, 1e-6)
        self.floor_range = floor.height / self._descent[:, 0]  # where each row meets the plane
        self.range_stddev = np.sqrt(view.stddev**2 + scale_stddev**2)  # of log range
        self.placed = view.in_view & (self.range_stddev < _MAX_STDDEV)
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
        self.looks_unlike_floor = self._looks_down & (
            view.floor_probability < _NOT_FLOOR_PROBABILITY
        )

    def floor(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where it likely is, where it surely is, and where it is also surely level."""
        view, off_ground = self.view, np.abs(self.mean)
        margin = self._stddev * np.where(view.looks_like_floor, *_FLOOR_MARGINS).astype(np.float32)
        likely = self.placed & (off_ground < self.low) & ~(view.floor_probability < 0.5)
        sure = likely & (off_ground + margin < self.low)
        return likely, sure, sure & (self._off_plane + margin < 1.2 * self.low)

    def obstacles(self) -> np.ndarray:
        margin = _OBSTACLE_MARGIN * self._with_scale
        raised = self.mean - margin > self.low
        raised &= ~(self.view.looks_like_floor & (self.mean < 3 * self.low))
        # Depth flattens small things. Where the picture shows no floor, half the height will do.
        raised |= self.looks_unlike_floor & (self.mean > self.low / 2)
        return self.placed & raised & (self.mean + margin < self.high)

    def drops(self) -> np.ndarray:
        surely = self._looks_down & (self.mean + _DROP_MARGIN * self._stddev < -self.low)
        probably = self.mean + _OBSTACLE_MARGIN * self._with_scale < -self.low
        return surely & ~self.view.looks_like_floor | probably & self.looks_unlike_floor

    def nearest_in_band(self, pixels: np.ndarray, margin: float) -> np.ndarray:
        """For each bearing, the least range at which two of these pixels could be in the band."""
        ranges, spread = self.view.range, np.exp(margin * self._nearer_stddev)
        nearest = np.maximum(ranges / spread, (self._camera_height - self.high) / self._descent)
        there = self._camera_height + self.view.slopes * nearest
        in_band = (there > self.low) & (there < 1.001 * self.high)
        possible = pixels & in_band & (nearest <= ranges * spread)
        return np.partition(range_where(possible, nearest), 1, axis=0)[1]

    def foot(self, pixels: np.ndarray) -> np.ndarray:
        """For each bearing, the range at which the lowest of these pixels would touch the floor."""
        return range_where(pixels.sum(axis=0) >= 3, self.floor_range[pixels.argmax(axis=0)])
