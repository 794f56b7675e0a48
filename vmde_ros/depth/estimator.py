"""Decides on the CPU what a frame needs, and has the device do the dense work."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.backends.gpu_runner import GpuRunner
from vmde_ros.backends.loading import Networks
from vmde_ros.backends.threads import has_second_core
from vmde_ros.calibration.ground import Ground
from vmde_ros.calibration.scale import Scale
from vmde_ros.depth.anchor import Anchor, Carry, Motion
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.change import appearance
from vmde_ros.depth.cues import SingleImage, floor_plane
from vmde_ros.depth.evidence import PatternCache, halved
from vmde_ros.depth.measurement import Measurement, MeasurementInputs, measure, measurement_inputs
from vmde_ros.depth.memory import Memory, Recalled, recall_memory, recall_single_image
from vmde_ros.depth.publishing import Demands, DepthMaps, PublishingInputs, publishable
from vmde_ros.depth.scale_alarm import fading_after
from vmde_ros.depth.single_image_source import Rates, SingleImageSource
from vmde_ros.depth.site_model import SiteCrop
from vmde_ros.depth.step import StepInputs, Update, step
from vmde_ros.depth.traffic import updated_traffic
from vmde_ros.depth.view_selection import Sweep, select_views
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import SOON, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.points import packed_colours
from vmde_ros.settings import Settings
from vmde_ros.tracking.window import Window

_NEW_PARALLAX = 0.002  # radians; with less since the last measurement there is nothing to learn
_MUCH_PARALLAX = 0.01  # radians; with more, a picture is measured however soon it comes
_MOSTLY_TURNING = 0.12  # of the sweep's offset_stddev
_WATCHED_MOTION = 0.005  # metres or radians, after which an image without depth serves no more
_SOURCES = {
    Update.START: ("parallax",),
    Update.RECALL: ("memory",),
    Update.FILL_IN: ("parallax", "memory"),
    Update.RENEW: ("parallax", "memory"),
}


class MeasureJob(NamedTuple):
    picture: Tensor  # (1, H / 2, W / 2, 3) uint8
    memory: Carry | None
    single_image: Carry | None
    parallax: MeasurementInputs | None


class Sources(NamedTuple):
    """What each says of the current view."""

    memory: Recalled | None
    single_image: Recalled | None
    parallax: Belief | None


class FuseJob(NamedTuple):
    step: StepInputs
    publishing: PublishingInputs


class DepthEstimator:
    """For one camera. Each frame takes one call of `measure`, and then one of `fuse`.

    If it is `live`, no frame waits for the single-image network.
    """

    def __init__(
        self,
        networks: Networks,
        camera: Pinhole,
        device: torch.device,
        settings: Settings,
        live: bool = False,
    ) -> None:
        networks.require_fit(camera)
        self._networks, self._camera, self._settings = networks, camera, settings
        self._patterns = PatternCache()
        self._memory = Memory.empty(camera.width // 2, camera.height // 2, device)
        self._anchor: Anchor | None = None  # None while the memory is empty
        self._has_depth = False  # or the memory holds only an image
        self._traffic = 0.0
        self._previous: Frame | None = None
        self._on_gpu, self._single = is_gpu(device), None
        if predict := networks.single_image:
            rates = Rates.of(settings.single_image_rate, self._on_gpu)
            self._single = SingleImageSource(
                predict, camera, device, rates, live, has_second_core(settings)
            )
        self._measure: Callable[[MeasureJob], Sources] = self._run_measure
        self._fuse: Callable[[FuseJob], DepthMaps] = self._run_fuse
        if self._on_gpu:
            # ONNX Runtime launches its own kernels, which a graph of PyTorch's cannot hold.
            graphs = settings.cuda_graphs and not settings.onnx
            self._measure = GpuRunner(self._measure, device, graphs)
            self._fuse = GpuRunner(self._fuse, device, graphs)

    def measure(self, window: Window, flow: np.ndarray | None = None) -> Measurement | None:
        """Depth in the odometry's metres, whatever the other sources say of the scale.
        None if the frame has no new parallax."""
        self._advance(window, flow)
        anchor, source = self._anchor, self._single
        sweep = select_views(window) if self._settings.use_parallax else None
        if sweep and anchor and self._has_depth and not _worth_measuring(anchor, sweep, window):
            sweep = None
        single = source.anchor if source and (sweep or not source.is_due) else None
        self._picture = torch.from_numpy(halved(window.image(-1)))[None]
        job = MeasureJob(
            self._picture,
            anchor.carry(window) if anchor else None,
            self._single_carry(window) if single else None,
            measurement_inputs(window, sweep, self._patterns) if sweep else None,
        )
        self._sources = self._measure(job) if any(job[1:]) else Sources(None, None, None)
        if source and source.is_due:
            # Only now, so that a replay has done all it can before it waits.
            source.take()
            assert source.anchor
            job = MeasureJob(self._picture, None, self._single_carry(window), None)
            self._sources = self._sources._replace(single_image=self._measure(job).single_image)
        if not (sweep and self._sources.parallax):
            return None
        known, scale_stddev = self._sources.single_image, window.scale_stddev(sweep.views[-1], -1)
        return Measurement(self._sources.parallax, scale_stddev, sweep, known and known.floor)

    def fuse(
        self, window: Window, measurement: Measurement | None, ground: Ground, settings: Settings
    ) -> DepthEstimate:
        update, scale = self._update(measurement), ground.scale
        if measurement and self._has_depth and self._anchor:
            self._traffic = updated_traffic(self._traffic, window, self._anchor, not self._single)
        single = self._single_image(window, update, ground)
        inputs = self._step_inputs(window, update, measurement, ground, single)
        if update in (Update.WATCH, Update.START, Update.RENEW):
            unit = measurement.sweep.unit if measurement else 0.0
            self._anchor, self._has_depth = Anchor(window.frames[-1].stamp, unit), bool(measurement)
        result = self._fuse(FuseJob(inputs, self._publishing_inputs(window, scale, settings)))

        depth, stddev, reliability = result.maps.numpy()
        mask, points, stride = result.mask.numpy(), None, settings.points_stride
        if result.points is not None:
            points = result.points.numpy()[: np.count_nonzero(mask[::stride, ::stride])]
        # Without depth of its own, the memory is the poorer judge of what has changed.
        judge = single if single and not inputs.remembered else self._sources.memory
        on_floor = single.floor if single else None
        return DepthEstimate(
            window.newest,
            depth,
            stddev,
            reliability,
            mask,
            _SOURCES.get(update, ()) + ("single_image",) * bool(single or inputs.site_crop),
            ground.warning,
            points=points,
            scale_stddev=float(result.scale_stddev),
            scale_dispute=scale.dispute,
            changed=_doubled(judge.changed) if judge else np.zeros_like(mask),
            floor=ground.floor,
            no_floor=ground.no_floor,
            floor_probability=None if on_floor is None else _doubled(on_floor),
            window=window,
        )

    def _advance(self, window: Window, flow: np.ndarray | None) -> None:
        frame = window.frames[-1]
        motion, self._previous = Motion.since(self._previous, window), frame
        if self._single:
            self._single.advance(
                motion and motion._replace(flow=flow), frame.stamp, self._has_depth
            )
        self._anchor = self._anchor.moved(motion) if self._anchor and motion else None
        if self._anchor and not self._has_depth:
            moved = np.abs(self._anchor.by_odometry - np.eye(4)).max() > _WATCHED_MOTION
            self._anchor = None if moved else self._anchor
        self._has_depth &= self._anchor is not None

    def _single_carry(self, window: Window) -> Carry:
        """While it is the judge of what has changed, it must not follow what moves."""
        assert self._single and self._single.anchor
        anchor = self._single.anchor
        return (anchor if self._has_depth else replace(anchor, flow=None)).carry(window)

    def _update(self, measurement: Measurement | None) -> Update:
        if not self._has_depth:
            return Update.START if measurement else Update.NOTHING if self._anchor else Update.WATCH
        if not measurement:
            return Update.RECALL
        return Update.FILL_IN if measurement.sweep.offset_stddev > _MOSTLY_TURNING else Update.RENEW

    def _single_image(self, window: Window, update: Update, ground: Ground) -> Recalled | None:
        known = self._sources.single_image
        if self._single:
            if update in (Update.WATCH, Update.NOTHING):
                known = self._single.renewed_now(window, ground, known)
            self._single.renew(window, ground, known)
        return known

    def _step_inputs(
        self,
        window: Window,
        update: Update,
        measurement: Measurement | None,
        ground: Ground,
        known: Recalled | None,
    ) -> StepInputs:
        anchor, memory = (self._anchor, self._sources.memory) if self._has_depth else (None, None)
        measured, travel, single, scale = None, 0.0, None, ground.scale
        if measurement:
            belief = measurement.belief
            measured = belief._replace(log_depth=belief.log_depth + scale.correction)
            travel = anchor.travel * measurement.sweep.unit if anchor else 0.0
        if known and self._single and known.floor is not None and known.unseen is not None:
            shared, metric = self._single.shared_stddev, self._single.knows_metres
            single = SingleImage(
                known.belief, known.floor, known.unseen, *map(floats, (shared, metric))
            )
        trained = self._networks.site_camera
        return StepInputs(
            update,
            self._picture,
            memory.belief if memory else None,
            floats(anchor.scale_stddev if anchor else 0.0),
            measured,
            floats(scale.stddev),
            fading_after(travel),
            floats(self._traffic),
            floor_plane(ground.floor, window.camera, scale.gain),
            single,
            SiteCrop.of(window.image(-1), self._camera, trained) if trained else None,
        )

    def _publishing_inputs(
        self, window: Window, scale: Scale, settings: Settings
    ) -> PublishingInputs:
        ignored = window.newest.ignored
        return PublishingInputs(
            Demands(*(floats(getattr(settings, name)) for name in Demands._fields)),
            floats(scale.gain),
            floats(scale.gain_stddev),
            None if ignored is None else torch.from_numpy(ignored),
            # On the CPU, the cloud waits until someone wants it.
            packed_colours(window.frames[-1].image) if self._on_gpu else None,
            settings.points_stride,
        )

    def _run_measure(self, job: MeasureJob) -> Sources:
        seen, memory, single = appearance(job.picture), None, None
        if job.memory:
            memory = recall_memory(self._memory.maps, job.memory, seen)
        if job.single_image and self._single:
            single = recall_single_image(self._single.maps, job.single_image, seen)
        network = self._networks.parallax
        parallax = measure(network, job.parallax, memory, single) if job.parallax else None
        return Sources(memory, single, parallax)

    def _run_fuse(self, job: FuseJob) -> DepthMaps:
        networks = self._networks
        depth, memory = step(networks.error_model, networks.site, job.step, self._memory)
        result = publishable(depth, job.publishing, self._camera)
        # In place, because a CUDA graph holds on to the addresses.
        for kept, new in zip(self._memory, memory, strict=True):
            kept.copy_(new)
        return result


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def _worth_measuring(anchor: Anchor, sweep: Sweep, window: Window) -> bool:
    soon = window.frames[-1].stamp - anchor.stamp < SOON
    return anchor.agreed_travel * sweep.unit > (_MUCH_PARALLAX if soon else _NEW_PARALLAX)


def _doubled(maps: Tensor) -> np.ndarray:
    return maps[0, 0].numpy().repeat(2, axis=1).repeat(2, axis=0)
