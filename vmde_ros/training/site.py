"""From recordings to a calibrated model file."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from vmde_ros.frame import Frame
from vmde_ros.networks.site_network import Architecture, SingleImageNetwork
from vmde_ros.networks.trained import TrainedModel
from vmde_ros.training.batches import BatchSampler
from vmde_ros.training.checkpoint import Checkpoint, stored_run
from vmde_ros.training.encoder_weights import initialise_encoder
from vmde_ros.training.loop import optimise
from vmde_ros.training.objective import objective
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.options import TrainingOptions
from vmde_ros.training.process_group import ProcessGroup
from vmde_ros.training.stddev_fit import calibrate, collect_prototypes
from vmde_ros.training.views import ViewStore

PRETRAINED_RATE, FRESH_RATE = 2e-4, 3e-3


def train(
    recordings: Iterable[Iterable[Frame]],
    output: Path,
    options: TrainingOptions,
    group: ProcessGroup,
) -> TrainedModel | None:
    """An interrupted run leaves `OUTPUT.checkpoint`, and the same call continues from it.

    Each rank reads its share of the recordings and learns from all. The leader gets the model.
    """
    device = group.device
    with scratch_folder(output, group) as folder:
        store = ViewStore(folder)
        store.read(recordings, group)
        pair_count = len(store.training_pairs())
        assert store.camera is not None
        camera = store.camera.with_pixels(options.pixels)

        torch.manual_seed(options.seed)
        typical_depth = float(np.median(store.median_depths))
        network = SingleImageNetwork(Architecture(camera.fy, typical_depth, options.width))
        initialise_encoder(network.encoder, options.encoder)
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        checkpoint = checkpoint_for(output, options, store)
        sampler = BatchSampler(store, camera, device)
        progress = optimise(
            network,
            _optimizer(network, pretrained=options.encoder != "random"),
            lambda: objective(network, sampler.draw(), options),
            options.share_done,
            checkpoint,
            group,
        )
        if not group.leads:
            return None

        prototypes = collect_prototypes(network.eval(), store, camera)
        calibration, held_out_error = calibrate(network, prototypes, store, camera)
    summary = {
        "options": {**asdict(options), "encoder": Path(options.encoder).name},
        "views": len(store.partners),
        "pairs": pair_count,
        "held_out_error": held_out_error,
        **asdict(progress),
    }
    model = TrainedModel(network, camera, prototypes, calibration, summary)
    model.save(output)
    checkpoint.path.unlink()
    return model


def checkpoint_for(output: Path, options: TrainingOptions, store: ViewStore) -> Checkpoint:
    # The budget may change between the parts of a run; nothing else may.
    run = {k: v for k, v in asdict(options).items() if k not in ("minutes", "steps")}
    run["recordings"] = [checksum for _, checksum in sorted(store.checksums.items())]
    return Checkpoint(_checkpoint_path(output), run)


def unfinished_encoder(output: Path) -> str:
    """Of the run that was to write `output`, so that it resumes whatever the default is now."""
    path = _checkpoint_path(output)
    return stored_run(path).get("encoder", "") if path.exists() else ""


def _checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


@contextmanager
def scratch_folder(output: Path, group: ProcessGroup) -> Iterator[Path]:
    """Beside the output, because /tmp is often held in memory, and under a fixed name, so that
    the next run clears what a power failure left."""
    folder = output.with_name(f".{output.name}.views")
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        if group.leads:
            shutil.rmtree(folder)


def _optimizer(network: SingleImageNetwork, pretrained: bool) -> Muon:
    encoder = network.encoder
    if pretrained:
        # Edges and textures are the same everywhere, and these stages are the slowest.
        encoder.conv1.requires_grad_(False)
        encoder.layers[0].requires_grad_(False)
    decoder = [p for name, p in network.named_parameters() if not name.startswith("encoder.")]
    encoder_rate = PRETRAINED_RATE if pretrained else FRESH_RATE
    return Muon(
        [
            {"params": list(encoder.parameters()), "lr": encoder_rate},
            {"params": decoder, "lr": FRESH_RATE},
        ]
    )
