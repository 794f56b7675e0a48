"""The mask's promise and the obstacle figures in the simulator, where the truth is exact."""

from argparse import ArgumentParser
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch

from vmde_ros.backends.threads import limit_threads
from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.metrics import Samples, Scorer
from vmde_ros.evaluation.truth import depth_image_points
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import transform
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Episode, Shot
from vmde_ros.simulation.robots import ROBOTS
from vmde_ros.simulation.scenarios import random_episode

THRESHOLDS = ((0.1, 0.9), (0.05, 0.9), (0.2, 0.9), (0.1, 0.99), (0.2, 0.99))
ENOUGH_POINTS = 20  # right ones on an obstacle, or raised ones on the floor
OBSTACLE_HEIGHT = 0.05  # metres; what a costmap would mark
LOOK_AHEAD = 3.0  # metres


def floor_rises(estimate: DepthEstimate, shot: Shot) -> bool:
    row, column = np.nonzero(
        estimate.mask & (shot.shape_index == 0) & (estimate.depth < LOOK_AHEAD)
    )
    rays = shot.frame.camera.unproject(np.column_stack([column, row]))
    heights = transform(shot.world_from_camera, rays * estimate.depth[row, column, None])[:, 2]
    return bool((heights > OBSTACLE_HEIGHT).sum() >= ENOUGH_POINTS)


def obstacle_seen(estimate: DepthEstimate, shot: Shot, episode: Episode) -> bool:
    on_obstacle = estimate.mask & (shot.shape_index == len(episode.scene.shapes) - 1)
    error = np.abs(estimate.depth[on_obstacle] / shot.depth[on_obstacle] - 1)
    return bool((error <= Settings.tolerance).sum() >= ENOUGH_POINTS)


def measure(name: str, episodes: Iterable[Episode], has_obstacle: bool) -> None:
    scorers = {pair: Scorer(pair[0]) for pair in THRESHOLDS}
    found, risen = [], []
    for episode in episodes:
        pipeline, seen = Pipeline(settings=Settings()), False
        for number, shot in enumerate(episode.shots()):
            estimate = pipeline.process_frame(shot.frame)
            seen |= obstacle_seen(estimate, shot, episode)
            risen.append(floor_rises(estimate, shot))
            if number < 5 or number % 4:
                continue
            samples = Samples.at(
                estimate, depth_image_points(shot.depth, Lens(episode.camera))[::7]
            )
            relative = torch.from_numpy(samples.stddev / samples.depth)
            for (tolerance, confidence), scorer in scorers.items():
                scorer.add(
                    replace(
                        samples, kept=within_tolerance(relative, tolerance).numpy() >= confidence
                    )
                )
        found.append(seen)
    print(f"{name}, {len(found)} episodes")
    for (tolerance, confidence), scorer in scorers.items():
        measures = scorer.measures()
        keys = ("abs_rel", "band95", "kept", "precision", "too_far")
        figures = "  ".join(
            f"{key} {measures[key]:.3f}" for key in keys if measures[key] is not None
        )
        print(f"  tolerance {tolerance:.2f} confidence {confidence:.2f}  {figures}")
    if has_obstacle:
        print(
            f"  obstacles seen by 1 m {np.mean(found):.2f}, "
            f"frames with risen floor {np.mean(risen):.3f}"
        )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=30)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    limit_threads(arguments.threads)
    seeds = range(arguments.episodes)
    measure("mixed scenes", (random_episode(seed, 17) for seed in seeds), has_obstacle=False)
    for name, robot in ROBOTS.items():
        measure(name, map(robot, seeds), has_obstacle=True)
