"""One frame in, one calibrated estimate out."""

from collections.abc import Callable

import numpy as np
import torch

from vmde_ros.arrays import floats
from vmde_ros.backends.device import choose_device
from vmde_ros.backends.gpu_runner import GpuRunner
from vmde_ros.backends.loading import Networks
from vmde_ros.depth.motion_plan import MotionPlanner
from vmde_ros.depth.per_pixel import Demands, Job, PerPixelStep, Result
from vmde_ros.depth.site_model import Shown
from vmde_ros.frame import DepthEstimate, Frame, Lap, no_lap
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.points import packed_colours
from vmde_ros.settings import Settings


class Pipeline:
    """Sparse work on the CPU makes a job, which one per-pixel step on the device then does."""

    def __init__(self, *, settings: Settings, on_stage: Lap = no_lap) -> None:
        self.settings = settings  # may be replaced by one that differs in its live settings
        self.device = choose_device(settings.device)
        self._on_gpu = self.device.type == "cuda"
        self._networks = Networks.load(settings, self.device)
        self._lap = on_stage
        self._camera: Pinhole | None = None

    @property
    def runs_on(self) -> str:
        return f"{self.device} ({self._networks.runtime})"

    @torch.inference_mode()
    def process_frame(self, frame: Frame) -> DepthEstimate:
        if frame.camera != self._camera:
            self._networks.require_fit(frame.camera)
            self._camera, self._planner = frame.camera, MotionPlanner()
            self._step = self._step_for(frame.camera)
        job = self._job(frame)
        self._lap("preparation")
        result = self._step(job)
        depth, stddev, reliability = result.maps.numpy()
        mask, points, stride = result.mask.numpy(), None, job.points_stride
        if result.points is not None:
            points = result.points.numpy()[: np.count_nonzero(mask[::stride, ::stride])]
        sources = (job.motion.sources if job.motion else ()) + ("single_image",) * bool(job.shown)
        warning = ""
        if self.settings.use_parallax:
            warning = self._planner.warning(float(result.scale_doubt))
        self._lap("all work on the GPU" if self._on_gpu else "fusion and mask")
        return DepthEstimate(frame, depth, stddev, reliability, mask, sources, warning, points)

    def _job(self, frame: Frame) -> Job:
        settings, trained, plan = self.settings, self._networks.trained_camera, None
        shown = Shown.planned(frame, trained) if trained else None
        if settings.use_parallax:
            self._planner.follow(frame)
            self._lap("tracking and adjustment")
            plan = self._planner.plan()
        return Job(
            plan,
            shown,
            Demands(*(floats(getattr(settings, name)) for name in Demands._fields)),
            None if frame.ignored is None else torch.from_numpy(frame.ignored),
            # On the CPU, the cloud waits until someone wants it.
            packed_colours(frame.image) if self._on_gpu else None,
            settings.points_stride,
        )

    def _step_for(self, camera: Pinhole) -> Callable[[Job], Result]:
        if not self._on_gpu:
            return PerPixelStep(self._networks, camera, self.device, self._lap)
        # ONNX Runtime launches its own kernels, which a graph of PyTorch's cannot hold.
        graphs = self.settings.cuda_graphs and not self.settings.onnx
        step = PerPixelStep(self._networks, camera, self.device, no_lap)
        return GpuRunner(step, self.device, graphs)
