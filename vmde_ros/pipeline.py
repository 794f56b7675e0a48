"""The whole algorithm. The node, the bag commands and users' programs all call it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

from vmde_ros.backends.device import choose_device
from vmde_ros.backends.loading import Networks
from vmde_ros.backends.threads import SecondThread, limit_threads
from vmde_ros.calibration.calibrator import Calibrator
from vmde_ros.calibration.findings import Findings
from vmde_ros.calibration.ground import GroundEstimator
from vmde_ros.calibration.restoring import as_recorded
from vmde_ros.carrying import Match, Matcher, carried, with_own_maps
from vmde_ros.depth.estimator import DepthEstimator
from vmde_ros.diagnosis import Diagnosis
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.feed import Camera, Feed
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.mapping.local_map import LocalMap
from vmde_ros.settings import Settings
from vmde_ros.tracking.flow import DenseFlow
from vmde_ros.tracking.tracker import Tracker


@dataclass
class _Stages:
    """All that is remembered of one camera."""

    camera: Pinhole
    tracker: Tracker
    flow: DenseFlow
    calibrator: Calibrator
    depth: DepthEstimator
    ground: GroundEstimator
    map: LocalMap
    diagnosis: Diagnosis
    matcher: Matcher
    settings: Settings | None = None  # of the last frame that was begun afresh
    estimate: DepthEstimate | None = None  # of the last one that was finished


class Pipeline:
    """Takes a camera's pictures in order, and remembers what it needs of the earlier ones.

    Any setting can be given by its name. `on_stage` is told the name of each stage as it ends.
    If it is `live`, no frame waits for the single-image network, so results depend on timing.
    """

    def __init__(
        self,
        camera: Camera | None = None,
        *,
        settings: Settings | None = None,
        on_stage: Callable[[str], None] = lambda _: None,
        live: bool = False,
        networks: Networks | None = None,
        **named_settings: Any,
    ) -> None:
        # May be replaced by one that differs in its live settings.
        self.settings = (settings or Settings()).updated(named_settings)
        self._feed = None if camera is None else Feed(camera, self.settings)
        if self._feed:
            limit_threads(self.settings.threads)
        self.device = choose_device(self.settings.device)
        self._networks, self._live = networks or Networks.load(self.settings, self.device), live
        self._ended = on_stage
        self._stages: _Stages | None = None

    @property
    def runs_on(self) -> str:
        return f"{self.device} ({self._networks.runtime})"

    def process(
        self, image: np.ndarray, seconds: float, odom_from_camera: np.ndarray
    ) -> DepthEstimate:
        """From an (H, W, 3) uint8 RGB picture, its time, and its optical frame's 4x4 pose."""
        if self._feed is None:
            raise VmdeError("Pipeline needs a Camera to process pictures.")
        return self.process_frame(self._feed.frame(image, seconds, odom_from_camera))

    def process_frame(self, frame: Frame) -> DepthEstimate:
        return self.begin(frame)()()

    def process_frames(self, frames: Iterable[Frame]) -> Iterator[DepthEstimate]:
        """The same results, sooner: while a frame gets its depth, others are tracked and mapped."""
        with SecondThread(self.settings) as second:
            yield from (finish() for finish in second.in_turn(map(self.begin, frames)))

    def begin(self, recorded: Frame) -> Callable[[], Callable[[], DepthEstimate]]:
        """The algorithm, in its order. Each of its three parts returns the next, to be called once.

        A part may run beside another frame's other parts, but each takes the frames in order.
        """
        stages, ended = self._stages_for(recorded), self._ended
        settings, missing = self.settings, self._networks.missing
        if settings is stages.settings and (match := stages.matcher.match(recorded)):
            return lambda: partial(self._carry, stages, match, settings)
        frame, corrections = stages.calibrator.prepare(recorded)
        window = stages.tracker.track(frame, corrections)
        flow = stages.flow.follow(window.image(-1)) if self._networks.single_image else None
        stages.matcher.keep(recorded, window.views[-1].inverse_depth)
        stages.settings = settings
        ended("tracking and adjustment")
        calibration = stages.calibrator.learn(window)
        ended("calibration")

        @torch.inference_mode()
        def estimate_depth() -> Callable[[], DepthEstimate]:
            measurement = stages.depth.measure(window, flow)
            ended("parallax and memory")
            ground = stages.ground.update(window, measurement, calibration.depth_stddev)
            ended("floor and scale")
            estimate = stages.depth.fuse(window, measurement, ground, settings)
            ended("fusion and mask")
            return partial(finish, estimate, Findings(recorded, calibration, ground.readings))

        def finish(estimate: DepthEstimate, findings: Findings) -> DepthEstimate:
            estimate = replace(estimate, obstacles=stages.map.update(estimate))
            ended("obstacles")
            estimate = as_recorded(estimate, window, findings)
            warning = stages.diagnosis.warning(estimate, window, settings)
            estimate = replace(estimate, warning=warning and f"{warning} {missing}".strip())
            stages.estimate = with_own_maps(estimate)
            return estimate

        return estimate_depth

    def _carry(self, stages: _Stages, match: Match, settings: Settings) -> DepthEstimate:
        if stages.estimate is None or stages.estimate.frame.stamp != match.earlier_stamp:
            raise VmdeError("The picture before this one gave no estimate.")
        estimate = carried(stages.estimate, match, settings)
        estimate = replace(estimate, obstacles=stages.map.update(estimate))
        self._ended("carrying")
        return estimate

    @torch.inference_mode()
    def _stages_for(self, frame: Frame) -> _Stages:
        if self._stages is None or self._stages.camera != frame.camera:
            # A model of format 1 has learnt the pictures as they are recorded.
            settings, upright = self.settings, self._networks.site is None
            calibrator = Calibrator(frame, settings, upright)
            self._stages = _Stages(
                frame.camera,
                Tracker(),
                DenseFlow(),
                calibrator,
                DepthEstimator(
                    self._networks, calibrator.camera, self.device, settings, self._live
                ),
                GroundEstimator(settings),
                LocalMap(settings),
                Diagnosis(),
                Matcher(),
            )
        return self._stages
