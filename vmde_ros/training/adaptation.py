"""Adapts the bundled single-image network to a site, from recordings without true depth."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vmde_ros.backends.loading import NO_ENCODER, in_int8
from vmde_ros.frame import Frame
from vmde_ros.geometry.floor import Floor
from vmde_ros.kernels.int8 import quantise
from vmde_ros.networks.single_image import SingleImageNetwork, Site, load_single_image
from vmde_ros.networks.site_network import to_tensor
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.tracking.window import Window
from vmde_ros.training.adaptation_loss import adaptation_loss
from vmde_ros.training.batches import BatchSampler
from vmde_ros.training.loop import optimise
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.options import TrainingOptions
from vmde_ros.training.process_group import ProcessGroup
from vmde_ros.training.site import checkpoint_for, scratch_folder
from vmde_ros.training.stddev_fit import MAX_REFERENCE_ERROR, MIN_SCALE_STDDEV, NEW_VIEW_FACTOR
from vmde_ros.training.views import ViewStore

_RATE = 3e-4
_MOST_PLACES, _MOST_JUDGES = 100, 30  # views; each costs a pass through the encoder


def adapt(
    recordings: Iterable[Iterable[Frame]],
    output: Path,
    options: TrainingOptions,
    settings: Settings,
    group: ProcessGroup,
) -> dict[str, Any] | None:
    """An interrupted run leaves `OUTPUT.checkpoint`, and the same call continues from it.

    The leader gets the summary that is stored with the model.
    """
    network = load_single_image(settings.encoder).to(group.device)
    if in_int8(settings, group.device):
        quantise(network.encoder, ["blocks"])
    bundled = SingleImageNetwork(network.encoder, copy.deepcopy(network.head), network.taps)
    with scratch_folder(output, group) as folder:
        store = ViewStore(folder, partial(_with_floor, settings))
        store.read(recordings, group)
        pair_count = len(store.training_pairs())
        assert store.camera is not None
        sampler = BatchSampler(store, store.camera, group.device)
        checkpoint = checkpoint_for(output, options, store)
        progress = optimise(
            network.head.requires_grad_(),
            Muon([{"params": list(network.head.parameters()), "lr": _RATE}]),
            lambda: adaptation_loss(network, bundled.head, sampler.draw(), options),
            options.share_done,
            checkpoint,
            group,
        )
        if not group.leads:
            return None
        before, after = _held_out_errors(bundled, store), _held_out_errors(network, store)
        network.site = _describe_site(network, store, after)
    summary = {
        "options": asdict(options),
        "views": len(store.partners),
        "pairs": pair_count,
        "held_out_error": float(np.abs(np.expm1(np.concatenate(after))).mean()),
        "bundled_error": float(np.abs(np.expm1(np.concatenate(before))).mean()),
        **asdict(progress),
    }
    network.save(output, summary)
    checkpoint.path.unlink()
    return summary


def _with_floor(
    settings: Settings, frames: Iterable[Frame]
) -> Iterator[tuple[Window, Floor | None]]:
    pipeline = Pipeline(settings=replace(settings, model="", encoder=NO_ENCODER, use_parallax=True))
    for frame in frames:
        estimate = pipeline.process_frame(frame)
        if (corrected := estimate.corrected) is None:
            continue
        assert corrected.window and estimate.calibration
        floor, by_the_wheels = corrected.floor, estimate.calibration.ground.height
        if floor and by_the_wheels:
            # Against the poses, only the height in the wheels' own metres is right.
            floor = replace(floor, height=by_the_wheels[0])
        yield corrected.window, floor


def _held_out_errors(network: SingleImageNetwork, store: ViewStore) -> list[np.ndarray]:
    """Of log depth, at the well-triangulated corners of each view that was not trained on."""
    assert store.camera is not None
    errors = []
    for number in _spread(store.held_out, _MOST_JUDGES):
        view = store.view(number)
        up, (tilt_stddev, height) = view.floor[:3], view.floor[3:]
        prediction = network.predict(store.image(number), store.camera, up, tilt_stddev, height)
        limit = max(MAX_REFERENCE_ERROR, np.median(view.landmarks[:, 3]))
        landmarks = view.landmarks[view.landmarks[:, 3] <= limit]
        column, row = np.clip(landmarks[:, :2], 0, np.array(store.camera.size) - 1).astype(int).T
        log_depth = prediction.log_depth[0, 0].cpu().numpy()[row // 2, column // 2]
        errors.append(log_depth - np.log(landmarks[:, 2]))
    return errors


@torch.no_grad()
def _describe_site(network: SingleImageNetwork, store: ViewStore, errors: list[np.ndarray]) -> Site:
    def places(numbers: list[int]) -> Tensor:
        device = network.encoder.positions.device
        images = (to_tensor(store.image(number)[None], device) for number in numbers)
        return torch.cat([Site.place(network.encode(image)) for image in images])

    # The corners share the odometry's error with the network, and so cannot show it.
    inherited = 0.5 * float(np.median(store.scale_stddevs))
    measured = NEW_VIEW_FACTOR * float(np.sqrt(np.mean([np.median(each) ** 2 for each in errors])))
    known = places(_spread(sorted(set(store.partners) - set(store.held_out)), _MOST_PLACES))
    novelty = 1 - (places(_spread(store.held_out, _MOST_JUDGES)) @ known.T).amax(dim=1)
    return Site(known, float(novelty.max()), max(measured, inherited, MIN_SCALE_STDDEV))


def _spread(numbers: list[int], most: int) -> list[int]:
    return numbers[:: 1 + len(numbers) // most]
