"""The GPU path without a GPU. `benchmarks/gpu.py` checks the real thing.

On the meta device, a tensor left on the CPU raises, and so does reading a value. A stand-in for
CUDA graphs records PyTorch's operations once, and replays them on the same memory.
"""

from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from vmde_ros import kernels
from vmde_ros.backends import loading
from vmde_ros.backends.packing import packed, unpacked
from vmde_ros.depth import estimator
from vmde_ros.depth.step import Update
from vmde_ros.messages.cloud import reliable_points
from vmde_ros.networks.site_network import Architecture, SingleImageNetwork
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.training import objective
from vmde_ros.training.batches import Batch
from vmde_ros.training.options import TrainingOptions

CPU, META = torch.device("cpu"), torch.device("meta")
MODELS = ["", str(Path(__file__).with_name("data") / "model-v1.safetensors")]


def flat_wall(image, camera, *_):
    """Stands in for the single-image network, which has a runner of its own."""
    ones = torch.ones(1, 1, camera.height // 2, camera.width // 2)
    return SimpleNamespace(log_depth=ones, stddev=ones / 3, shared_stddev=0.1, floor=ones / 2)


def networks_on(device, settings):
    networks = loading.Networks.load(replace(settings, int8=False), device)
    return networks if settings.model else replace(networks, single_image=flat_wall)


class OneDevice(TorchFunctionMode):
    """Stricter than the meta device itself, which lets some mixed operations pass."""

    def __init__(self, uploads=True):
        super().__init__()
        self.uploads = uploads

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves(args) if isinstance(each, torch.Tensor)]
        devices = {each.device for each in tensors if each.ndim}
        assert len(devices) < 2 or function.__name__ in ("to", "__getitem__"), function
        if not self.uploads:
            assert all(each.is_meta for each in tensors), function
            assert function.__name__ not in ("tensor", "new_tensor", "__setitem__"), function
        return function(*args, **(kwargs or {}))


class RecordedGraph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.overwritten = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function._schema.is_mutable:
            target = kwargs.get("out", args[0])
            self.overwritten.append((target, target.clone()))
        result = function(*args, **kwargs)
        self.operations.append((function, args, kwargs, result))
        return result

    @contextmanager
    def capturing(self, *_):
        with self:
            yield
        # A real capture runs nothing.
        for target, before in reversed(self.overwritten):
            target.copy_(before)

    def replay(self):
        RecordedGraph.replays += 1
        for function, args, kwargs, result in self.operations:
            again = tree_leaves(function(*args, **kwargs))
            for place, value in zip(tree_leaves(result), again, strict=True):
                if place.data_ptr() != value.data_ptr():
                    place.copy_(value)


@pytest.fixture
def as_on_a_gpu(monkeypatch, shots):
    for name in ("Stream", "current_stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", RecordedGraph.capturing)
    monkeypatch.setattr(RecordedGraph, "replays", 0)
    monkeypatch.setattr(kernels, "suits", lambda _: False)

    def make(settings):
        subject = Pipeline(settings=settings, networks=networks_on(CPU, settings))
        with monkeypatch.context() as patch:
            patch.setattr(estimator, "is_gpu", lambda _: True)
            subject._stages_for(shots[0].frame)
        return subject

    return make


@pytest.fixture(scope="module")
def eventful_frames(shots):
    """It drives, stands, loses its place, and drives on with part of the robot in view."""
    frames = [shot.frame for shot in shots]
    ignored = np.zeros(shots[0].depth.shape, bool)
    ignored[-20:] = True
    standing = [replace(frames[7], stamp=frames[7].stamp + step) for step in range(1, 4)]
    return [*frames[:8], *standing, *(replace(each, ignored=ignored) for each in frames[4:10])]


@pytest.mark.skipif(torch.__version__ < "2.13", reason="the stand-in uses PyTorch's internals")
@pytest.mark.parametrize("model", MODELS, ids=["bundled", "format 1"])
def test_replayed_graphs_give_what_the_cpu_gives(as_on_a_gpu, eventful_frames, model):
    settings = Settings(model=model, single_image_rate=2.0)  # whose default differs
    reference = Pipeline(settings=settings, networks=networks_on(CPU, settings))
    subject = as_on_a_gpu(settings)
    pairs = []
    for number, frame in enumerate(eventful_frames):
        if number == 6:
            reference.settings = subject.settings = replace(settings, tolerance=0.2, max_range=3.0)
        if number == 14:
            reference.settings = subject.settings = replace(subject.settings, points_stride=3)
        pairs.append(
            (reference.process_frame(frame), subject.process_frame(frame), subject.settings)
        )
    assert RecordedGraph.replays >= 8
    assert ("memory", "single_image") in {each.sources for each, *_ in pairs}
    assert pairs[-1][0].mask.any()
    for expected, replayed, used in pairs:
        assert (replayed.sources, replayed.warning) == (expected.sources, expected.warning)
        for name in ("depth", "stddev", "reliability", "mask"):
            np.testing.assert_array_equal(getattr(replayed, name), getattr(expected, name))
        if replayed.is_carried:
            assert expected.is_carried and replayed.points is None
            continue
        np.testing.assert_allclose(
            replayed.points, reliable_points(expected, used.points_stride), 1e-4, 1e-6
        )


@pytest.mark.parametrize("model", MODELS, ids=["bundled", "format 1"])
@torch.inference_mode()
def test_the_step_neither_uploads_nor_waits(as_on_a_gpu, eventful_frames, model, monkeypatch):
    settings, jobs = Settings(model=model, cuda_graphs=False), []

    def noting(step, *_):
        return lambda job: jobs.append(job) or step(job)

    monkeypatch.setattr(estimator, "GpuRunner", noting)
    subject = as_on_a_gpu(settings)
    for frame in eventful_frames:
        subject.process_frame(frame)
    turning = jobs[-1]._replace(step=jobs[-1].step._replace(update=Update.FILL_IN))

    camera = eventful_frames[0].camera
    on_meta = estimator.DepthEstimator(networks_on(META, settings), camera, META, settings)
    for job in [*jobs, turning]:
        uploaded = unpacked(packed(job, CPU).to(META), job)
        with OneDevice(uploads=False):
            if isinstance(job, estimator.FuseJob):
                result = on_meta._fuse(uploaded)
                assert result.points.is_meta and result.maps.shape[1:] == camera.size[::-1]
            else:
                assert all(
                    each.is_meta
                    for each in tree_leaves(on_meta._measure(uploaded))
                    if each is not None
                )


def test_the_training_objective_stays_on_the_device(shots, monkeypatch):
    monkeypatch.setattr(objective, "mixed_precision", lambda _: nullcontext())
    camera = shots[0].frame.camera.resized(64, 48)
    network = SingleImageNetwork(Architecture(camera.fy, 3.0, width=8)).to(META)
    shapes = [(4, 3, 48, 64), (2, 4, 3, 48, 64), (2, 4, 4, 4), (4, 16, 4), (4, 5), (1, 1, 48, 64)]
    batch = Batch(camera, *(torch.empty(shape, device=META) for shape in shapes))
    with OneDevice():
        assert objective.objective(network, batch, TrainingOptions()).is_meta
