"""The three sources of obstacles that the closed loop compares."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.floor import Floor
from vmde_ros.mapping.local_map import LocalMap
from vmde_ros.mapping.obstacles import Obstacles
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Shot

Perception = Callable[[Shot], Obstacles | None]
_DEPTH_CAMERA_STDDEV = 0.01  # relative


def by_obstacle_outputs(settings: Settings) -> Perception:
    pipeline = Pipeline(settings=settings)
    return lambda shot: pipeline.process_frame(shot.frame).obstacles


def by_true_depth(settings: Settings) -> Perception:
    """The same local map, fed by a perfect depth camera."""
    local_map = LocalMap(settings)
    return lambda shot: local_map.update(exact_estimate(shot))


def by_reliable_cloud(settings: Settings) -> Perception:
    """The pixels in the mask mark obstacles, and all else counts as free, as in a plain costmap."""
    pipeline, local_map = Pipeline(settings=settings), LocalMap(settings)

    def perceive(shot: Shot) -> Obstacles | None:
        estimate = pipeline.process_frame(shot.frame)
        depth = np.where(estimate.mask, estimate.depth, np.float32("nan"))
        obstacles = local_map.update(replace(estimate, depth=depth, changed=None))
        if obstacles is None:
            return None
        return replace(obstacles, free=np.minimum(obstacles.scan, obstacles.max_range))

    return perceive


def exact_estimate(shot: Shot) -> DepthEstimate:
    depth, pose = np.minimum(shot.depth, 100).astype(np.float32), shot.world_from_camera
    floor = Floor(pose[2, :3], float(pose[2, 3]), 0.001, 0.001)
    stddev = _DEPTH_CAMERA_STDDEV * depth
    return DepthEstimate(shot.frame, depth, stddev, np.ones_like(depth), depth > 0, (), floor=floor)


PERCEPTIONS = {"obstacles": by_obstacle_outputs, "truth": by_true_depth, "cloud": by_reliable_cloud}
