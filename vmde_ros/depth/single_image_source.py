"""Runs the single-image network beside the frames, as often as the view calls for."""

import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros.backends.threads import use_one_core, use_two_cores
from vmde_ros.calibration.ground import Ground
from vmde_ros.depth.anchor import Anchor, Motion
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.change import appearance
from vmde_ros.depth.evidence import halved
from vmde_ros.depth.memory import Recalled
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.floor import Floor
from vmde_ros.networks.single_image import GUESSED_SCALE
from vmde_ros.tracking.window import Landmarks, Window

# As `SingleImageNetwork.predict`.
Predict = Callable[..., Any]

_REPLAY_DELAY = 0.15  # seconds: what one CPU core takes, beside the frames
# A result is renewed when this share of the view is new to it, when the camera has travelled
# this share of the depth, or at this age, in case a change has escaped the test for it.
_NEW_SHARE, _FAR_TRAVEL, _OLD_AGE = 0.02, 0.2, 5 * NANOSECONDS
# After this much travel, parallax covers the view. Larger shares of it may then have come into
# view, or be suspected of a change, as mere motion makes them.
_PARALLAX_TRAVEL, _UNCOVERED_SHARE, _SUSPECT_SHARE = 0.03, 0.05, 0.2
_FAST_CHANGE = 0.1  # of the view is new or may have changed, as in a turn or among traffic
_OTHER_HEIGHT = 0.03  # relative
_MIN_LANDMARKS, _GOOD_LANDMARK = 8, 0.2  # relative σ


class Rates(NamedTuple):
    """The most results a second."""

    usual: float
    in_fast_change: float

    @classmethod
    def of(cls, setting: float, on_gpu: bool) -> "Rates":
        if setting:
            return cls(setting, setting)
        return cls(15.0, 15.0) if on_gpu else cls(2.0, 4.0)


class Result(NamedTuple):
    maps: Tensor  # (1, 6, h, w) as `memory` stores them, in the odometry's metres
    shared_stddev: float
    knows_metres: bool  # from the floor, or from a place that the network was adapted to
    unit: float  # the typical inverse depth


@dataclass(frozen=True)
class _Request:
    future: Future[Result]
    anchor: Anchor


