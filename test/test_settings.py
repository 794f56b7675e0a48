import runpy
from pathlib import Path

import pytest
import yaml

from vmde_ros.backends.device import choose_device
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
