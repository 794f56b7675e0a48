import os
import socket
import subprocess
import sys

import pytest
import torch
from conftest import TINY_NETWORK, vmde
from safetensors.torch import load_file

from vmde_ros.networks.trained import TrainedModel

CPU = torch.device("cpu")

# `vmde`, with each rank leaving its losses and final weights in a folder. It fails if one of Gloo's
# threads is left, since that aborts the exit now and then.
WATCHED = """
import pathlib, sys, torch
from safetensors.torch import save_file
from vmde_ros.cli.main import main
from vmde_ros.training import site

optimise = site.optimise

def watched(network, optimizer, loss, share_done, checkpoint, group):
    losses = []
    noted = lambda: losses.append(loss()) or losses[-1]
    progress = optimise(network, optimizer, noted, share_done, checkpoint, group)
    weights = torch.cat([each.flatten() for each in network.parameters()])
    save_file({"losses": torch.stack(losses), "weights": weights}, f"{sys.argv[1]}/{group.rank}")
    return progress

site.optimise = watched
status = main(sys.argv[2:])
threads = [each.read_text() for each in pathlib.Path("/proc/self/task").glob("*/comm")]
sys.exit(status or any("gloo" in name for name in threads))
"""


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    command = [*launcher, "--master-addr", "127.0.0.1", "--master-port", port, *arguments]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    one_cpu_each = ["-p", "threads:=1", "-p", "device:=cpu"]
    return subprocess.run([*map(str, command), *one_cpu_each], env=environment, timeout=300)


@pytest.mark.skipif(not torch.distributed.is_available(), reason="no torch.distributed")
class TestTwoRanks:
    def test_they_share_the_bags_and_learn_one_model(self, training_bag, model, tmp_path):
        script, output = tmp_path / "watched.py", tmp_path / "out/model"
        script.write_text(WATCHED)
        training = ["train", training_bag, training_bag, "-o", output, "--minutes", 0.05]
        assert torchrun(script, tmp_path, *training, *TINY_NETWORK).returncode == 0

        first, second = (load_file(tmp_path / str(rank)) for rank in range(2))
        assert len(first["losses"]) == len(second["losses"])
        assert (first["losses"] != second["losses"]).all()
        assert torch.equal(first["weights"], second["weights"])
        both, one = (TrainedModel.load(path, CPU).training for path in (output, model))
        assert both["pairs"] == pytest.approx(2 * one["pairs"], rel=0.1)
        assert list(output.parent.iterdir()) == [output]

    def test_one_bag_is_enough(self, training_bag, tmp_path):
        training = ["train", training_bag, "-o", tmp_path / "model", "--steps", 3]
        assert torchrun("-m", "vmde_ros", *training, *TINY_NETWORK).returncode == 0
        assert TrainedModel.load(tmp_path / "model", CPU).training["steps"] == 3


def test_one_machine_needs_no_torch_distributed(training_bag, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch.distributed, "is_available", lambda: False)
    for name in ("init_process_group", "all_reduce", "get_rank", "ReduceOp"):
        monkeypatch.delattr(torch.distributed, name, raising=False)
    command = ["train", training_bag, "-o", tmp_path / "model", "--steps", 2, *TINY_NETWORK]
    assert vmde(*command) == 0

    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert vmde(*command, "--force") == 1
    assert "without torchrun" in capsys.readouterr().err
