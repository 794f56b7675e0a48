import importlib
import os
import tempfile
from pathlib import Path

# Before PyTorch, as in the node and the commands, so that idle threads sleep here too.
import vmde_ros  # noqa: F401

# isort: split
import pytest
import torch
from hypothesis import settings

from vmde_ros import kernels
from vmde_ros.backends.threads import limit_threads
from vmde_ros.cli.main import main
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.memory import Recalled
from vmde_ros.networks.dinov2 import FILE_NAME, default_folder
from vmde_ros.simulation.recording import record
from vmde_ros.simulation.tour import CAMERA, room_tour

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A test runs with the image encoder only if it asks for `encoder`, whatever this machine holds.
FETCHED_ENCODER, _EMPTY_CACHE = default_folder(), tempfile.TemporaryDirectory()
os.environ["XDG_CACHE_HOME"] = _EMPTY_CACHE.name

SMALL_CAMERA = CAMERA.resized(192, 144)
SMALL = ["-p", f"working_pixels:={192 * 144}"]
TINY_NETWORK = ["--encoder", "random", "--width", "8", "--pixels", "4096", *SMALL]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under pytest-xdist, each shared model is trained by one worker only."""
    for item in items:
        runs_a_node = item.path.name in ("test_node.py", "test_node_start.py", "test_nav2.py")
        if "street_model" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("street"))
        elif runs_a_node or "training_bag" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("room"))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    limit_threads(1)


@pytest.fixture(params=kernels.usable_builds())
def each_build(request, monkeypatch):
    for name, kernel in vars(importlib.import_module(f"vmde_ros.kernels.{request.param}")).items():
        if callable(kernel):
            monkeypatch.setattr(kernels.compiled, name, kernel)


def vmde(*arguments):
    return main([str(argument) for argument in arguments])


def recalled(shot, stddev, scale=1.0):
    """The shot's true depth, as an earlier estimate."""
    log_depth = torch.from_numpy(scale * shot.depth[::2, ::2]).log()[None, None]
    return Recalled(Belief(log_depth, torch.full_like(log_depth, stddev)), log_depth.isnan())


@pytest.fixture(scope="session")
def episode():
    return room_tour(16, lap=1, camera=SMALL_CAMERA)


@pytest.fixture(scope="session")
def shots(episode):
    return list(episode.shots())


@pytest.fixture(scope="session")
def short_bag(episode, tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "short"
    record(episode, path)
    return path


@pytest.fixture(scope="session")
def training_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "training"
    record(room_tour(130, camera=SMALL_CAMERA), path)
    return path


@pytest.fixture(scope="session")
def model(training_bag, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "room.safetensors"
    assert vmde("train", training_bag, "-o", path, "--steps", 400, *TINY_NETWORK) == 0
    return path


@pytest.fixture(scope="session")
def encoder():
    if not (FETCHED_ENCODER / FILE_NAME).is_file():
        pytest.skip("`vmde fetch` has not been run")
    return str(FETCHED_ENCODER)


@pytest.fixture(scope="session")
def recordings():
    if "VMDE_RECORDINGS" not in os.environ:
        pytest.skip("VMDE_RECORDINGS does not name the real recordings")
    return Path(os.environ["VMDE_RECORDINGS"])
