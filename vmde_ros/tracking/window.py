"""The tracker's result: recent views with refined poses, their covariance, and landmarks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.corrections import Corrections
from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.bundle import Adjustment
from vmde_ros.tracking.drift import FIT_WEIGHT, ScaleDrift, lasting_error
from vmde_ros.tracking.straightening import View, true_camera
from vmde_ros.tracking.tracks import Tracks

MAX_CORNER_ERROR = 2.0  # pixels
KEYFRAME_PARALLAX = 0.025  # radians
_KEYFRAME_SURVIVORS = 0.85


@dataclass(frozen=True)
class Landmarks:
    """The triangulated corners of one view."""

    pixels: np.ndarray  # (N, 2)
    inverse_depth: np.ndarray  # (N,) per metre
    stddev: np.ndarray  # (N,) per metre

    def within(self, relative_stddev: float) -> "Landmarks":
        keep = self.stddev < relative_stddev * self.inverse_depth
        return Landmarks(self.pixels[keep], self.inverse_depth[keep], self.stddev[keep])

    def read(self, halved: np.ndarray) -> np.ndarray:
        """(N,) from a map at half the view's resolution."""
        column, row = np.clip(self.pixels // 2, 0, np.array(halved.shape[::-1]) - 1).astype(int).T
        return halved[row, column]


@dataclass(frozen=True)
class Corners:
    """Those that were followed into the newest frame, whether or not they fit the poses."""

    ids: np.ndarray  # (N,) of their tracks
    pixels: np.ndarray  # (N, 2)


@dataclass(frozen=True)
class Window:
    """Keyframes, oldest first, and the newest frame as view -1. After a restart, that alone."""

    views: list[View]
    corrections: Corrections  # that the poses, `camera` and `image` rest on
    adjustment: Adjustment
    tracks: Tracks
    drift: ScaleDrift
    newest_step: np.ndarray  # newest_from_previous frame, as `relative_pose` gives it
    odometry_step: np.ndarray  # the same, by the odometry
    followed: tuple[Corners, Corners]  # in the previous frame and in the newest
    corners_at_keyframe: int = 0  # how many the last keyframe had
    recent_bias: float = 0.0  # the `OdometryNoise.bias` of the last few keyframes, at the start

    @cached_property
    def frames(self) -> list[Frame]:
        """As they came, without the corrections."""
        return [view.frame for view in self.views]

    @cached_property
    def newest(self) -> Frame:
        """With the corrections."""
        return self.views[-1].corrected(self.corrections)

    @property
    def restarted(self) -> bool:
        return len(self.frames) < 2

    @cached_property
    def is_keyframe(self) -> bool:
        """Whether the newest frame will stay."""
        return self.restarted or bool(
            self.tracks.seen[-1].sum() < _KEYFRAME_SURVIVORS * self.corners_at_keyframe
            or self.newest_parallax[0][-2] > KEYFRAME_PARALLAX
        )

    @cached_property
    def camera(self) -> Pinhole:
        """Of every `image`, and of the landmarks."""
        return true_camera(self.corrections, self.frames[-1].camera)

    @property
    def world_from_views(self) -> np.ndarray:
        return self.adjustment.world_from_views

    def image(self, view: int) -> np.ndarray:
        return self.views[view].image(self.corrections)

    def relative_pose(self, target: int | list[int], source: int) -> np.ndarray:
        """`target_from_source`, refined, for use with `camera`.

        The adjusted focal length is folded in, so the matrix is only nearly rigid.
        """
        return self.adjustment.relative_pose(target, source)

    def scale_stddev(self, first: int, second: int) -> float:
        """Relative standard deviation of the baseline between two views, and so of depth."""
        baseline = np.linalg.norm(self.relative_pose(first, second)[:3, 3]) + 1e-9
        stated = 2 * np.mean([frame.position_stddev**2 for frame in self.frames[first:]])
        if not self.corrections.sets_variance_aside:
            stated += abs(self.frames[second].travel_variance - self.frames[first].travel_variance)
        fitted = max(
            FIT_WEIGHT * self.adjustment.baseline_stddev(first, second), np.sqrt(stated) / baseline
        )
        lasting = lasting_error(self.adjustment.noise, self.recent_bias)
        return max(float(np.hypot(fitted, lasting)), self.drift.stddev)

    def offset_stddev(self, view: int) -> float:
        """Per metre, of an error that the newest inverse depths all share.

        Turning and stepping sideways move a picture alike, and whatever the poses mistake of
        the one for the other goes into every inverse depth.
        """
        usable = self.tracks.triangulated(-1)
        inverse_depth = self.tracks.point[2, usable]
        return self.adjustment.offset_stddev(np.flatnonzero(usable), inverse_depth, view)

    def landmarks(self, view: int) -> Landmarks:
        """Needs two views or more."""
        tracks = self.tracks
        fits = self.adjustment.corner_error.max(axis=0) < MAX_CORNER_ERROR
        keep = tracks.triangulated(view) & fits
        z = np.maximum(tracks.scaled_points(self.world_from_views[[view]])[0, 2], 1e-3)
        return Landmarks(
            self.camera.project(tracks.rays(view)[keep]),
            (tracks.point[2] / z)[keep],
            (self.adjustment.inverse_depth_stddev / z**2)[keep],
        )

    def misfits(self) -> tuple[np.ndarray, np.ndarray]:
        """The newest view's (N, 2) corners, and by how many pixels each misses its point."""
        error = self.adjustment.corner_error[-1]
        return self.camera.project(self.tracks.rays(-1)[error > 0]), error[error > 0]

    @cached_property
    def newest_parallax(self) -> tuple[np.ndarray, np.ndarray]:
        return self.parallax(-1)

    def parallax(self, view: int) -> tuple[np.ndarray, np.ndarray]:
        """Toward every view, (K,) each: the typical shift that rotation does not explain,
        in radians, and the share of this view's corners that lie in that view."""
        tracks, usable = self.tracks, self.tracks.triangulated(view)
        if not usable.any():
            return np.zeros(len(self.frames)), np.zeros(len(self.frames))
        others_from_view = relative(self.world_from_views, self.world_from_views[view])
        inverse_depth = tracks.inverse_depth(self.world_from_views[view])[usable]
        far = others_from_view[:, :3, :3] @ tracks.rays(view)[usable].T
        near = far + others_from_view[:, :3, 3:] * inverse_depth
        lengths = np.sqrt((far**2).sum(axis=1) * (near**2).sum(axis=1))
        cosine = median((far * near).sum(axis=1) / lengths)
        visible = self.camera.contains(self.camera.project(near.transpose(0, 2, 1)))
        return np.arccos(np.clip(cosine, -1, 1)), visible.mean(axis=1)
