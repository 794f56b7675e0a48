"""Both promises on short simulated drives, with cameras of all heights and lenses."""

from argparse import ArgumentParser
from dataclasses import replace

import numpy as np

from vmde_ros.backends.threads import limit_threads
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.truth import depth_image_points
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import transform
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.scenarios import random_episode

KINDS = ("indoor robot", "street")
FRAMES, TRUTH_EVERY = 40, 3
KEYS = ("abs_rel", "kept", "precision", "too_far", "false_free", "phantom", "seen", "free_reach")
OF_THE_MASK = ("precision", "too_far")
MIN_PRECISION, FEW_WRONG = 0.9, 0.002  # the second is a share of all pixels


def settings_for(kind: str, camera_height: float) -> Settings:
    if kind == "street":
        return Settings(obstacle_range=30.0, min_obstacle_height=0.3, max_obstacle_height=2.0)
    return Settings(
        obstacle_range=max(3.0, 6 * camera_height),
        min_obstacle_height=max(0.05, camera_height / 10),
        max_obstacle_height=max(1.0, 1.2 * camera_height),
    )


def drive(seed: int, kind: str, wheels: float) -> dict[str, float | None] | None:
    """None if a drop is in view, since the measures take its edge for a phantom."""
    episode = random_episode(seed, FRAMES, kind)
    odometry = episode.odom_from_body.copy()
    odometry[:, :2, 3] *= wheels
    episode = replace(episode, odom_from_body=odometry)
    settings = settings_for(kind, float(episode.body_from_camera[2, 3]))
    shots = list(episode.shots())
    truths = [depth_image_points(shot.depth[1::2, 1::2], Lens(episode.camera)) for shot in shots]
    for shot, points in zip(shots, truths, strict=True):
        near = points[points[:, 2] < settings.obstacle_range]
        if (transform(shot.world_from_camera, near)[:, 2] < -settings.min_obstacle_height).any():
            return None
    record = RunRecord(kind, settings)
    estimates = Pipeline(settings=settings).process_frames(shot.frame for shot in shots)
    for number, estimate in enumerate(record.counting(estimates)):
        if number % TRUTH_EVERY == 0:
            record.add(estimate, truths[number])
    return record.measures()


def report(kind: str, drives: list[dict[str, float | None]]) -> None:
    print(f"{kind}, {len(drives)} drives: the mean, and the 10th and 90th percentile")
    for key in KEYS:
        values, kept = np.array([(d[key], d["kept"]) for d in drives if d[key] is not None]).T
        mean = np.average(values, weights=kept if key in OF_THE_MASK else None)
        print(f"  {key:12}", *(f"{each:.3f}" for each in (mean, *np.percentile(values, (10, 90)))))
    print(f"  the mask breaks its promise on {sum(map(_breaks_promise, drives))}")


def _breaks_promise(measures: dict[str, float | None]) -> bool:
    kept, precision = measures["kept"], measures["precision"]
    if not kept or precision is None:
        return False
    return precision < MIN_PRECISION and kept * (1 - precision) > FEW_WRONG


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--drives", type=int, default=40, help="of each kind")
    parser.add_argument("--first", type=int, default=400, help="seed; those below shaped the rules")
    parser.add_argument(
        "--wheels", type=float, default=1.0, help="metres counted for each true one"
    )
    arguments = parser.parse_args()
    limit_threads(1)
    for name in KINDS:
        seeds = range(arguments.first, arguments.first + arguments.drives)
        drives = (drive(seed, name, arguments.wheels) for seed in seeds)
        report(name, [measures for measures in drives if measures])
