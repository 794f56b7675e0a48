"""Trains the bundled parallax network on the simulator. Run it again to resume."""

import hashlib
import json
import multiprocessing
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

import vmde_ros
from vmde_ros.backends.device import choose_device, mixed_precision
from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.files import fingerprint
from vmde_ros.networks.multi_view import ParallaxNetwork
from vmde_ros.training import parallax_data
from vmde_ros.training.checkpoint import Checkpoint
from vmde_ros.training.loop import optimise
from vmde_ros.training.optimizer import Muon
from vmde_ros.training.parallax_batches import draw_batch, parallax_loss
from vmde_ros.training.parallax_data import Sample
from vmde_ros.training.process_group import ProcessGroup

WEIGHT_DECAY = 0.05
SEEDS_PER_RUN = 1_000_000  # episodes from here up to the next million belong to one seed


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="for samples and checkpoints")
    parser.add_argument("--start", type=Path, help="a network to go on from")
    parser.add_argument(
        "--blend", type=float, default=0.0, help="share of the first weights in the result"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--episodes", type=int, default=800, help="a round; 6 MB of the device each"
    )
    parser.add_argument("--minutes", type=float, default=40.0, help="of training in each round")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rate", type=float, default=2e-3, help="of learning")
    parser.add_argument("--seed", type=int, default=1, help="another one gives other worlds")
    parser.add_argument("--encoder", default="", help="its folder, if not that of `vmde fetch`")
    parser.add_argument("--threads", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--device", default="auto")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    device = choose_device(options.device)
    names = "episodes", "minutes", "batch", "rate", "seed"
    recipe = {name: getattr(options, name) for name in names}
    recipe |= {"code": code_digest(), "start": options.start and fingerprint(options.start)}
    # Named so that no other recipe finds what is in it.
    folder = options.work / hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:12]
    torch.manual_seed(options.seed)
    network = ParallaxNetwork.load(options.start, device) if options.start else ParallaxNetwork()
    first_weights = [weight.detach().clone() for weight in network.parameters()]
    groups: dict[str, list[Sample]] = {}
    for number in range(options.rounds):
        weights = folder / f"before-round-{number}.safetensors"
        network.save(weights, recipe)
        first_seed = options.seed * SEEDS_PER_RUN + number * options.episodes
        seeds = range(first_seed, first_seed + options.episodes, parallax_data.EPISODES_PER_SHARD)
        with multiprocessing.get_context("spawn").Pool(options.threads) as pool:
            simulate = partial(parallax_data.write_shard, folder, weights, options.encoder)
            for shard in tqdm(pool.imap(simulate, seeds), "Simulating", len(seeds)):
                parallax_data.read_shard(shard, groups, device)
        limit_threads(options.threads)
        checkpoint = Checkpoint(weights.with_suffix(".checkpoint"), recipe | {"seed": first_seed})
        train(network.placed(device), list(groups.values()), recipe, checkpoint)
    # A short run forgets some of what a long one learnt, and their mean keeps more of both.
    for weight, first in zip(network.parameters(), first_weights, strict=True):
        weight.detach().lerp_(first.to(device), options.blend)
    network.save(options.output, recipe | {"rounds": options.rounds, "blend": options.blend})


def train(
    network: ParallaxNetwork,
    groups: list[list[Sample]],
    recipe: dict[str, Any],
    checkpoint: Checkpoint,
) -> None:
    device = network.mix.weight.device

    def random_loss() -> Tensor:
        batch = draw_batch(groups, recipe["batch"])
        with mixed_precision(device):
            prediction = network(*batch.evidence)
        return parallax_loss(prediction, batch)

    keep_freed_memory()
    torch.set_flush_denormal(True)  # sharp distributions are full of them, and they slow a CPU down
    optimise(
        network,
        Muon([{"params": list(network.parameters()), "lr": recipe["rate"]}], WEIGHT_DECAY),
        random_loss,
        lambda progress: progress.seconds / (60 * recipe["minutes"]),
        checkpoint,
        ProcessGroup(device),
    )
    torch.set_flush_denormal(False)


def code_digest() -> str:
    """Of the whole package: nearly any module can change what a sample holds."""
    digest = hashlib.sha256()
    for path in sorted(Path(vmde_ros.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


if __name__ == "__main__":
    main()
