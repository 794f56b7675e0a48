"""Trains the bundled single-image network on the simulator. Run it again to resume."""

import os
import random
import time
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.backends.device import choose_device, inference_type, mixed_precision
from vmde_ros.backends.threads import keep_freed_memory
from vmde_ros.kernels.int8 import quantise, runs_fast
from vmde_ros.networks.dinov2 import load_encoder
from vmde_ros.networks.single_image import TAPS, SingleImageNetwork, load_single_image, patch_grid
from vmde_ros.networks.single_image_head import Head
from vmde_ros.simulation.stills import HAZARDOUS
from vmde_ros.training.checkpoint import Checkpoint, Progress
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.single_image_data import Batch, PictureStore, Simulators
from vmde_ros.training.single_image_loss import supervised_loss

SEEDS_PER_RUN = 10_000_000  # tests and benchmarks use those of run 0
_WEIGHT_DECAY = 0.08
_DROPOUT = 0.15
_REUSED_PICTURES = 2400  # 2.3 MB each
_SAVE_PERIOD = 30.0  # seconds


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="its checkpoint is kept beside it")
    parser.add_argument("--minutes", type=float, default=7.0, help="of training, over all runs")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--rate", type=float, default=1.5e-3, help="of learning")
    parser.add_argument(
        "--halved", type=float, default=0.0, help="share of the time spent at half the resolution"
    )
    parser.add_argument("--reuse", type=int, default=1, help="steps for each batch encoded")
    parser.add_argument("--workers", type=int, default=max(1, (os.cpu_count() or 1) - 1))
    parser.add_argument("--keep", type=int, default=70_000, help="pictures, 0.46 MB each")
    parser.add_argument("--hazards", type=float, default=HAZARDOUS, help="share of the worlds")
    parser.add_argument("--start", type=Path, help="a head to go on from")
    parser.add_argument("--seed", type=int, default=1, help="another one gives other worlds")
    parser.add_argument("--encoder", default="", help="its folder, if not that of `vmde fetch`")
    parser.add_argument("--device", default="auto")
    return parser.parse_args(argv)


class EncodedBatches:
    """On a CPU the encoder costs more than the head, so its output is used `reuse` times."""

    def __init__(
        self, network: SingleImageNetwork, simulators: Simulators, options: Namespace
    ) -> None:
        self._network, self._simulators = network, simulators
        self._size, self._reuse = options.batch, options.reuse
        self._device = network.encoder.positions.device
        if runs_fast(self._device):
            quantise(network.encoder, ["blocks"])
        else:
            network.encoder.to(inference_type(self._device))
        self.store = PictureStore(options.keep, self._device)
        self._recent: deque[tuple[Tensor, Batch]] = deque(maxlen=_REUSED_PICTURES // self._size)
        self._random, self._drawn = random.Random(0), 0

    def draw(self) -> tuple[Tensor, Batch]:
        self._drawn += 1
        if len(self._recent) > 10 * self._reuse and self._drawn % self._reuse:
            return self._random.choice(self._recent)
        worlds = max(1, self._size // 4) if len(self.store) else self._size
        for picture in self._simulators.take(worlds, wait=not len(self.store)):
            self.store.add(picture)
        batch = self.store.batch(self._size)
        encoder = self._network.encoder
        grid = patch_grid(batch.image, self._network.patches)
        features = encoder(batch.image.to(encoder.positions.dtype), grid, self._network.taps)
        encoded = features.bfloat16(), batch
        if self._reuse > 1:
            self._recent.append(encoded)
        return encoded


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    torch.manual_seed(options.seed)
    keep_freed_memory()
    torch.set_flush_denormal(True)  # sharp attention is full of them, and they slow a CPU down
    if options.start:
        network = load_single_image(options.encoder, options.start)
        network.head.requires_grad_().train()
    else:
        network = SingleImageNetwork(load_encoder(options.encoder, max(TAPS)), Head(len(TAPS)))
    checkpoint = Checkpoint(options.output.with_suffix(".checkpoint"), {"taps": list(TAPS)})
    with Simulators(options.workers, options.hazards) as simulators:
        device = choose_device(options.device)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it would plan anew for every shape
        network.encoder.to(device)
        head = network.head.to(device)
        optimizer = Muon([{"params": list(head.parameters()), "lr": options.rate}], _WEIGHT_DECAY)
        progress = checkpoint.restore(head, optimizer) if checkpoint.path.exists() else Progress()
        # No step takes more than a batch of worlds, so a resumed run sees only new ones.
        simulators.start(options.seed * SEEDS_PER_RUN + progress.steps * options.batch)
        batches = EncodedBatches(network, simulators, options)
        features, batch = batches.draw()
        start, saved = time.monotonic() - progress.seconds, progress.seconds
        while progress.seconds < (duration := 60 * options.minutes):
            done = progress.seconds / duration
            loss, terms = _loss(head, features, batch.halved() if done < options.halved else batch)
            optimizer.descend(loss, done)
            features, batch = batches.draw()
            progress = Progress(progress.steps + 1, time.monotonic() - start)
            if progress.seconds >= min(saved + _SAVE_PERIOD, duration):
                saved, pictures = progress.seconds, len(batches.store)
                checkpoint.save(head, optimizer, progress)
                network.save(options.output, {**asdict(progress), "batch": options.batch})
                figures = "  ".join(f"{name} {term.item():.3f}" for name, term in terms.items())
                counts = f"{saved:.0f} s  {progress.steps} steps  {pictures} pictures"
                print(counts, figures, sep="  ", flush=True)


def _loss(head: Head, features: Tensor, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
    features = features.to(inference_type(features.device))
    kept = functional.dropout(torch.ones_like(features[:, :1, :1]), _DROPOUT)
    with mixed_precision(features.device):
        prediction = head(features * kept, batch.image, batch.viewpoint)
    return supervised_loss(prediction, batch)


if __name__ == "__main__":
    main()
