import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import SMALL, TINY_NETWORK, vmde
from safetensors.torch import load_file, save_file

from vmde_ros.bags.reader import Bag
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.lens import resize
from vmde_ros.networks import file
from vmde_ros.networks.resnet import ResNet18
from vmde_ros.networks.trained import TrainedModel
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import TRUTH_TOPIC, record
from vmde_ros.training import loop, site

CPU = torch.device("cpu")


def test_training_learns_metres_and_a_sigma_that_covers_the_error(model, short_bag, tmp_path):
    result = tmp_path / "result.json"
    alone = ["--model", model, "-p", "use_parallax:=false", *SMALL]
    assert vmde("eval", short_bag, *alone, "--json", result) == 0
    measures = json.loads(result.read_text())
    assert measures["abs_rel"] < 0.25
    assert measures["band95"] > 0.85
    assert measures["aurg"] > 0


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_run_resumes_without_reading_true_depth(
    training_bag, tmp_path, monkeypatch, capsys, failure
):
    output, calls, objective, records = tmp_path / "model", [], site.objective, Bag.records

    def failing_once(*arguments):
        calls.append(None)
        if len(calls) == 4:
            raise failure
        return objective(*arguments)

    def no_truth(bag, topics):
        assert TRUTH_TOPIC not in topics
        return records(bag, topics)

    monkeypatch.setattr(site, "objective", failing_once)
    monkeypatch.setattr(Bag, "records", no_truth)
    command = [
        "train",
        training_bag,
        "-o",
        output,
        "--steps",
        6,
        "--image",
        "/image",
        *TINY_NETWORK,
    ]
    if failure is KeyboardInterrupt:
        assert vmde(*command) == 130
    else:
        monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        with pytest.raises(failure):
            vmde(*command)
        assert vmde(*command, "--seed", 1) == 1
        assert "other seed" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint"]

    assert vmde(*command) == 0
    assert len(calls) == 7
    assert TrainedModel.load(output, CPU).training["steps"] == 6
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("turning", [False, True])
def test_too_little_motion_is_an_error(episode, tmp_path, capsys, turning):
    path = episode.world_from_body.copy() if turning else episode.world_from_body[[0] * 16]
    path[:, :3, 3] = 0
    record(replace(episode, world_from_body=path, odom_from_body=path), tmp_path / "bag")
    assert vmde("train", tmp_path / "bag", "-o", tmp_path / "model", *TINY_NETWORK) == 1
    assert "too little motion" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()


def test_a_model_is_not_overwritten_unasked(model, training_bag, capsys):
    before = model.read_bytes()
    assert vmde("train", training_bag, "-o", model) == 1
    assert "--force" in capsys.readouterr().err
    assert model.read_bytes() == before


def test_foreign_damaged_and_newer_files_are_named(model, tmp_path, monkeypatch):
    save_file(load_file(model), tmp_path / "foreign")
    (tmp_path / "cut").write_bytes(model.read_bytes()[:5000])
    for name in ("foreign", "cut"):
        with pytest.raises(VmdeError, match="not a vmde_ros model"):
            TrainedModel.load(tmp_path / name, CPU)
    monkeypatch.setattr(file, "FORMAT_VERSION", 0)
    with pytest.raises(VmdeError, match="newer vmde_ros"):
        TrainedModel.load(model, CPU)


def test_batch_norm_is_folded_exactly():
    weights = {}
    for name, module in ResNet18(8).named_modules():
        if isinstance(module, torch.nn.Conv2d):
            for stage in range(4):
                name = name.replace(f"layers.{stage}", f"layer{stage + 1}")
            conv, norm = (
                (f"{name}.0", f"{name}.1") if "down" in name else (name, name.replace("conv", "bn"))
            )
            weights[f"{conv}.weight"] = torch.randn_like(module.weight)
            for part in ("weight", "bias", "running_mean", "running_var"):
                weights[f"{norm}.{part}"] = 0.5 + torch.rand(module.out_channels)
    encoder, image = ResNet18(8), torch.randn(1, 3, 32, 32)
    encoder.load_imagenet(weights)
    statistics = (
        weights[f"bn1.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
    )
    convolved = torch.nn.functional.conv2d(image, weights["conv1.weight"], None, 2, 3)
    expected = torch.nn.functional.batch_norm(convolved, *statistics).relu()
    torch.testing.assert_close(encoder(image)[0], expected, atol=1e-4, rtol=1e-4)


def zoomed(frame, margin):
    """The same view through a longer lens, and the part of the original that it shows."""
    camera, part = frame.camera, np.s_[3 * margin : -3 * margin, 4 * margin : -4 * margin]
    height, width = frame.image[part].shape[:2]
    cropped = replace(
        camera, width=width, height=height, cx=camera.cx - 4 * margin, cy=camera.cy - 3 * margin
    )
    return replace(
        frame, image=resize(frame.image[part], camera.size), camera=cropped.resized(*camera.size)
    ), part


def test_another_lens_is_adapted_with_honest_sigma_or_is_refused(model, shots):
    pipeline = Pipeline(settings=Settings(model=str(model), use_parallax=False))
    frame = shots[5].frame
    longer, part = zoomed(frame, margin=5)
    own, adapted = pipeline.process_frame(frame), pipeline.process_frame(longer)
    ratio = np.median(adapted.depth / resize(own.depth[part], frame.camera.size))
    # The lens is 1.26 times as long. What adapting leaves of that must lie within the added σ.
    own_stddev, stddev = (np.min(each.stddev / each.depth) for each in (own, adapted))
    assert abs(np.log(ratio)) < np.sqrt(stddev**2 - own_stddev**2) < np.log(1.26)
    with pytest.raises(VmdeError, match="trained for another camera"):
        pipeline.process_frame(zoomed(frame, margin=12)[0])
