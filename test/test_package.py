import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from vmde_ros.kernels import usable_builds

ROOT = Path(__file__).parents[1]


def imported_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_the_offline_commands_need_no_ros():
    assert "rclpy" not in imported_by("vmde_ros.cli.main")


def test_the_node_imports_no_offline_library():
    pytest.importorskip("rclpy")
    assert not {"rosbags", "matplotlib", "huggingface_hub"} & imported_by("vmde_ros.node.node")


def test_colcon_installs_what_ros2_launch_needs(tmp_path):
    pytest.importorskip("colcon_core")
    ignored = shutil.ignore_patterns(".*", "*.egg-info", "demo", "build", "install", "*.so")
    shutil.copytree(ROOT, tmp_path / "src/vmde_ros", ignore=ignored)
    environment = {**os.environ, "AMENT_PREFIX_PATH": sys.prefix}
    subprocess.run(
        [sys.executable, "-m", "colcon", "build"], cwd=tmp_path, env=environment, check=True
    )
    installed = tmp_path / "install/vmde_ros"
    for path in (
        "lib/vmde_ros/vmde_node",
        "share/vmde_ros/launch/vmde.launch.py",
        "share/vmde_ros/config/vmde.yaml",
    ):
        assert (installed / path).is_file()
    for build in usable_builds():
        assert any(installed.glob(f"lib/*/site-packages/vmde_ros/kernels/{build}.*.so"))
    assert not (tmp_path / "install/tf2_msgs").exists()
