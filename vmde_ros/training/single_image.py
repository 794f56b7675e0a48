"""Trains the bundled single-image network on the simulator. Run it again to resume."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch.nn import functional

from vmde_ros.backends.device import choose_device, mixed_precision
from vmde_ros.networks.dinov2 import load_encoder
from vmde_ros.networks.single_image import TAPS, SingleImageNetwork, patch_grid
from vmde_ros.networks.single_image_head import Head
from vmde_ros.training.checkpoint import Checkpoint, Progress
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.single_image_data import Batch, PictureStore, Simulators
from vmde_ros.training.single_image_loss import supervised_loss

FIRST_SEED = 1_000_000  # tests and benchmarks use the seeds below it
PATCH_COUNTS = (192, 300, 300, 400)  # so that one head serves each
_RATE, _WEIGHT_DECAY = 2e-3, 0.05
_DROPOUT = 0.15
_SAVE_PERIOD = 30.0  # seconds


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="its checkpoint is kept beside it")
    parser.add_argument("--minutes", type=float, default=7.0, help="of training, over all runs")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--workers", type=int, default=max(1, (os.cpu_count() or 1) - 1))
    parser.add_argument(
        "--keep", type=int, default=25_000, help="pictures of each size, 0.4 MB each"
    )
    parser.add_argument("--encoder", default="", help="its folder, if not that of `vmde fetch`")
    parser.add_argument("--device", default="auto")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    torch.manual_seed(0)
    network = SingleImageNetwork(load_encoder(options.encoder, max(TAPS)), Head(len(TAPS)))
    checkpoint = Checkpoint(options.output.with_suffix(".checkpoint"), {"taps": list(TAPS)})
    with Simulators(options.workers) as simulators:
        device = choose_device(options.device)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it would plan anew for every shape
        head = network.to(device).head
        optimizer = Muon([{"params": list(head.parameters()), "lr": _RATE}], _WEIGHT_DECAY)
        progress = checkpoint.restore(head, optimizer) if checkpoint.path.exists() else Progress()
        # No step takes more than a batch of worlds, so a resumed run sees only new ones.
        simulators.start(FIRST_SEED + progress.steps * options.batch)
        store, fresh = PictureStore(options.keep, device), simulators.take(options.batch, wait=True)
        start, saved = time.monotonic() - progress.seconds, progress.seconds
        while progress.seconds < (duration := 60 * options.minutes):
            for picture in fresh:
                store.add(picture)
            patches = PATCH_COUNTS[progress.steps % len(PATCH_COUNTS)]
            loss, terms = _loss(network, store.batch(options.batch), patches)
            optimizer.descend(loss, progress.seconds / duration)
            fresh = simulators.take(1 + options.batch // 8, wait=False)
            progress = Progress(progress.steps + 1, time.monotonic() - start)
            if progress.seconds >= min(saved + _SAVE_PERIOD, duration):
                saved = progress.seconds
                checkpoint.save(head, optimizer, progress)
                network.save(options.output, {**asdict(progress), "batch": options.batch})
                figures = "  ".join(f"{name} {term.item():.3f}" for name, term in terms.items())
                print(f"{saved:.0f} s  {progress.steps} steps  {len(store)} pictures  {figures}")


def _loss(
    network: SingleImageNetwork, batch: Batch, patches: int
) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    with mixed_precision(batch.image.device):
        features = network.encoder(batch.image, patch_grid(batch.image, patches), network.taps)
        features = functional.dropout(features, _DROPOUT)
        prediction = network.head(features, batch.image, batch.viewpoint)
    return supervised_loss(prediction, batch)


if __name__ == "__main__":
    main()
