"""The parallax network's training samples: what the real pipeline shows it in simulated episodes.

The memory among them is that of the network which runs meanwhile, so training goes in rounds.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vmde_ros.backends.loading import Networks, ready_to_run
from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.depth.view_selection import select_views
from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import relative
from vmde_ros.networks.multi_view import Evidence, ParallaxNetwork
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Episode
from vmde_ros.simulation.scenarios import random_episode
from vmde_ros.simulation.scene import Lighting
from vmde_ros.tracking.straightening import resamples

FRAMES_PER_EPISODE = 13
EPISODES_PER_SHARD = 10
_FAINTEST = 0.004  # the sky's relative inverse depth; beyond the planes, so that σ learns of it
_PIXELS = {192 * 144: 0.25, 256 * 192: 0.55, 320 * 240: 0.2}  # shares of the episodes
_TRACED = 0.4  # shadows and lamps take as long as all the rest
_WITHOUT_ENCODER, _WITH_BONNET, _CHEAP_CAMERA = 0.15, 0.15, 0.35
_CPU = torch.device("cpu")

Sample = dict[str, Tensor]


def samples(
    episode: Episode, networks: Networks, ignored: np.ndarray | None = None
) -> Iterator[dict[str, np.ndarray]]:
    """The network's input and the truth that goes with it, each with its channels last.
    Where the pictures are `ignored`, the truth is what lies behind."""
    shown: list[Evidence] = []

    def watched(*maps: Tensor) -> Any:
        shown.append(Evidence(*maps))
        return networks.parallax(*maps)

    pipeline = Pipeline(networks=replace(networks, parallax=watched), device="cpu")
    drivable, true_poses = np.array([shape.drivable for shape in episode.scene.shapes]), {}
    for number, shot in enumerate(episode.shots()):
        shown.clear()
        window = pipeline.process_frame(replace(shot.frame, ignored=ignored)).window
        true_poses[shot.frame.stamp] = shot.world_from_camera
        sweep = select_views(window) if shown and window else None
        if not (sweep and window) or resamples(window.corrections, episode.camera):
            continue
        # The odometry's error of scale is not the network's to find; it is added to σ later.
        view = sweep.views[-1]
        true_step = relative(true_poses[window.frames[view].stamp], shot.world_from_camera)
        travelled, believed = (
            np.linalg.norm(step[:3, 3]) for step in (true_step, window.relative_pose(view, -1))
        )
        # Beyond that, the camera has moved less than the poses err, and the baseline means nothing.
        scale = travelled / believed if believed / 2 < travelled < 2 * believed else 1.0
        pixels = slice(number % 2, None, 2), slice(number // 2 % 2, None, 2)
        inverse_depth = np.maximum(scale / sweep.unit / shot.depth[pixels], _FAINTEST)
        picture, costs, hints, priors = (part[0].permute(1, 2, 0).numpy() for part in shown[0])
        yield {
            "picture": np.rint(255 * picture).astype(np.uint8),
            "costs": np.rint(255 * costs).astype(np.uint8),
            "hints": hints.astype(np.float16),
            "priors": priors.astype(np.float16),
            "log_depth": -np.log(inverse_depth)[..., None].astype(np.float16),
            "floor": (drivable[shot.shape_index] & np.isfinite(shot.depth))[pixels][..., None],
        }


def _bonnet(random: np.random.Generator, camera: Pinhole) -> np.ndarray:
    across, above = np.linspace(-1, 1, camera.width), np.linspace(1, 0, camera.height)[:, None]
    return above < random.uniform(0.05, 0.3) * (1 - max(random.uniform(-1, 1), 0) * across**2)


@lru_cache(1)
def _networks(weights: Path, encoder: str) -> Networks:
    settings = Settings(encoder=encoder)
    networks = Networks.load(settings, _CPU)
    if networks.missing:
        raise VmdeError(networks.missing)
    parallax, _ = ready_to_run(ParallaxNetwork.load(weights, _CPU), settings, _CPU)
    return replace(networks, parallax=parallax)


def write_shard(folder: Path, weights: Path, encoder: str, first_seed: int) -> Path:
    """Simulate EPISODES_PER_SHARD episodes with those `weights`, unless an earlier run has."""
    path = folder / f"episodes-{first_seed}.npz"
    if path.exists():
        return path
    limit_threads(1)
    keep_freed_memory()
    arrays: dict[str, list[np.ndarray]] = {}
    for seed in range(first_seed, first_seed + EPISODES_PER_SHARD):
        random, networks = np.random.default_rng([seed, 1]), _networks(weights, encoder)
        episode = random_episode(seed, FRAMES_PER_EPISODE)
        pixels = int(random.choice(list(_PIXELS), p=list(_PIXELS.values())))
        camera = episode.camera.with_pixels(pixels)
        lighting = episode.scene.lighting if random.random() < _TRACED else Lighting()
        episode = replace(episode, camera=camera, scene=replace(episode.scene, lighting=lighting))
        if random.random() < _WITHOUT_ENCODER:
            networks = replace(networks, single_image=None)
        if random.random() < _CHEAP_CAMERA:
            episode = replace(episode, sensor=episode.sensor.cheapened(random))
        bonnet = _bonnet(random, camera) if random.random() < _WITH_BONNET else None
        for sample in samples(episode, networks, bonnet):
            for name, values in sample.items():
                arrays.setdefault(f"{camera.width}x{camera.height}/{name}", []).append(values)
    with atomically(path) as draft:
        stacks: dict[str, Any] = {key: np.stack(values) for key, values in arrays.items()}
        np.savez(draft, **stacks)
    return path


def read_shard(path: Path, groups: dict[str, list[Sample]], device: torch.device) -> None:
    """Adds its samples to the `groups`, which have one picture size each."""
    with np.load(path) as shard:
        for size in sorted({key.partition("/")[0] for key in shard}):
            parts = {
                key.partition("/")[2]: torch.from_numpy(shard[key]).to(device)
                for key in shard
                if key.startswith(f"{size}/")
            }
            rows = zip(*parts.values(), strict=True)
            groups.setdefault(size, []).extend(dict(zip(parts, row, strict=True)) for row in rows)
