"""The whole algorithm. The node, the bag commands and users' programs all call it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from vmde_ros.backends.device import choose_device
from vmde_ros.backends.loading import Networks
from vmde_ros.backends.threads import limit_threads
from vmde_ros.calibration.calibrator import Calibrator
from vmde_ros.calibration.ground import GroundEstimator
from vmde_ros.depth.estimator import DepthEstimator
from vmde_ros.diagnosis import Diagnosis
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.feed import Camera, Feed
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.mapping.local_map import LocalMap
from vmde_ros.settings import Settings
from vmde_ros.tracking.tracker import Tracker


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
        self._camera: Pinhole | None = None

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

    @torch.inference_mode()
    def process_frame(self, recorded: Frame) -> DepthEstimate:
        if recorded.camera != self._camera:
            self._start_afresh(recorded)

        frame, corrections = self._calibrator.prepare(recorded)
        window = self._tracker.track(frame, corrections)
        self._ended("tracking and adjustment")

        self._calibrator.learn(window)
        self._ended("calibration")

        measurement = self._depth.measure(window)
        self._ended("parallax")

        ground = self._ground.update(window, measurement, self._calibrator.depth_stddev)
        self._ended("floor and scale")

        estimate = self._depth.fuse(window, measurement, ground, self.settings)
        self._ended("fusion and mask")

        estimate = replace(estimate, obstacles=self._map.update(estimate))
        self._ended("obstacles")

        estimate = self._calibrator.as_recorded(estimate, window, ground, recorded)
        return replace(estimate, warning=self._diagnosis.warning(estimate, window, self.settings))

    def _start_afresh(self, first: Frame) -> None:
        settings, self._calibrator = self.settings, Calibrator(first, self.settings)
        self._depth = DepthEstimator(
            self._networks, self._calibrator.camera, self.device, settings, self._live
        )
        self._tracker, self._ground = Tracker(), GroundEstimator(settings)
        self._map, self._diagnosis = LocalMap(settings), Diagnosis()
        self._camera = first.camera
