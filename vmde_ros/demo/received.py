"""The node's messages, turned back into the estimate that they were made from."""

from dataclasses import replace

import numpy as np
import torch

from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.mapping.obstacles import Grid, Obstacles
from vmde_ros.messages.encodings import raw_pixels
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import decode_color
from vmde_ros.messages.obstacle_messages import POINT_FIELDS


def received_estimate(outputs: dict[str, Message], sent: Frame, tolerance: float) -> DepthEstimate:
    info = outputs["depth/camera_info"]
    camera = Pinhole.from_matrix(info.width, info.height, np.reshape(info.p, (3, 4)))
    frame = replace(sent, image=decode_color(outputs["depth/color"]), camera=camera)
    depth, stddev = (
        raw_pixels(outputs[f"depth/{name}"], "f4", 1)[..., 0] for name in ("image", "stddev")
    )
    reliability = within_tolerance(torch.from_numpy(stddev / depth), tolerance).nan_to_num().numpy()
    mask = raw_pixels(outputs["depth/mask"], "u1", 1)[..., 0] > 0
    return DepthEstimate(frame, depth, stddev, reliability, mask, (), obstacles=_obstacles(outputs))


def _obstacles(outputs: dict[str, Message]) -> Obstacles:
    scan, free, seen_free, points, grid = (
        outputs[f"obstacles/{name}"] for name in ("scan", "free", "seen_free", "points", "grid")
    )
    origin, resolution = grid.info.origin.position, grid.info.resolution
    cells = np.frombuffer(grid.data, np.int8).reshape(grid.info.height, grid.info.width)
    corner = round(origin.x / resolution), round(origin.y / resolution)
    return Obstacles(
        np.array(scan.ranges),
        np.array(free.ranges),
        np.array(seen_free.ranges),
        np.frombuffer(points.data, np.float32).reshape(-1, len(POINT_FIELDS)),
        Grid(cells, corner, resolution, origin.z),
        scan.range_max,
    )