class SingleImageSource:
    """Live, a result is taken when it is ready. Otherwise it is taken a fixed time after its
    image by the images' clock, and waited for, so that a replay does not depend on the machine."""

    def __init__(
        self,
        predict: Predict,
        camera: Pinhole,
        device: torch.device,
        rates: Rates,
        live: bool,
        second_core: bool,
    ) -> None:
        self._predict, self._rates, self._live = predict, rates, live
        # A frame that waits leaves its core idle. Live, none does.
        cores = use_two_cores if second_core and not live else use_one_core
        self._thread = ThreadPoolExecutor(1, "single image", cores)
        self._request: _Request | None = None
        self._has_parallax = False
        self.is_due = False  # whether this frame is to `take` a new result
        self._requested_at: int | None = None
        self._floor: Floor | None = None  # of the last request
        self.maps = torch.zeros(1, 6, camera.height // 2, camera.width // 2, device=device)
        self.anchor: Anchor | None = None  # None while there is no result
        self.shared_stddev, self.knows_metres = UNKNOWN, False

    def advance(self, motion: Motion | None, stamp: int, has_parallax: bool) -> None:
        """To the next frame. `has_parallax` is whether the memory holds depth."""
        self._has_parallax, self.is_due = has_parallax, False
        if motion is None:
            self._forget_request()
            self.anchor = self._requested_at = None
            return
        self.anchor = self.anchor and self.anchor.moved(motion)
        if request := self._request:
            self._request = replace(request, anchor=request.anchor.moved(motion))
            due = _passed(request.anchor.stamp, stamp, min(_REPLAY_DELAY, 1 / self._rates.usual))
            self.is_due = request.future.done() if self._live else due

    def renew(self, window: Window, ground: Ground, known: Recalled | None) -> None:
        """Starts on the newest image, if what is `known` from the last result falls short."""
        stamp = window.frames[-1].stamp
        if self._request or self._too_soon(known, stamp):
            return
        if self._outdated(known, stamp, ground.floor):
            self._start(window, ground)

    def renewed_now(
        self, window: Window, ground: Ground, known: Recalled | None
    ) -> Recalled | None:
        """For a frame that has no other source. Only a replay waits for it."""
        if self._live or not self._outdated(known, window.frames[-1].stamp, ground.floor):
            return known
        self._start(window, ground)
        maps = self.take().maps
        nowhere = torch.zeros_like(maps[:, :1], dtype=torch.bool)
        changed = known.changed if known else nowhere
        return Recalled(Belief(maps[:, :1], maps[:, 1:2]), changed, maps[:, 5:], nowhere)

    def _too_soon(self, known: Recalled | None, stamp: int) -> bool:
        if self._requested_at is None or _passed(self._requested_at, stamp, 1 / self._rates.usual):
            return False
        if not (known and _passed(self._requested_at, stamp, 1 / self._rates.in_fast_change)):
            return True
        suspect, unknown = _doubts(known)
        return bool((suspect | unknown).mean() < _FAST_CHANGE)

    def _outdated(self, known: Recalled | None, stamp: int, floor: Floor | None) -> bool:
        if not (known and self.anchor):
            return True
        travel = self.anchor.travel * self.anchor.unit
        suspect, unknown = _doubts(known)
        if self._has_parallax and travel > _PARALLAX_TRAVEL:
            falls_short = (
                (suspect & unknown).mean() > _NEW_SHARE
                or unknown.mean() > _UNCOVERED_SHARE
                or suspect.mean() > _SUSPECT_SHARE
            )
        else:
            falls_short = (suspect | unknown).mean() > _NEW_SHARE
        heights = [each.height if each else 0.0 for each in (floor, self._floor)]
        return bool(
            falls_short
            or travel > _FAR_TRAVEL
            or stamp - self.anchor.stamp > _OLD_AGE
            or not math.isclose(*heights, rel_tol=_OTHER_HEIGHT)
        )

    def _start(self, window: Window, ground: Ground) -> None:
        self._forget_request()
        stamp = window.frames[-1].stamp
        landmarks = None if window.restarted else window.landmarks(-1).within(_GOOD_LANDMARK)
        future = self._thread.submit(
            _estimate, self._predict, window.image(-1), window.camera, ground, landmarks
        )
        self._request = _Request(future, Anchor(stamp, 0.0))
        self._requested_at, self._floor = stamp, ground.floor

    def take(self) -> Result:
        """Waits for the result that was started last."""
        assert self._request
        request, self._request = self._request, None
        result = request.future.result()
        # In place, because a CUDA graph holds on to the address.
        self.maps.copy_(result.maps)
        self.anchor = replace(request.anchor, unit=result.unit)
        self.shared_stddev, self.knows_metres = result.shared_stddev, result.knows_metres
        return result

    def _forget_request(self) -> None:
        if self._request:
            self._request.future.cancel()
        self._request = None


@torch.inference_mode()
def _estimate(
    predict: Predict,
    image: np.ndarray,
    camera: Pinhole,
    ground: Ground,
    landmarks: Landmarks | None,
) -> Result:
    floor = ground.floor
    given = (floor.up, floor.tilt_stddev, floor.height) if floor else ()
    prediction = predict(image, camera, *given)
    log_depth, stddev, on_floor = (
        each.float().cpu() for each in (prediction.log_depth, prediction.stddev, prediction.floor)
    )
    shared, offset = float(prediction.shared_stddev), ground.scale.gain
    familiar = shared < GUESSED_SCALE  # without a floor, only where it was adapted
    if floor:
        unconfirmed = floor.unconfirmed_tilt, floor.unconfirmed_height
        shared = math.hypot(shared, floor.height_stddev / floor.height, *unconfirmed)
    elif not familiar and landmarks and len(landmarks.pixels) >= _MIN_LANDMARKS:
        ratios = landmarks.read(log_depth[0, 0].numpy()) + np.log(landmarks.inverse_depth)
        offset = float(np.median(ratios))
    log_depth = log_depth - offset
    seen = appearance(torch.from_numpy(halved(image))[None])
    maps = torch.cat([log_depth, stddev, seen, on_floor], dim=1)
    unit = math.exp(-float(log_depth[..., ::4, ::4].median()))
    return Result(maps, shared, bool(floor) or familiar, unit)


def _doubts(known: Recalled) -> tuple[np.ndarray, np.ndarray]:
    """Where the picture may have changed, and where there is no depth."""
    return known.changed.numpy(), known.belief.stddev.numpy() > UNKNOWN / 2


def _passed(start: int, now: int, seconds: float) -> bool:
    """A twentieth early will do, or the stamps' jitter would cost a whole frame."""
    return now - start >= 0.95 * seconds * NANOSECONDS
