"""GPUs that PyTorch calls available, and that then fail."""

from contextlib import nullcontext
from unittest.mock import Mock

import pytest
import torch

from vmde_ros.backends import warm_up
from vmde_ros.backends.device import choose_device
from vmde_ros.backends.gpu_runner import GpuRunner
from vmde_ros.errors import VmdeError
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.training.bound import rigid_inverse

NO_KERNEL = RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")


def test_a_gpu_without_kernels_is_not_taken(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=NO_KERNEL))
    assert choose_device("auto").type == "cpu"
    assert "(CUDA error: no kernel image is available); running on the CPU" in caplog.text
    with pytest.raises(VmdeError, match="no kernel image"):
        choose_device("cuda")


def test_a_failed_capture_loses_no_frame(monkeypatch, caplog):
    for name in ("Stream", "current_stream", "graph_pool_handle", "CUDAGraph"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)
    monkeypatch.setattr(torch.cuda, "graph", Mock(side_effect=RuntimeError("not permitted")))
    total = torch.zeros(1)
    runner = GpuRunner(total.add_, torch.device("cpu"), graphs=True)
    assert [runner(torch.tensor([step])).item() for step in (1.0, 2.0, 3.0)] == [1, 3, 6]
    assert caplog.text.count("could not be captured (not permitted)") == 1


@pytest.mark.parametrize(
    ("device", "works", "taken"),
    [
        ("auto", lambda _: True, Settings()),
        ("auto", lambda settings: not settings.cuda_graphs, Settings(cuda_graphs=False)),
        ("auto", lambda _: False, Settings(cuda_graphs=False, device="cpu")),
        ("cuda", lambda _: False, None),
    ],
)
def test_the_trial_falls_back_step_by_step(device, works, taken, monkeypatch, caplog):
    def pipeline(settings, live=False):
        failure = None if works(settings) else NO_KERNEL
        return Mock(settings=settings, process_frame=Mock(side_effect=failure))

    monkeypatch.setattr(warm_up, "Pipeline", pipeline)
    monkeypatch.setattr(warm_up, "choose_device", lambda n: torch.device(n.replace("auto", "cuda")))
    if taken is None:
        with pytest.raises(VmdeError, match=r"no kernel image.*auto or cpu"):
            warm_up.warmed_up_pipeline(Settings(device=device))
        return
    chosen = warm_up.warmed_up_pipeline(Settings(device=device))
    assert chosen.settings == taken and not chosen.process_frame.called
    assert ("Running on the CPU" in caplog.text) == (taken.device == "cpu")
    assert ("without CUDA graphs" in caplog.text) != taken.cuda_graphs


def test_the_trial_reaches_the_parallax_network():
    pipeline, estimates = Pipeline(device="cpu", working_pixels=192 * 144), []
    process = pipeline.process_frame
    pipeline.process_frame = lambda frame: estimates.append(process(frame))
    warm_up._drive_along_a_wall(pipeline)
    assert sum("parallax" in each.sources for each in estimates) >= 3
    assert torch.tensor(estimates[-1].depth).nanmedian() == pytest.approx(2.0, rel=0.1)


def test_training_inverts_poses_without_a_solver(shots):
    poses = torch.stack([torch.from_numpy(shot.world_from_camera) for shot in shots])
    torch.testing.assert_close(rigid_inverse(poses), torch.linalg.inv(poses))
