"""Train the bundled parallax network on the simulator alone."""

import hashlib
import json
import multiprocessing
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

import vmde_ros
from vmde_ros.backends.device import choose_device, mixed_precision
from vmde_ros.backends.threads import limit_threads
from vmde_ros.depth.evidence import MIRRORED_HINTS
from vmde_ros.depth.reliability import negative_log_likelihood
from vmde_ros.networks.multi_view import Evidence, ParallaxNetwork, ParallaxPrediction
from vmde_ros.networks.planes import FARTHEST, PLANES, plane_at
from vmde_ros.training.checkpoint import Checkpoint
from vmde_ros.training.loop import optimise
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.parallax_data import EPISODES_PER_SHARD, read_shards, write_shard
from vmde_ros.training.process_group import ProcessGroup

LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.05
SEEDS_PER_RUN = 1_000_000  # episodes from here up to the next million belong to one seed


def draw_batch(
    groups: list[list[dict[str, np.ndarray]]], size: int, device: torch.device
) -> tuple[Evidence, Tensor]:
    """Samples of one picture size, recoloured and perhaps mirrored, and their true log depth."""
    group = groups[int(torch.multinomial(torch.tensor([float(len(g)) for g in groups]), 1))]
    chosen = [group[index] for index in torch.randint(len(group), (size,)).tolist()]
    step = -1 if torch.rand(()) < 0.5 else 1
    picture, costs, hints, log_depth = (
        torch.from_numpy(np.stack([each[name][:, ::step] for each in chosen]))
        .to(device)
        .permute(0, 3, 1, 2)
        .float()
        for name in ("picture", "costs", "hints", "log_depth")
    )
    hints[:, MIRRORED_HINTS] *= step
    picture = picture[:, torch.randperm(3)] / 255
    saturation, gamma = torch.exp(0.3 * torch.randn(2, size, 1, 1, 1, device=device))
    picture = torch.lerp(picture.mean(dim=1, keepdim=True), picture, 0.7 * saturation).clamp(
        1e-3, 1
    )
    picture = (picture**gamma).contiguous(memory_format=torch.channels_last)
    return Evidence(picture, costs.div_(255), hints), log_depth


def parallax_loss(prediction: ParallaxPrediction, log_depth: Tensor) -> Tensor:
    """Absolute error and the planes' cross-entropy teach depth; the likelihood teaches σ."""
    error = prediction.log_depth - log_depth
    in_range = log_depth < -np.log(FARTHEST)
    absolute = (error.abs() * torch.where(in_range, 1.0, 0.1) + 0.05).sqrt().mean()
    likelihood = negative_log_likelihood(error.detach(), prediction.stddev**2).mean()
    plane = plane_at(torch.exp(-log_depth[..., ::2, ::2])).clamp(max=PLANES - 1.001)
    below = plane.long()
    log_chance = prediction.plane_scores.log_softmax(dim=1)
    either_side = log_chance.gather(1, torch.cat([below, below + 1], dim=1))
    cross_entropy = -torch.lerp(either_side[:, :1], either_side[:, 1:], plane - below).mean()
    return 3 * absolute + 0.3 * likelihood + 0.3 * cross_entropy


def code_digest() -> str:
    """Of the whole package: nearly any module can change what a sample holds."""
    digest = hashlib.sha256()
    for path in sorted(Path(vmde_ros.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def work_paths(work: Path, recipe: dict[str, Any]) -> tuple[Path, Path]:
    """The samples' folder and the checkpoint, named so that no other recipe finds them."""
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:12]
    return work / f"samples-{recipe['code']}", work / f"checkpoint-{digest}"


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument(
        "--work", type=Path, required=True, help="for the samples and the checkpoint"
    )
    parser.add_argument("--episodes", type=int, default=2400, help="2.5 MB of memory each")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args(argv)
    device = choose_device(arguments.device)

    recipe = {name: getattr(arguments, name) for name in ("episodes", "steps", "batch", "seed")}
    recipe["code"] = code_digest()
    folder, checkpoint = work_paths(arguments.work, recipe)

    first_seed = arguments.seed * SEEDS_PER_RUN
    seeds = range(first_seed, first_seed + arguments.episodes, EPISODES_PER_SHARD)
    with multiprocessing.get_context("spawn").Pool(arguments.threads) as pool:
        shards = pool.imap(partial(write_shard, folder), seeds)
        groups = read_shards(list(tqdm(shards, "Simulating", len(seeds))))

    limit_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    network = ParallaxNetwork().placed(device)

    def random_loss() -> Tensor:
        evidence, log_depth = draw_batch(groups, arguments.batch, device)
        with mixed_precision(device):
            prediction = network(*evidence)
        return parallax_loss(prediction, log_depth)

    optimise(
        network,
        Muon([{"params": list(network.parameters()), "lr": LEARNING_RATE}], WEIGHT_DECAY),
        random_loss,
        lambda progress: progress.steps / arguments.steps,
        Checkpoint(checkpoint, recipe),
        ProcessGroup(device),
    )
    network.save(arguments.output, recipe)


if __name__ == "__main__":
    main()
