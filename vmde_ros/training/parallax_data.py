"""The parallax network's training samples: simulated episodes, seen through the real front end."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from vmde_ros.backends.threads import limit_threads
from vmde_ros.depth.evidence import PatternCache, evidence_from, match_inputs
from vmde_ros.depth.view_selection import select_views
from vmde_ros.files import atomically
from vmde_ros.geometry.pose import relative
from vmde_ros.simulation.episode import Episode
from vmde_ros.simulation.scenarios import random_episode
from vmde_ros.tracking.tracker import Tracker

FRAMES_PER_EPISODE = 10
EPISODES_PER_SHARD = 25
_FAINTEST = 0.004  # the sky's relative inverse depth; beyond the planes, so that σ learns of it


def samples(episode: Episode) -> Iterator[dict[str, np.ndarray]]:
    """The network's input, and the true log depth that goes with it."""
    tracker, patterns, true_poses = Tracker(), PatternCache(), {}
    for number, shot in enumerate(episode.shots()):
        window = tracker.track(shot.frame)
        true_poses[shot.frame.stamp] = shot.world_from_camera
        sweep = select_views(window)
        if sweep is None or number == 2:
            continue
        evidence = evidence_from(match_inputs(window, sweep, patterns))
        # The odometry's error of scale is not the network's to find; it is added to σ later.
        view = sweep.views[-1]
        true_step = relative(true_poses[window.frames[view].stamp], shot.world_from_camera)
        scale = np.linalg.norm(true_step[:3, 3]) / np.linalg.norm(
            window.relative_pose(view, -1)[:3, 3]
        )
        inverse_depth = scale / sweep.unit / shot.depth[number % 2 :: 2, number // 2 % 2 :: 2]
        picture, costs, hints = (part[0].permute(1, 2, 0).numpy() for part in evidence)
        yield {
            "picture": np.rint(255 * picture).astype(np.uint8),
            "costs": np.rint(255 * costs).astype(np.uint8),
            "hints": hints.astype(np.float16),
            "log_depth": -np.log(np.maximum(inverse_depth, _FAINTEST))[..., None].astype(
                np.float16
            ),
        }


def write_shard(folder: Path, first_seed: int) -> Path:
    """Simulate EPISODES_PER_SHARD episodes, unless an earlier run has."""
    path = folder / f"episodes-{first_seed}.npz"
    if not path.exists():
        limit_threads(1)
        arrays: dict[str, list[np.ndarray]] = {}
        for seed in range(first_seed, first_seed + EPISODES_PER_SHARD):
            for sample in samples(random_episode(seed, FRAMES_PER_EPISODE)):
                for name, values in sample.items():
                    arrays.setdefault(f"{len(sample['costs'])}/{name}", []).append(values)
        with atomically(path) as draft:
            stacks: dict[str, Any] = {key: np.stack(values) for key, values in arrays.items()}
            np.savez(draft, **stacks)
    return path


def read_shards(paths: list[Path]) -> list[list[dict[str, np.ndarray]]]:
    """All samples, in groups of one picture size each."""
    groups: dict[str, list[dict[str, np.ndarray]]] = {}
    for path in paths:
        with np.load(path) as shard:
            for size in sorted({key.partition("/")[0] for key in shard}):
                parts = {
                    key.partition("/")[2]: shard[key] for key in shard if key.startswith(f"{size}/")
                }
                rows = zip(*parts.values(), strict=True)
                groups.setdefault(size, []).extend(
                    dict(zip(parts, row, strict=True)) for row in rows
                )
    return list(groups.values())
