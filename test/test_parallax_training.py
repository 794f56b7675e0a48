"""The multi-view network's trainer, on one tiny episode."""

from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import torch

from vmde_ros.networks.file import read_file
from vmde_ros.simulation.tour import CAMERA, room_tour
from vmde_ros.training import parallax, parallax_data


def test_a_run_resumes_and_another_recipe_or_other_code_starts_afresh(tmp_path, monkeypatch):
    simulated = []

    def small_episode(seed, _):
        simulated.append(seed)
        return room_tour(5, camera=CAMERA.resized(128, 96))

    def train(batch):
        output = tmp_path / "network.safetensors"
        options = {"output": output, "work": tmp_path, "batch": batch, "encoder": "none"}
        options |= {"rounds": 2, "episodes": 1, "minutes": 1e-6}
        parallax.main([*(f"--{name}={value}" for name, value in options.items()), "--threads=1"])
        with read_file(output, "parallax network") as (tensors, metadata):
            assert metadata["training"]["batch"] == batch
            return tensors["mix.weight"]

    monkeypatch.setattr(parallax_data, "random_episode", small_episode)
    monkeypatch.setattr(parallax_data, "EPISODES_PER_SHARD", 1)
    in_threads = SimpleNamespace(Pool=ThreadPool)
    monkeypatch.setattr(parallax.multiprocessing, "get_context", lambda _: in_threads)
    first, again, other = train(batch=1), train(batch=1), train(batch=2)
    assert torch.equal(again, first) and not torch.equal(other, first)
    assert simulated == [1_000_000, 1_000_001] * 2
    monkeypatch.setattr(parallax, "code_digest", lambda: "changed")
    train(batch=1)
    assert len(simulated) == 6
