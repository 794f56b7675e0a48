"""No name, signal or full disk loses an output or leaves half of one."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import zstandard
from conftest import vmde
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from vmde_ros.bags.reader import Bag
from vmde_ros.bags.writer import BUILDER, BagWriter, new_bag, serialize
from vmde_ros.cli import train
from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically, save_array, write_text
from vmde_ros.networks.file import read_file, write_file
from vmde_ros.training.checkpoint import Checkpoint
from vmde_ros.training.loop import optimise
from vmde_ros.training.process_group import ProcessGroup

TINY = ["-p", "working_pixels:=3072", "-p", "max_rate:=1.0"]
ODOMETRY = BUILDER.make("nav_msgs/msg/Odometry", child_frame_id="base")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("name", ["run #1", "why?", "a%20b", "été [1]"])
def test_a_bag_may_have_any_name(tmp_path, name):
    path = tmp_path / name / name
    with new_bag(path) as writer:
        writer.write("/odom", 5, ODOMETRY)
    assert names(tmp_path) == names(tmp_path / name) == [name]
    assert names(path) == sorted([f"{name}.db3", "metadata.yaml"])
    for given in (path, path / f"{name}.db3"):
        with Bag(given) as bag:
            assert bag.first("/odom").child_frame_id == "base"


def test_replay_writes_the_chosen_topics_compressed(short_bag, tmp_path, capsys):
    chosen = ["--topics", "/vmde/depth/mask,points", *TINY]
    assert vmde("replay", short_bag, "-o", tmp_path / "plain", *chosen) == 0
    assert vmde("replay", short_bag, "-o", tmp_path / "packed", "--compress", *chosen) == 0
    with Bag(tmp_path / "plain") as plain, Bag(tmp_path / "packed") as packed:
        outputs = {f"/vmde/{topic}" for topic in ("depth/mask", "depth/camera_info", "points")}
        assert set(packed.types) == {"/odom", "/tf", *outputs}
        for one, other in zip(plain.records(outputs), packed.records(outputs), strict=True):
            assert serialize(one.message) == serialize(other.message)
    # rosbag2 goes by the metadata, and needs each frame to state its size.
    assert "compression_mode: message" in (tmp_path / "packed/metadata.yaml").read_text()
    stored = (tmp_path / "packed/packed.db3").read_bytes()
    assert zstandard.frame_content_size(stored[stored.index(zstandard.FRAME_HEADER) :]) > 0
    assert vmde("replay", short_bag, "-o", tmp_path / "other", "--topics", "depth/im") == 1
    assert "There are: depth/image" in capsys.readouterr().err


def test_sigterm_leaves_no_draft(short_bag, tmp_path, monkeypatch):
    monkeypatch.setattr(BagWriter, "write", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert vmde("replay", short_bag, "-o", tmp_path / "out", *TINY) == 143
    assert names(tmp_path) == []
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_sigterm_saves_the_training(tmp_path, monkeypatch):
    network, checkpoint = torch.nn.Linear(2, 1), Checkpoint(tmp_path / "checkpoint", {"seed": 0})
    optimizer = SimpleNamespace(state={}, descend=lambda *_: True)

    def share_done(progress):
        if progress.steps == 3:
            signal.raise_signal(signal.SIGTERM)
        return 0.0

    def run(_):
        group = ProcessGroup(torch.device("cpu"))
        optimise(network, optimizer, lambda: torch.ones(()), share_done, checkpoint, group)

    def state_dict(whole=network.state_dict):
        signal.raise_signal(signal.SIGTERM)  # again, while saving
        return whole()

    monkeypatch.setattr(train, "run", run)
    monkeypatch.setattr(network, "state_dict", state_dict)
    assert vmde("train", "bag", "-o", tmp_path / "model") == 143
    assert checkpoint.restore(torch.nn.Linear(2, 1), optimizer).steps == 3


def test_a_dead_writers_draft_is_cleared_and_a_live_ones_is_not(tmp_path):
    with atomically(tmp_path / "slow") as draft:
        draft.write_text("slow")
        # A copy has no lock on it, like the draft of a process that was killed.
        shutil.copytree(draft.parent.parent, f"{draft.parent.parent}-killed")
        write_text(tmp_path / "quick", "quick")
    assert names(tmp_path) == ["quick", "slow"]
    assert (tmp_path / "slow").read_text() == "slow"


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    write_text(tmp_path / "link", "text")
    assert (tmp_path / "file").read_text() == "text"
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        write_text(tmp_path / "pipe", "text")
        assert pipe.read() == "text"


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("size", [0, 50_000])
def test_a_full_disk_is_named_and_keeps_the_old_file(tmp_path, size):
    old = tmp_path / "old"
    old.write_text("old")
    with room_for(size):
        with pytest.raises(VmdeError, match="old was not written"):
            write_text(old, "x" * 100_000)
        with pytest.raises(VmdeError, match="old was not written"):
            write_file(old, "model", {"weight": torch.ones(100_000)}, {})
        with (
            pytest.raises(VmdeError, match="bag was not written"),
            new_bag(tmp_path / "bag") as bag,
        ):
            for time in range(200):
                bag.write("/odom", time, ODOMETRY)
    assert names(tmp_path) == ["old"] and old.read_text() == "old"
    with room_for(size), pytest.raises(VmdeError, match="view was not written"):
        save_array(tmp_path / "view", torch.ones(100_000).numpy())


def test_a_model_that_was_changed_is_refused(tmp_path):
    path = tmp_path / "model"
    write_file(path, "model", {"weight": torch.ones(5000), "count": torch.tensor(3)}, {"fx": 51.5})
    with read_file(path, "model") as (tensors, metadata):
        assert tensors["weight"].sum() == 5000 and metadata["fx"] == 51.5
    whole = path.read_bytes()
    for changed in (whole[:-4096] + bytes(4096), whole.replace(b"51.5", b"61.5")):
        path.write_bytes(changed)
        with pytest.raises(VmdeError, match="checksum"), read_file(path, "model"):
            pass


def test_weights_that_are_not_finite_are_neither_read_nor_written(tmp_path):
    without_checksum = Path(__file__).with_name("data") / "model-v1.safetensors"
    tensors, path = load_file(without_checksum), tmp_path / "model"
    tensors["prototypes"] = tensors["prototypes"] * float("nan")
    with pytest.raises(VmdeError, match="prototypes is not finite"):
        write_file(path, "model", tensors, {})
    with safe_open(without_checksum, "pt") as file:
        save_file(tensors, path, file.metadata())
    with pytest.raises(VmdeError, match="prototypes is not finite"), read_file(path, "model"):
        pass
