"""One frame in, one calibrated estimate out."""

from pathlib import Path

import torch

from vmde_ros.errors import VmdeError
from vmde_ros.estimation.belief import UNKNOWN, Belief, cautious, enlarged
from vmde_ros.estimation.fusion import fuse_scaled, with_shared_doubt
from vmde_ros.estimation.motion import MotionSource
from vmde_ros.estimation.reliability import within_tolerance
from vmde_ros.estimation.single_image import SingleImageSource
from vmde_ros.frame import DepthEstimate, Frame
from vmde_ros.model.device import choose_device
from vmde_ros.settings import Settings


class Estimator:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings  # may be replaced by one that differs in its live settings
        self.device = device = choose_device(settings.device)
        if not (settings.model or settings.use_parallax):
            raise VmdeError("use_parallax is false and no model is set, which leaves no source.")
        model = Path(settings.model).expanduser()
        self._single_image = SingleImageSource(model, device) if settings.model else None
        self._motion = MotionSource(device) if settings.use_parallax else None

    @torch.inference_mode()
    def estimate(self, frame: Frame) -> DepthEstimate:
        size = frame.image.shape[:2]
        moved = self._motion.estimate(frame) if self._motion else None
        warning = self._motion.warning if self._motion else ""
        sources = moved.sources if moved else ()
        if self._single_image:
            belief, learned_doubt = self._single_image.estimate(frame)
            sources = (*sources, "single_image")
            if moved:
                belief = fuse_scaled(
                    enlarged(cautious(moved.belief), size), moved.scale_doubt, belief, learned_doubt
                )
        elif moved:
            belief = enlarged(with_shared_doubt(cautious(moved.belief), moved.scale_doubt), size)
        else:
            nothing = torch.full((1, 1, *size), UNKNOWN, device=self.device)
            belief = Belief(torch.zeros_like(nothing), nothing)
        return self._published(frame, belief, sources, warning)

    def _published(
        self, frame: Frame, belief: Belief, sources: tuple[str, ...], warning: str
    ) -> DepthEstimate:
        settings = self.settings
        known = (belief.stddev < UNKNOWN / 2) & belief.log_depth.isfinite()
        if frame.ignored is not None:
            known &= ~torch.from_numpy(frame.ignored).to(self.device)
        log_depth, relative = with_shared_doubt(belief, settings.odometry_scale_error)
        depth = torch.where(known, log_depth.exp(), torch.nan)
        chance = torch.where(known, within_tolerance(relative, settings.tolerance), 0)
        maps = torch.cat([depth, depth * relative, chance], dim=1)[0].cpu().numpy()
        metres, stddev, reliability = maps
        mask = reliability >= settings.confidence
        mask &= (metres >= settings.min_range) & (metres <= settings.max_range)
        return DepthEstimate(frame, metres, stddev, reliability, mask, sources, warning)
