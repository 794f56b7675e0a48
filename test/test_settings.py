import runpy
from argparse import ArgumentParser
from pathlib import Path

import pytest
import yaml

from vmde_ros.backends.device import choose_device
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.settings import RULES, Settings, is_misspelt, parse_overrides

ROOT = Path(__file__).parents[1]


def test_overrides_are_read_as_people_type_them():
    typed = [
        "max_range:=10",
        "tolerance:=5e-2",
        "use_parallax:=False",
        "camera_mount:=[0,0,1,0,0,0,1]",
        "model:=2024",
        "threads:=010",
        "device := CPU",
        "time_offset:=Auto",
        "odom_frame:=''",
    ]
    assert Settings().updated(parse_overrides(typed)) == Settings(
        max_range=10.0,
        tolerance=0.05,
        use_parallax=False,
        camera_mount=(0, 0, 1, 0, 0, 0, 1),
        model="2024",
        threads=10,
        device="cpu",
    )


@pytest.mark.parametrize(
    ("assignment", "complaint"),
    [
        ("tolerence:=0.2", "Did you mean tolerance"),
        ("confidence:=90", "from 0.01 to 0.993"),
        ("tolerance:=0,2", "must be a number"),
        ("tolerance:=nan", "must be from"),
        ("max_range:=2026-13-45", "must be a number"),
        ("max_range:=1:30", "must be a number"),
        ("threads:=1.5", "whole number"),
        ("threads:=inf", "whole number"),
        ("use_parallax:=", "true or false"),
        ("camera_mount:=[[0]]x", "list of numbers"),
        ("min_range:=100", "less than max_range"),
        ("camera_mount:=[0,0,1,0,0,0]", "unit quaternion"),
        ("tolerance=0.2", "name:=value"),
    ],
)
def test_bad_settings_are_named(assignment, complaint):
    with pytest.raises(VmdeError, match=complaint):
        Settings().updated(parse_overrides([assignment]))


def test_slips_of_the_hand_are_told_from_other_nodes_parameters():
    slips = ["tolerence", "confidnece", "max_rnge", "threadss", "MaxRange", "camera-mount"]
    others = ["odom_frame_id", "base_frame", "mode", "max_angle", "model_path", "use_sim_time"]
    assert [name for name in slips + others if is_misspelt(name)] == slips
    assert all(map(is_misspelt, RULES))


def settings_from(folder, text, *options):
    (folder / "robot.yaml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    parser = ArgumentParser()
    common.add_setting_arguments(parser)
    options = ["--params-file", str(folder / "robot.yaml"), *options]
    return common.apply_settings(parser.parse_args(options))


def test_the_commands_read_the_nodes_parameters_file(tmp_path, capsys):
    text = """
front:
  vmde:
    ros__parameters: {max_range: 10, tolerance: 0.3}
/**:
  ros__parameters: {max_range: 5.0, min_range: 1, camera_mount: [], odom_frame_id: odom}
amcl:
  ros__parameters: {min_range: 2.0}
"""
    settings = settings_from(tmp_path, text, "-p", "tolerance:=0.2")
    assert settings == Settings(max_range=10.0, min_range=1.0, tolerance=0.2)
    assert "Ignoring 'odom_frame_id'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("tolerance: 0.2", "no `ros__parameters`"),
        ("vmde:\n\tros__parameters:", "line 2"),
        ("vmde: {ros__parameters: {tolerence: 0.2}}", "Did you mean tolerance"),
        ("/a/vmde: {ros__parameters: {}}\n/b/vmde: {ros__parameters: {}}", "a/vmde, b/vmde"),
    ],
)
def test_a_parameters_file_that_cannot_be_used(tmp_path, text, complaint):
    with pytest.raises(VmdeError, match=complaint):
        settings_from(tmp_path, text)


def test_a_missing_device_is_an_error():
    with pytest.raises(VmdeError, match="no such GPU"):
        choose_device("cuda:99")


def test_auto_says_when_it_cannot_use_the_gpu_that_is_there(monkeypatch, caplog):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("vmde_ros.backends.device._NVIDIA_DEVICES", [ROOT])
    assert choose_device("auto").type == "cpu"
    assert "NVIDIA GPU that PyTorch" in caplog.text


def test_the_parameter_file_holds_the_defaults():
    values = yaml.safe_load((ROOT / "config/vmde.yaml").read_text())["/**"]["ros__parameters"]
    assert Settings().updated(values) == Settings()


def test_generated_files_are_current():
    for path, content in runpy.run_path(ROOT / "tools/write_reference.py")["FILES"].items():
        assert path.read_text() == content(), "run tools/write_reference.py"
