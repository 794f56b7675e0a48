"""Follows corners from frame to frame, and adjusts a sliding window of keyframes to them."""

from dataclasses import replace

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.corrections import FOCAL, Corrections
from vmde_ros.geometry.pose import relative
from vmde_ros.tracking.bundle import Adjustment, adjust
from vmde_ros.tracking.corners import detect_corners, follow_corners, tracking_picture
from vmde_ros.tracking.drift import ScaleDrift, recent_bias
from vmde_ros.tracking.patches import Patches
from vmde_ros.tracking.step_terms import OdometrySteps
from vmde_ros.tracking.straightening import View
from vmde_ros.tracking.tracks import Tracks
from vmde_ros.tracking.window import MAX_CORNER_ERROR, Corners, Window

MAX_VIEWS = 12
_MIN_TRACKS = 12
_LEAST_FITTING = 0.25
_SAME_PLACE = 0.005  # radians of parallax or of turning
_STANDING, _STALL = 0.001, 0.01  # radians of parallax: by the wheels, and by the corners
_LEAST_STALL = NANOSECONDS // 2  # a shorter one may be a driver that repeats its last pose
_MAX_PAUSE = 3 * NANOSECONDS
MAX_OFFSET_CHANGE = NANOSECONDS // 20
_AS_STATED = Corrections()
_NO_CORNERS = (Corners(np.empty(0, int), np.empty((0, 2))),) * 2


class Tracker:
    def __init__(self) -> None:
        self._last: tuple[Window, np.ndarray] | None = None  # and its newest tracking picture
        self._next_id, self._patches = 0, Patches()

    def track(self, frame: Frame, corrections: Corrections = _AS_STATED) -> Window:
        picture, followed, window = tracking_picture(frame.image), _NO_CORNERS, None
        if self._last and _continues(self._last[0].frames[-1], frame):
            last, before = self._last
            tracks = self._replenished(last, before) if last.is_keyframe else last.tracks
            step = OdometrySteps.between([last.frames[-1], frame], corrections).previous_from_next[
                0
            ]
            followed = _followed(tracks, last, step, before, picture, frame.ignored)
            followed = followed[0], self._patches.refined(before, picture, *followed)
            if len(followed[1].ids) >= _MIN_TRACKS and not _ends_a_stall(frame, last):
                window = _adjusted(last, tracks, frame, step, followed, corrections)
        window = window or _restarted(frame, followed, corrections)
        self._last = window, picture
        return window

    def _replenished(self, window: Window, picture: np.ndarray) -> Tracks:
        """With new corners of the newest view that keep their distance from the living tracks."""
        tracks, view = window.tracks, window.views[-1]
        living = tracks.pixels(view.frame.camera)[tracks.seen[-1]]
        corners = detect_corners(picture, living, view.frame.ignored)
        ids, pose = self._next_id + np.arange(len(corners)), window.world_from_views[-1]
        fresh = Tracks.unseen(ids, len(window.views), pose, _typical_inverse_depth(window))
        fresh.record(np.ones(len(ids), bool), corners, view, window.corrections)
        fresh.point[:2] = fresh.measured[-1] / window.adjustment.focal_scale
        self._next_id += len(ids)
        return tracks.joined(fresh)


def _followed(
    tracks: Tracks,
    last: Window,
    step: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    ignored: np.ndarray | None,
) -> tuple[Corners, Corners]:
    """`step` is the odometry's `previous_from_next`, which says where to start looking."""
    alive, camera = tracks.seen[-1], last.frames[-1].camera
    corners = tracks.pixels(camera)[alive]
    predicted = tracks.scaled_points(last.world_from_views[-1:] @ step)[0].T[alive]
    guesses = camera.project(predicted / (1, 1, last.adjustment.focal_scale))
    guesses += corners - camera.project(tracks.rays(-1)[alive])
    guesses = np.clip(guesses, -50, np.array(camera.size) + 50)
    found, there = follow_corners(before, after, corners, guesses)
    there &= camera.contains(found, margin=2)
    if ignored is not None:
        column, row = np.rint(found[there]).astype(int).T
        there[there] = ~ignored[row, column]
    ids = tracks.ids[alive][there]
    return Corners(ids, corners[there]), Corners(ids, found[there])


