"""One frame in, one calibrated estimate out."""

from pathlib import Path

import torch

from vmde_ros.errors import VmdeError
from vmde_ros.estimation.belief import UNKNOWN, Belief
from vmde_ros.estimation.reliability import within_tolerance
from vmde_ros.estimation.single_image import SingleImageSource
from vmde_ros.frame import DepthEstimate, Frame
from vmde_ros.model.device import choose_device
from vmde_ros.settings import Settings


class Estimator:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings  # may be replaced by one that differs in its live settings
        self.device = choose_device(settings.device)
        if not settings.model:
            raise VmdeError("No model is set. Make one with `vmde train`, and pass it as `model`.")
        self._single_image = SingleImageSource(Path(settings.model).expanduser(), self.device)

    @torch.inference_mode()
    def estimate(self, frame: Frame) -> DepthEstimate:
        return self._published(frame, self._single_image.estimate(frame)[0], ("single_image",))

    def _published(
        self, frame: Frame, belief: Belief, sources: tuple[str, ...], warning: str = ""
    ) -> DepthEstimate:
        settings = self.settings
        known = (belief.stddev < UNKNOWN / 2) & belief.log_depth.isfinite()
        depth = torch.where(known, belief.log_depth.exp(), torch.nan)
        relative = torch.sqrt(belief.stddev**2 + settings.odometry_scale_error**2)
        chance = torch.where(known, within_tolerance(relative, settings.tolerance), 0)
        maps = torch.cat([depth, depth * relative, chance], dim=1)[0].cpu().numpy()
        metres, stddev, reliability = maps
        mask = reliability >= settings.confidence
        mask &= (metres >= settings.min_range) & (metres <= settings.max_range)
        return DepthEstimate(frame, metres, stddev, reliability, mask, sources, warning)
