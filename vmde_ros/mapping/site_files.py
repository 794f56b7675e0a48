"""The site's cloud as a PLY file, and its grid as a Nav2 map."""

from pathlib import Path

import cv2
import numpy as np
import yaml

from vmde_ros.files import atomically
from vmde_ros.mapping.obstacles import BLOCKED, FREE, Grid
from vmde_ros.mapping.site_cloud import Cloud

_PLY_TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1"}
_FLOAT_REACH = 10_000.0  # metres; farther from the origin, a float32 is coarser than a millimetre


def write_ply(path: Path, cloud: Cloud) -> None:
    coordinate = "float" if np.abs(cloud.positions).max() < _FLOAT_REACH else "double"
    properties = {
        **dict.fromkeys("xyz", coordinate),
        **dict.fromkeys(("red", "green", "blue"), "uchar"),
        "stddev": "float",
    }
    vertices = np.empty(
        len(cloud.stddev), [(name, _PLY_TYPES[kind]) for name, kind in properties.items()]
    )
    for name, values in zip(
        properties, (*cloud.positions.T, *cloud.colours.T, cloud.stddev), strict=True
    ):
        vertices[name] = values
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property {kind} {name}" for name, kind in properties.items()),
        "end_header\n",
    ]
    with atomically(path) as draft:
        draft.write_bytes("\n".join(header).encode() + vertices.tobytes())


def map_image_path(yaml_path: Path) -> Path:
    return yaml_path.with_suffix(".pgm")


def write_nav2_map(yaml_path: Path, grid: Grid) -> None:
    """With the grey levels of Nav2's own map saver. The image's first row has the greatest y."""
    image = np.full(grid.cells.shape, 205, np.uint8)
    image[grid.cells == FREE], image[grid.cells == BLOCKED] = 254, 0
    x, _, y, _ = grid.extent
    description = {
        "image": map_image_path(yaml_path).name,
        "mode": "trinary",
        "resolution": grid.resolution,
        "origin": [round(x, 6), round(y, 6), 0.0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,  # any higher, and unknown would load as free
    }
    with atomically(map_image_path(yaml_path)) as draft:
        draft.write_bytes(cv2.imencode(".pgm", image[::-1])[1].tobytes())
    with atomically(yaml_path) as draft:
        text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None)
        draft.write_text(text, encoding="utf-8")
