"""Follows corners from frame to frame, and adjusts a sliding window of keyframes to them."""

from dataclasses import replace

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.bundle import Adjustment, adjust
from vmde_ros.tracking.corners import detect_corners, follow_corners, tracking_picture
from vmde_ros.tracking.drift import ScaleDrift
from vmde_ros.tracking.tracks import Tracks
from vmde_ros.tracking.window import MAX_CORNER_ERROR, Corners, Window

MAX_VIEWS = 12
_MIN_TRACKS = 12
_MAX_PAUSE = 3 * NANOSECONDS
_MAX_OFFSET_CHANGE = NANOSECONDS // 20
_NO_CORNERS = (Corners(np.empty(0, int), np.empty((0, 2))),) * 2


class Tracker:
    def __init__(self) -> None:
        self._last: tuple[Window, np.ndarray] | None = None  # and its newest tracking picture
        self._next_id = 0

    def track(self, frame: Frame) -> Window:
        picture = tracking_picture(frame.image)
        if self._last and _continues(self._last[0].frames[-1], frame):
            window = self._follow(*self._last, frame, picture)
        else:
            window = _restarted(frame, _NO_CORNERS)
        self._last = window, picture
        return window

    def _follow(self, last: Window, before: np.ndarray, frame: Frame, after: np.ndarray) -> Window:
        tracks, at_keyframe = last.tracks, last.corners_at_keyframe
        if last.is_keyframe:
            tracks = tracks.joined(self._new_tracks(last, before))
            at_keyframe = int(tracks.seen[-1].sum())
        odometry_step = relative(frame.odom_from_camera, last.frames[-1].odom_from_camera)
        predicted = last.world_from_views[-1] @ np.linalg.inv(odometry_step)
        followed = _followed(tracks, last, predicted, before, after)
        if len(followed[1].ids) < _MIN_TRACKS:
            return _restarted(frame, followed)

        kept = list(range(len(last.frames) - (not last.is_keyframe)))[1 - MAX_VIEWS :]
        frames = [*(last.frames[view] for view in kept), frame]
        tracks = tracks.in_views([*kept, -1])
        tracks.seen[-1] = alive = np.isin(tracks.ids, followed[1].ids, assume_unique=True)
        tracks.measured[-1][:, alive] = frame.camera.unproject(followed[1].pixels)[:, :2].T
        tracks = tracks.select(tracks.seen.sum(axis=0) > 1)

        poses = np.concatenate([last.world_from_views[kept], predicted[None]])
        odometry = np.stack([view.odom_from_camera for view in frames])
        inverse_depth, iterations = tracks.point[2].copy(), 8 if len(kept) < 3 else 3
        start = replace(last.adjustment, world_from_views=poses)
        adjustment = adjust(start, odometry, tracks, frame.camera.fx, iterations)

        known = tracks.seen[-1] & (tracks.seen.sum(axis=0) > 2)
        stddev = adjustment.inverse_depth_stddev
        drift = last.drift.updated(
            inverse_depth[known], tracks.point[2, known], stddev[known], last.is_keyframe
        )
        tracks.seen[-1] &= adjustment.corner_error[-1] < MAX_CORNER_ERROR
        if tracks.seen[-1].sum() < _MIN_TRACKS:
            return _restarted(frame, followed)
        step = adjustment.relative_pose(-1, -2) @ last.relative_pose(kept[-1], -1)
        return Window(frames, adjustment, tracks, drift, step, odometry_step, followed, at_keyframe)

    def _new_tracks(self, window: Window, picture: np.ndarray) -> Tracks:
        """From corners in the newest view that keep their distance from the living tracks."""
        tracks, frame, pose = window.tracks, window.frames[-1], window.world_from_views[-1]
        alive = tracks.seen[-1]
        corners = detect_corners(
            picture, frame.camera.project(tracks.rays(-1)[alive]), frame.ignored
        )
        typical = float(median(tracks.inverse_depth(pose)[alive])) if alive.any() else 0.0
        rays = frame.camera.unproject(corners)
        fresh = Tracks.starting(self._next_id, len(window.frames), rays, pose, typical)
        fresh.point[:2] /= window.adjustment.focal_scale
        self._next_id += len(corners)
        return fresh


def _followed(
    tracks: Tracks, last: Window, predicted_pose: np.ndarray, before: np.ndarray, after: np.ndarray
) -> tuple[Corners, Corners]:
    alive, camera = tracks.seen[-1], last.frames[-1].camera
    corners = camera.project(tracks.rays(-1)[alive])
    predicted = tracks.scaled_points(predicted_pose[None])[0].T[alive]
    guesses = camera.project(predicted / (1, 1, last.adjustment.focal_scale))
    guesses = np.clip(guesses, -50, np.array(camera.size) + 50)
    found, there = follow_corners(before, after, corners, guesses)
    there &= camera.contains(found, margin=2)
    ids = tracks.ids[alive][there]
    return Corners(ids, corners[there]), Corners(ids, found[there])


def _restarted(frame: Frame, followed: tuple[Corners, Corners]) -> Window:
    here = np.eye(4)
    tracks = Tracks.starting(0, 1, np.empty((0, 3)), here, 0.0)
    return Window([frame], Adjustment(here[None]), tracks, ScaleDrift(), here, here, followed)


def _continues(previous: Frame, frame: Frame) -> bool:
    return (
        previous.camera == frame.camera
        and 0 < frame.stamp - previous.stamp < _MAX_PAUSE
        and abs(frame.time_offset - previous.time_offset) <= _MAX_OFFSET_CHANGE
    )
