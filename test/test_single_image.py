"""The bundled single-image network, its encoder and its trainers."""

import numpy as np
import pytest
import torch
from conftest import SMALL, vmde

from vmde_ros.cli import fetch
from vmde_ros.errors import VmdeError
from vmde_ros.networks import dinov2
from vmde_ros.networks.file import read_file
from vmde_ros.networks.single_image import BUNDLED, KIND, Site, is_head, load_single_image
from vmde_ros.simulation.robots import floor_robot
from vmde_ros.simulation.stills import stills
from vmde_ros.training import adaptation, train_head


@pytest.fixture(scope="module")
def network(encoder):
    return load_single_image(str(encoder))


def test_it_sees_metres_and_floor_in_worlds_that_it_never_saw(network):
    errors, stddevs, agreed = [], [], []
    for still in (each for seed in range(24) for each in stills(seed, 1)):
        prediction = network.predict(still.image, still.camera, still.up, 0.005, still.height)
        depth, floor = still.depth[::2, ::2], still.floor[::2, ::2]
        near = depth < 50
        errors.append((prediction.log_depth[0, 0].numpy() - np.log(depth))[near])
        stddevs.append(prediction.stddev.hypot(prediction.shared_stddev)[0, 0].numpy()[near])
        agreed.append(((prediction.floor[0, 0].numpy() > 0.5) == floor).mean())
    error, stddev = np.abs(np.concatenate(errors)), np.concatenate(stddevs)
    assert np.median(error) < 0.08 and np.mean(agreed) > 0.95
    assert 0.85 < (error < 1.96 * stddev).mean() < 0.995
    assert BUNDLED.stat().st_size < 6e6


def test_without_a_floor_it_knows_the_shape_and_admits_not_knowing_the_scale(network):
    shot = next(floor_robot(1).shots())
    frame, up = shot.frame, shot.world_from_camera[2, :3]
    told = network.predict(frame.image, frame.camera, up, 0.005, frame.footprint_height)
    untold = network.predict(frame.image, frame.camera)
    error = untold.log_depth[0, 0].numpy() - np.log(shot.depth[::2, ::2])
    assert np.median(np.abs(error - np.median(error))) < 0.12
    assert untold.shared_stddev > 5 * told.shared_stddev


def test_a_missing_or_damaged_encoder_is_named(tmp_path):
    with pytest.raises(dinov2.EncoderMissing, match="vmde fetch"):
        load_single_image(str(tmp_path))
    (tmp_path / dinov2.FILE_NAME).write_bytes(BUNDLED.read_bytes())
    with pytest.raises(VmdeError, match="does not hold the weights"):
        load_single_image(str(tmp_path))


def test_fetch_asks_for_the_pinned_revision_and_says_what_to_do_offline(
    tmp_path, monkeypatch, capsys
):
    def offline(*_, revision, **__):
        raise OSError(f"no route to {revision}")

    monkeypatch.setattr(fetch, "hf_hub_download", offline)
    assert vmde("fetch", tmp_path) == 1
    complaint = capsys.readouterr().err
    assert dinov2.REVISION in complaint and f"into {tmp_path}" in complaint


def test_a_site_vouches_for_the_scale_only_where_it_has_been():
    here, elsewhere = torch.randn(2, 1, 4, 5, dinov2.WIDTH)
    site, own = Site(Site.place(here), 0.1, 0.04), torch.full((1, 1, 1, 1), 0.3)
    assert [site(each, own).item() for each in (here, elsewhere)] == pytest.approx([0.04, 0.3])
    assert 0.04 < site(here + elsewhere, own).item() < 0.3


def test_the_trainer_resumes(encoder, tmp_path):
    pytest.importorskip("skimage")
    output, steps = tmp_path / "head.safetensors", []
    options = [str(output), "--batch", "1", "--workers", "1", "--keep", "4", "--device", "cpu"]
    options += ["--encoder", str(encoder)]
    seconds = 0.0
    for _ in range(2):
        train_head.main([*options, "--minutes", str((seconds + 1e-3) / 60)])
        with read_file(output, KIND) as (_, metadata):
            seconds = metadata["training"]["seconds"]
            steps.append(metadata["training"]["steps"])
    assert steps == [1, 2]


def test_adapting_resumes_and_gives_a_model_for_the_pipeline(
    network, encoder, training_bag, short_bag, tmp_path, monkeypatch, capsys
):
    output, calls, loss = tmp_path / "site", [], adaptation.adaptation_loss

    def interrupted_once(*arguments):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(adaptation, "adaptation_loss", interrupted_once)
    monkeypatch.setattr(adaptation, "_MOST_PLACES", 3)
    monkeypatch.setattr(adaptation, "_MOST_JUDGES", 2)
    settings = [*SMALL, "-p", f"encoder:={encoder}"]
    command = ["train", training_bag, "-o", output, "--steps", 3, *settings]
    assert [vmde(*command), vmde(*command)] == [130, 0] and len(calls) == 4
    assert "The bundled network is" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [output] and is_head(output)
    adapted = load_single_image(str(encoder), output)
    assert adapted.site and not torch.equal(
        adapted.head.project.weight, network.head.project.weight
    )
    assert vmde("replay", short_bag, "-o", tmp_path / "depth", "--model", output, *settings) == 0
