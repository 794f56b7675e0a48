"""Decides on the CPU what a frame needs, and has the device do the dense work."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from vmde_ros.arrays import floats
from vmde_ros.backends.gpu_runner import GpuRunner
from vmde_ros.backends.loading import Networks
from vmde_ros.calibration.ground import Ground
from vmde_ros.calibration.scale import Scale
from vmde_ros.depth.evidence import PatternCache, halved
from vmde_ros.depth.measurement import Measurement, measure, measurement_inputs
from vmde_ros.depth.memory import Anchor, Memory
from vmde_ros.depth.publishing import Demands, DepthMaps, PublishingInputs, publishable
from vmde_ros.depth.scale_alarm import fading_after
from vmde_ros.depth.site_model import SiteCrop
from vmde_ros.depth.step import StepInputs, Update, step
from vmde_ros.depth.view_selection import select_views
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.points import packed_colours
from vmde_ros.settings import Settings
from vmde_ros.tracking.window import Window

_NEW_PARALLAX = 0.002  # radians; with less since the last measurement there is nothing to learn
_MOSTLY_TURNING = 0.12  # of the sweep's offset_stddev
_SOURCES = {Update.NOTHING: (), Update.START: ("parallax",), Update.RECALL: ("memory",)}


class Job(NamedTuple):
    step: StepInputs
    publishing: PublishingInputs


class DepthEstimator:
    """For one camera. Each frame takes one call of `measure`, and then one of `fuse`."""

    def __init__(
        self, networks: Networks, camera: Pinhole, device: torch.device, settings: Settings
    ) -> None:
        networks.require_fit(camera)
        self._networks, self._camera, self._use_parallax = networks, camera, settings.use_parallax
        self._patterns = PatternCache()
        self._memory = Memory.empty(camera.width // 2, camera.height // 2, device)
        self.anchor: Anchor | None = None  # None while the memory is empty
        self._on_gpu = is_gpu(device)
        self._measure: Callable[[Any], Any] = partial(measure, networks.parallax)
        self._fuse: Callable[[Job], DepthMaps] = self._run
        if self._on_gpu:
            # ONNX Runtime launches its own kernels, which a graph of PyTorch's cannot hold.
            graphs = settings.cuda_graphs and not settings.onnx
            self._measure = GpuRunner(self._measure, device, graphs)
            self._fuse = GpuRunner(self._fuse, device, graphs)

    def measure(self, window: Window) -> Measurement | None:
        """Depth by parallax alone. None if the frame has no new parallax."""
        self.anchor = self.anchor.stepped(window) if self.anchor and not window.restarted else None
        sweep = select_views(window) if self._use_parallax else None
        if not sweep or (self.anchor and self.anchor.agreed_travel * sweep.unit <= _NEW_PARALLAX):
            return None
        belief = self._measure(measurement_inputs(window, sweep, self._patterns))
        return Measurement(belief, window.scale_stddev(sweep.views[-1], -1), sweep)

    def fuse(
        self, window: Window, measurement: Measurement | None, ground: Ground, settings: Settings
    ) -> DepthEstimate:
        scale = ground.scale
        inputs = self._step_inputs(window, measurement, scale)
        if measurement and inputs.update in (Update.START, Update.RENEW):
            self.anchor = Anchor(window.frames[-1].stamp, measurement.sweep.unit)
        ignored = window.frames[-1].ignored
        publishing = PublishingInputs(
            Demands(*(floats(getattr(settings, name)) for name in Demands._fields)),
            floats(scale.gain),
            floats(scale.gain_stddev),
            None if ignored is None else torch.from_numpy(ignored),
            # On the CPU, the cloud waits until someone wants it.
            packed_colours(window.image(-1)) if self._on_gpu else None,
            settings.points_stride,
        )
        sources = _SOURCES.get(inputs.update, ("parallax", "memory"))
        sources += ("single_image",) * bool(inputs.site_crop)
        result = self._fuse(Job(inputs, publishing))
        depth, stddev, reliability = result.maps.numpy()
        mask, points, stride = result.mask.numpy(), None, settings.points_stride
        if result.points is not None:
            points = result.points.numpy()[: np.count_nonzero(mask[::stride, ::stride])]
        return DepthEstimate(
            window.frames[-1],
            depth,
            stddev,
            reliability,
            mask,
            sources,
            ground.warning,
            points=points,
            scale_stddev=float(result.scale_stddev),
            scale_dispute=scale.dispute,
            changed=result.changed.numpy().repeat(2, axis=0).repeat(2, axis=1),
            floor=ground.floor,
            no_floor=ground.no_floor,
            window=window,
        )

    def _step_inputs(
        self, window: Window, measurement: Measurement | None, scale: Scale
    ) -> StepInputs:
        anchor, trained, image = self.anchor, self._networks.trained_camera, window.image(-1)
        update, measured, travel = Update.RECALL if anchor else Update.NOTHING, None, 0.0
        if measurement:
            belief, sweep = measurement.belief, measurement.sweep
            update = Update.START
            measured = belief._replace(log_depth=belief.log_depth + scale.correction)
            if anchor:
                update = Update.FILL_IN if sweep.offset_stddev > _MOSTLY_TURNING else Update.RENEW
                travel = anchor.travel * sweep.unit
        return StepInputs(
            update,
            torch.from_numpy(halved(image)),
            anchor.carry(window) if anchor else None,
            measured,
            floats(scale.stddev),
            fading_after(travel),
            SiteCrop.of(image, self._camera, trained) if trained else None,
        )

    def _run(self, job: Job) -> DepthMaps:
        depth, memory = step(self._networks.single_image, job.step, self._memory)
        result = publishable(depth, job.publishing, self._camera)
        # In place, because a CUDA graph holds on to the addresses.
        for kept, new in zip(self._memory, memory, strict=True):
            kept.copy_(new)
        return result


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"
