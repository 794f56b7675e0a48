"""A sliding window of keyframes, chosen by parallax, that ends with the newest frame."""

from dataclasses import dataclass, replace

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.bundle import Adjustment, adjust
from vmde_ros.tracking.corners import detect_corners, follow_corners, tracking_picture
from vmde_ros.tracking.drift import FIT_WEIGHT, ScaleDrag, lasting_error
from vmde_ros.tracking.tracks import Tracks

MAX_VIEWS = 12
KEYFRAME_PARALLAX = 0.025  # radians
_KEYFRAME_SURVIVORS = 0.7
_MIN_TRACKS = 12
_MAX_PAUSE = 3 * NANOSECONDS
_MAX_OFFSET_CHANGE = NANOSECONDS // 20
_MAX_CORNER_ERROR = 2.0  # pixels


@dataclass(frozen=True)
class Landmarks:
    """The triangulated corners of one view."""

    pixels: np.ndarray  # (N, 2)
    inverse_depth: np.ndarray  # (N,) per metre
    stddev: np.ndarray  # (N,) per metre

    def within(self, relative_stddev: float) -> "Landmarks":
        keep = self.stddev < relative_stddev * self.inverse_depth
        return Landmarks(self.pixels[keep], self.inverse_depth[keep], self.stddev[keep])


