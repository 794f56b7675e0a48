"""A fast camera's pictures mostly show nothing new. Those take an earlier picture's estimate."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch

from vmde_ros.depth.change import (
    appearance,
    change_between,
    changed_patches,
    is_filled_with_change,
    large_patches,
)
from vmde_ros.depth.evidence import halved
from vmde_ros.depth.memory import SUSPECT_STDDEV
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import NANOSECONDS, SOON, Frame
from vmde_ros.geometry.pose import relative
from vmde_ros.settings import Settings
from vmde_ros.tracking.flow import DenseFlow, places, resized, small_grey

_MAX_AGE = 0.12 * NANOSECONDS
_MAX_TRAVEL = 0.05  # metres
_MAX_PARALLAX, _MAX_TURN = 0.02, 0.04  # radians
_STANDING = 3e-4  # metres or radians


class Match(NamedTuple):
    """How a picture shows what an earlier one did."""

    frame: Frame
    earlier_stamp: int
    now_from_before: np.ndarray  # (4, 4)
    flow: np.ndarray  # (H / 2, W / 2, 2) to the earlier picture
    doubtful: np.ndarray  # (H / 2, W / 2) bool: it is new to the view, or does not quite match


class Matcher:
    """Holds the last picture that was estimated afresh."""

    def __init__(self) -> None:
        self._flow, self._inverse_depth = DenseFlow(), 0.0
        self._frame: Frame | None = None
        self._last_stamp = 0
        self._looks: tuple[np.ndarray, np.ndarray] | None = None  # small and grey; halved

    def keep(self, frame: Frame, inverse_depth: float) -> None:
        """`inverse_depth` is the scene's typical one."""
        self._frame, self._inverse_depth, self._looks = frame, inverse_depth, None
        self._last_stamp = frame.stamp

    @torch.inference_mode()
    def match(self, frame: Frame) -> Match | None:
        """None if the frame is late, has moved far, or shows a change."""
        before, since_last = self._frame, frame.stamp - self._last_stamp
        self._last_stamp = frame.stamp
        if before is None or not 0 < since_last < SOON or frame.stamp - before.stamp > _MAX_AGE:
            return None
        step = relative(frame.odom_from_camera, before.odom_from_camera)
        travel, turn = np.linalg.norm(step[:3, 3]), np.linalg.norm(cv2.Rodrigues(step[:3, :3])[0])
        if travel > _MAX_TRAVEL or travel * self._inverse_depth > _MAX_PARALLAX or turn > _MAX_TURN:
            return None
        self._looks = grey, looks = self._looks or (small_grey(before.image), halved(before.image))
        picture = halved(frame.image)
        height, width = picture.shape[:2]
        flow = np.zeros((height, width, 2), np.float32)
        # Before a robot that stands, whatever moves is a change.
        if moves := max(travel, turn) > _STANDING:
            flow = resized(self._flow.between(small_grey(frame.image), grey), (width, height))
        there = places(flow)
        inside = cv2.inRange(there, (-0.5, -0.5), (width - 0.5, height - 0.5)) > 0
        moved = cv2.remap(looks, there, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        old, new = (appearance(torch.from_numpy(each)[None]) for each in (moved, picture))
        change = change_between(old, new, torch.from_numpy(inside)[None, None])
        suspect = changed_patches(change)[0][0, 0].numpy()
        # The flow errs along outlines, so in motion a patch must have changed throughout.
        if is_filled_with_change(change) if moves else large_patches(suspect).any():
            return None
        return Match(frame, before.stamp, step, flow, suspect | ~inside)


def with_own_maps(estimate: DepthEstimate) -> DepthEstimate:
    """To carry on from, whatever the caller writes into the maps that it was given."""
    names = "depth", "stddev", "reliability", "mask"
    return replace(estimate, **{name: getattr(estimate, name).copy() for name in names})


def carried(estimate: DepthEstimate, match: Match, settings: Settings) -> DepthEstimate:
    """For the frame that matches this estimate's. It has no obstacles yet."""
    frame, (*axis, shift) = match.frame, match.now_from_before[2].tolist()
    camera = frame.camera
    there = places(resized(match.flow, camera.size))
    there = cv2.convertMaps(there, None, cv2.CV_16SC2, None, None, True)[0]  # type: ignore

    def moved(values: np.ndarray) -> np.ndarray:
        plain = values.view(np.uint8) if values.dtype == bool else values
        found = cv2.remap(plain, there, None, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        return found.view(values.dtype)

    across = (np.arange(camera.width, dtype=np.float32) - camera.cx) * (axis[0] / camera.fx)
    down = (np.arange(camera.height, dtype=np.float32) - camera.cy) * (axis[1] / camera.fy)
    depth = moved(estimate.depth * (across + (down + axis[2])[:, None]) + shift)
    stddev, reliability, mask = map(moved, (estimate.stddev, estimate.reliability, estimate.mask))
    few = np.flatnonzero(cv2.resize(match.doubtful.view(np.uint8), camera.size))
    stddev.flat[few] = np.hypot(stddev.flat[few], SUSPECT_STDDEV * depth.flat[few])
    reliability.flat[few], mask.flat[few] = 0, False
    unknown = depth <= 0
    if (ignored := estimate.frame.ignored) is not None:
        unknown |= ignored
    depth[unknown], stddev[unknown], reliability[unknown], mask[unknown] = np.nan, np.nan, 0, False
    mask &= (depth >= settings.min_range) & (depth <= settings.max_range)
    floor, on_floor, changed = estimate.floor, estimate.floor_probability, estimate.changed
    sources = ("memory" if each == "parallax" else each for each in estimate.sources)
    return replace(
        estimate,
        frame=replace(frame, ignored=ignored),
        depth=depth,
        stddev=stddev,
        reliability=reliability,
        mask=mask,
        sources=tuple(dict.fromkeys(sources)),
        changed=None if changed is None else moved(changed),
        floor=floor and replace(floor, up=match.now_from_before[:3, :3] @ floor.up),
        floor_probability=None if on_floor is None else moved(on_floor),
        points=None,
        corrected=None,
        obstacles=None,
        is_carried=True,
    )
