"""What users stored with earlier releases still opens. Never regenerate the files in data/."""

from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import vmde
from safetensors.torch import load_file

from vmde_ros.arrays import floats
from vmde_ros.cli import train
from vmde_ros.networks.site_network import Architecture, SingleImageNetwork
from vmde_ros.networks.trained import Predictor, TrainedModel
from vmde_ros.training.checkpoint import Checkpoint, Progress
from vmde_ros.training.optimizer import Muon

DATA = Path(__file__).with_name("data")


def test_a_version_1_model_gives_the_same_depth():
    model = TrainedModel.load(DATA / "model-v1.safetensors", torch.device("cpu"))
    width, height = model.camera.size
    picture = (
        torch.linspace(0, 300, 3 * height * width).sin().reshape(1, 3, height, width) / 3 + 0.5
    )
    with torch.no_grad():
        log_depth, stddev, _ = Predictor(model)(picture, floats(model.camera.intrinsics))
    figures = [log_depth.mean(), log_depth.std(), stddev.mean()]
    assert np.array(figures) == pytest.approx([0.6488, 0.2998, 0.3192], abs=1e-3)


def test_a_version_1_checkpoint_restores_whole():
    path = DATA / "checkpoint-v1.safetensors"
    network = SingleImageNetwork(Architecture(focal=50.0, typical_depth=3.0, width=8))
    optimizer = Muon([{"params": list(network.parameters()), "lr": 0.0}])
    progress = Checkpoint(path, {"seed": 0}).restore(network, optimizer)
    assert progress.steps == 3
    restored = [
        *network.state_dict().values(),
        *(t for s in optimizer.state.values() for t in s.values()),
    ]
    assert len(restored) == len(load_file(path))
    assert torch.equal(network.heads.weight, load_file(path)["network/heads.weight"])


def test_a_version_1_run_resumes_with_its_own_kind_of_network(tmp_path, monkeypatch):
    network, chosen = torch.nn.Linear(1, 1), []
    optimizer = Muon([{"params": list(network.parameters()), "lr": 0.0}])
    unfinished = Checkpoint(tmp_path / "model.checkpoint", {"encoder": "imagenet"})
    unfinished.save(network, optimizer, Progress())
    monkeypatch.setattr(train, "train", lambda _, __, options, ___: chosen.append(options.encoder))
    assert vmde("train", "bag", "-o", tmp_path / "model") == 0 and chosen == ["imagenet"]