class KeyframeWindow:
    """Views are indexed oldest first; -1 is the frame that was added last."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.adjustment = Adjustment(np.eye(4)[None])
        self.is_keyframe = True  # of the newest frame
        self.newest_step = np.eye(4)  # newest_from_previous, as `relative_pose` gives it
        self.newest_parallax = np.zeros(1), np.zeros(1)  # as `parallax` gives it

    @property
    def world_from_views(self) -> np.ndarray:
        return self.adjustment.world_from_views

    def add(self, frame: Frame) -> None:
        picture = tracking_picture(frame.image)
        if not (
            self.frames and _continues(self.frames[-1], frame) and self._follow(frame, picture)
        ):
            self._restart(frame)
        self._picture = picture

    def relative_pose(self, target: int | list[int], source: int) -> np.ndarray:
        """`target_from_source`, refined, for use with the frames' own camera.

        The adjusted focal length is folded in, so the matrix is only nearly rigid.
        """
        stretch = np.array([self.adjustment.zoom, self.adjustment.zoom, 1, 1])
        pose = relative(self.world_from_views[target], self.world_from_views[source])
        return stretch[:, None] * pose / stretch

    def scale_doubt(self, first: int, second: int) -> float:
        """Relative standard deviation of the baseline between two views, and so of depth."""
        baseline = np.linalg.norm(self.relative_pose(first, second)[:3, 3]) + 1e-9
        stated = abs(self.frames[second].travel_variance - self.frames[first].travel_variance)
        fitted = max(
            FIT_WEIGHT * self.adjustment.baseline_doubt(first, second), np.sqrt(stated) / baseline
        )
        return max(float(np.hypot(fitted, lasting_error(self.adjustment.noise))), self.drag.doubt)

    def inverse_depth_doubt(self, view: int) -> float:
        """Standard deviation, per metre, of an error that the newest inverse depths all share.

        Turning and stepping sideways move a picture alike, and whatever the poses mistake of
        the one for the other goes into every inverse depth.
        """
        tracks = self._tracks
        usable = tracks.seen[-1] & (tracks.seen.sum(axis=0) > 1)
        return self.adjustment.offset_stddev(np.flatnonzero(usable), tracks.point[2, usable], view)

    def landmarks(self, view: int) -> Landmarks:
        """Needs two views or more."""
        tracks = self._tracks
        fits = self.adjustment.corner_error.max(axis=0) < _MAX_CORNER_ERROR
        keep = tracks.seen[view] & (tracks.seen.sum(axis=0) > 1) & fits
        z = np.maximum(tracks.scaled_points(self.world_from_views[[view]])[0, 2], 1e-3)
        return Landmarks(
            self.frames[view].camera.project(tracks.rays(view)[keep]),
            (tracks.point[2] / z)[keep],
            (self.adjustment.inverse_depth_stddev / z**2)[keep],
        )

    def misfits(self) -> tuple[np.ndarray, np.ndarray]:
        """The newest view's (N, 2) corners, and by how many pixels each misses its point."""
        error = self.adjustment.corner_error[-1]
        return self.frames[-1].camera.project(self._tracks.rays(-1)[error > 0]), error[error > 0]

    def parallax(self, view: int) -> tuple[np.ndarray, np.ndarray]:
        """Toward every view, (K,) each: the typical shift that rotation does not explain,
        in radians, and the share of this view's corners that lie in that view."""
        tracks = self._tracks
        usable = tracks.seen[view] & (tracks.seen.sum(axis=0) > 1)
        if not usable.any():
            return np.zeros(len(self.frames)), np.zeros(len(self.frames))
        others_from_view = relative(self.world_from_views, self.world_from_views[view])
        inverse_depth = tracks.inverse_depth(self.world_from_views[view])[usable]
        far = others_from_view[:, :3, :3] @ tracks.rays(view)[usable].T
        near = far + others_from_view[:, :3, 3:] * inverse_depth
        lengths = np.sqrt((far**2).sum(axis=1) * (near**2).sum(axis=1))
        cosine = median((far * near).sum(axis=1) / lengths)
        camera = self.frames[view].camera
        visible = camera.contains(camera.project(near.transpose(0, 2, 1)))
        return np.arccos(np.clip(cosine, -1, 1)), visible.mean(axis=1)

    def _restart(self, frame: Frame) -> None:
        self.frames, self.is_keyframe = [frame], True
        self.drag = ScaleDrag()
        self._tracks = Tracks.starting(1, np.empty((0, 3)), np.eye(4), 0.0)
        self.adjustment = Adjustment(np.eye(4)[None])

    def _follow(self, frame: Frame, picture: np.ndarray) -> bool:
        """Track into the new frame and adjust the window. False if sight was lost."""
        if self.is_keyframe:
            self._start_tracks()
        previous_pose = self.world_from_views[-1]
        keyframe_from_previous = self.relative_pose(-1 if self.is_keyframe else -2, -1)
        pose = previous_pose @ relative(self.frames[-1].odom_from_camera, frame.odom_from_camera)
        pixels, alive = self._track(frame, picture, pose)
        if alive.sum() < _MIN_TRACKS:
            return False

        kept = list(range(len(self.frames) - (not self.is_keyframe)))[1 - MAX_VIEWS :]
        self.frames = [*(self.frames[view] for view in kept), frame]
        tracks = self._tracks.in_views([*kept, -1])
        tracks.seen[-1], tracks.measured[-1] = alive, frame.camera.unproject(pixels)[:, :2].T
        self._tracks = tracks = tracks.select(tracks.seen.sum(axis=0) > 1)

        poses = np.concatenate([self.world_from_views[kept], pose[None]])
        odometry = np.stack([view.odom_from_camera for view in self.frames])
        iterations = 8 if len(kept) < 3 else 3
        inverse_depths = tracks.point[2].copy()
        start = replace(self.adjustment, world_from_views=poses)
        self.adjustment = adjust(start, odometry, tracks, frame.camera.fx, iterations)

        known = tracks.seen[-1] & (tracks.seen.sum(axis=0) > 2)
        stddev = self.adjustment.inverse_depth_stddev
        self.drag.follow(
            inverse_depths[known], tracks.point[2, known], stddev[known], self.is_keyframe
        )
        self.newest_step = self.relative_pose(-1, -2) @ keyframe_from_previous

        fitting = tracks.seen[-1] & (self.adjustment.corner_error[-1] < _MAX_CORNER_ERROR)
        tracks.seen[-1] = fitting
        self.newest_parallax = self.parallax(-1)
        self.is_keyframe = bool(
            fitting.sum() < _KEYFRAME_SURVIVORS * self._tracks_at_keyframe
            or self.newest_parallax[0][-2] > KEYFRAME_PARALLAX
        )
        return bool(fitting.sum() >= _MIN_TRACKS)

    def _start_tracks(self) -> None:
        tracks, camera, pose = self._tracks, self.frames[-1].camera, self.world_from_views[-1]
        alive = tracks.seen[-1]
        corners = detect_corners(
            self._picture, camera.project(tracks.rays(-1)[alive]), self.frames[-1].ignored
        )
        typical = float(median(tracks.inverse_depth(pose)[alive])) if alive.any() else 0.0
        fresh = Tracks.starting(len(self.frames), camera.unproject(corners), pose, typical)
        fresh.point[:2] /= self.adjustment.zoom
        self._tracks = tracks.joined(fresh)
        self._tracks_at_keyframe = int(alive.sum()) + len(corners)

    def _track(
        self, frame: Frame, picture: np.ndarray, predicted_pose: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        tracks, camera = self._tracks, frame.camera
        alive = tracks.seen[-1].copy()
        corners = camera.project(tracks.rays(-1)[alive])
        predicted = tracks.scaled_points(predicted_pose[None])[0].T[alive]
        guesses = camera.project(predicted / (1, 1, self.adjustment.zoom))
        guesses = np.clip(guesses, -50, np.array(camera.size) + 50)
        found, followed = follow_corners(self._picture, picture, corners, guesses)
        pixels = np.zeros((len(alive), 2))
        pixels[alive] = found
        alive[alive] = followed & camera.contains(found, margin=2)
        return pixels, alive


def _continues(previous: Frame, frame: Frame) -> bool:
    return (
        previous.camera == frame.camera
        and 0 < frame.stamp - previous.stamp < _MAX_PAUSE
        and abs(frame.time_offset - previous.time_offset) <= _MAX_OFFSET_CHANGE
    )
