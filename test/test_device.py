"""Device placement without a GPU: on the meta device, a tensor left on the CPU raises."""

from contextlib import nullcontext

import pytest
import torch
from torch.overrides import TorchFunctionMode

from vmde_ros.estimation import estimator, motion, parallax
from vmde_ros.model.single_image import Architecture, SingleImageNetwork
from vmde_ros.settings import Settings
from vmde_ros.training import objective
from vmde_ros.training.batches import Batch
from vmde_ros.training.options import TrainingOptions

META = torch.device("meta")


class OneDevice(TorchFunctionMode):
    """Stricter than the meta device itself, which lets some mixed operations pass."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        operands = [item for arg in args for item in (arg if isinstance(arg, list) else [arg])]
        devices = {each.device for each in operands if isinstance(each, torch.Tensor) and each.ndim}
        assert len(devices) < 2 or function.__name__ in ("to", "__getitem__"), function
        return function(*args, **(kwargs or {}))


@pytest.fixture(autouse=True)
def _no_autocast(monkeypatch):
    for module in (parallax, objective):
        monkeypatch.setattr(module, "mixed_precision", lambda _: nullcontext())


def test_estimation_stays_on_the_device_until_it_is_published(model, shots, monkeypatch):
    monkeypatch.setattr(estimator, "choose_device", lambda _: META)
    monkeypatch.setattr(estimator.Estimator, "_published", lambda _, *arguments: arguments[1:3])
    monkeypatch.setattr(motion, "scale_change", lambda *_: 0.0)  # it downloads one number
    subject = estimator.Estimator(Settings(model=str(model)))
    with OneDevice():
        belief, sources = [subject.estimate(shot.frame) for shot in shots[:5]][-1]
    assert sources == ("parallax", "memory", "single_image")
    assert belief.log_depth.is_meta and belief.stddev.shape[2:] == shots[0].depth.shape


def test_the_training_objective_stays_on_the_device(shots):
    camera = shots[0].frame.camera.resized(64, 48)
    network = SingleImageNetwork(Architecture(camera.fy, 3.0, width=8)).to(META)
    shapes = [(4, 3, 48, 64), (2, 4, 3, 48, 64), (2, 4, 4, 4), (4, 16, 4), (1, 1, 48, 64)]
    batch = Batch(camera, *(torch.empty(shape, device=META) for shape in shapes))
    with OneDevice():
        assert objective.objective(network, batch, TrainingOptions()).is_meta