def _adjusted(
    last: Window,
    tracks: Tracks,
    frame: Frame,
    step: np.ndarray,
    followed: tuple[Corners, Corners],
    corrections: Corrections,
) -> Window | None:
    """The next window, unless too few of the followed corners fit it."""
    at_keyframe = last.corners_at_keyframe
    if last.is_keyframe:
        # New corners that are lost at once were noise, and their loss calls for no keyframe.
        proven = (tracks.seen.sum(axis=0) > 1) | np.isin(tracks.ids, followed[1].ids)
        at_keyframe = int((tracks.seen[-1] & proven).sum())
    kept = _kept_views(last)
    views = [*(last.views[view] for view in kept), View(frame, _typical_inverse_depth(last))]
    poses = np.concatenate([last.world_from_views[kept], last.world_from_views[-1:] @ step])
    start = replace(last.adjustment, world_from_views=poses)
    if corrections is not last.corrections:
        learnt = np.exp(corrections.values[FOCAL] - last.corrections.values[FOCAL])
        start = replace(start, focal_scale=start.focal_scale / learnt)
        tracks = tracks.recalibrated(corrections, (last.adjustment.focal_scale, start.focal_scale))
    tracks = tracks.in_views([*kept, -1])
    alive = np.isin(tracks.ids, followed[1].ids, assume_unique=True)
    tracks.record(alive, followed[1].pixels, views[-1], corrections)
    tracks = tracks.select(tracks.seen.sum(axis=0) > 1)

    odometry = OdometrySteps.between([view.frame for view in views], corrections)
    before, iterations = tracks.point[2].copy(), 8 if len(kept) < 3 else 3
    adjustment = adjust(start, odometry, tracks, frame.camera.fx, iterations)

    known, stddev = tracks.seen[-1] & (tracks.seen.sum(axis=0) > 2), adjustment.inverse_depth_stddev
    drift = last.drift.updated(
        before[known], tracks.point[2, known], stddev[known], last.is_keyframe
    )
    tracks.seen[-1] &= adjustment.corner_error[-1] < MAX_CORNER_ERROR
    # Young tracks fit almost any pose, so only the older ones can refute this one.
    refuted = known.sum() >= _MIN_TRACKS and tracks.seen[-1, known].mean() < _LEAST_FITTING
    if refuted or tracks.seen[-1].sum() < _MIN_TRACKS:
        return None
    steps = adjustment.relative_pose(-1, -2) @ last.relative_pose(kept[-1], -1), np.linalg.inv(step)
    bias = last.recent_bias
    if len(views) == MAX_VIEWS:
        bias = 0.0  # by now the mount is learnt slowly, and `drift` has an average to judge by
    elif last.is_keyframe:
        bias = recent_bias(bias, adjustment.noise if last.restarted else last.adjustment.noise)
    return Window(
        views, corrections, adjustment, tracks, drift, *steps, followed, at_keyframe, bias
    )


def _ends_a_stall(frame: Frame, last: Window) -> bool:
    """The camera travelled while the wheels stood, as when a robot is carried, and now they turn.
    That has shrunk the window, and a new one has the scale back sooner."""
    frames = [*last.frames, frame]
    cameras = np.array([each.odom_from_camera for each in frames])
    bodies = np.array([each.odom_from_body for each in frames])
    of_body, stated, seen = (
        last.views[-1].inverse_depth * np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)
        for poses in (bodies, cameras[:-1], last.world_from_views)
    )
    stands = of_body < _STANDING
    lately = np.logical_and.accumulate(stands[-2::-1])[::-1]
    duration = np.diff([each.stamp for each in last.frames])[lately].sum()
    return bool(
        not stands[-1] and duration > _LEAST_STALL and (seen - stated)[lately].max() > _STALL
    )


def _kept_views(window: Window) -> list[int]:
    views = list(range(len(window.views)))
    if not window.is_keyframe:
        return views[:-1]
    if not window.restarted:
        # Traffic takes a standing robot's corners. Its new keyframes must not oust the baseline.
        step = relative(*(frame.odom_from_camera for frame in window.frames[-2:])) - np.eye(4)
        step[:, 3] *= window.views[-1].inverse_depth
        if np.abs(step).max() < _SAME_PLACE:
            del views[-2]
    return views[1 - MAX_VIEWS :]


def _restarted(frame: Frame, followed: tuple[Corners, Corners], corrections: Corrections) -> Window:
    here = np.eye(4)
    adjustment, tracks = Adjustment(here[None]), Tracks.unseen(np.empty(0, int), 1, here, 0.0)
    return Window(
        [View(frame, 0.0)], corrections, adjustment, tracks, ScaleDrift(), here, here, followed
    )


def _typical_inverse_depth(window: Window) -> float:
    alive = window.tracks.seen[-1]
    inverse_depth = window.tracks.inverse_depth(window.world_from_views[-1])
    return float(median(inverse_depth[alive])) if alive.any() else 0.0


def _continues(previous: Frame, frame: Frame) -> bool:
    return (
        previous.camera == frame.camera
        and 0 < frame.stamp - previous.stamp < _MAX_PAUSE
        and abs(frame.time_offset - previous.time_offset) <= MAX_OFFSET_CHANGE
    )
