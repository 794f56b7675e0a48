"""A TUM RGB-D sequence: colour, depth as the truth, and motion capture as the odometry."""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.datasets.pictures import CAMERA_FRAME, picture_messages
from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import decompress

# The colour cameras' calibrations, as published with the benchmark (Sturm et al., IROS 2012).
_LENSES = {
    "1": Lens(
        Pinhole(640, 480, 517.3, 516.5, 318.6, 255.3), (0.2624, -0.9531, -0.0054, 0.0026, 1.1633)
    ),
    "2": Lens(
        Pinhole(640, 480, 520.9, 521.0, 325.1, 249.7), (0.2312, -0.7849, -0.0033, -0.0001, 0.9172)
    ),
    "3": Lens(Pinhole(640, 480, 535.4, 539.2, 320.1, 247.6)),
}
_DEPTH_UNITS_PER_METRE = 5000


def is_sequence(folder: Path) -> bool:
    return (folder / "rgb.txt").is_file()


def messages(sequence: Path) -> Iterator[tuple[str, Message]]:
    # The folder's name says which camera it was, and so does the lists' heading.
    named = re.search(
        r"freiburg([123])", f"{sequence.resolve().name} {(sequence / 'rgb.txt').read_text()}"
    )
    if not named:
        raise VmdeError(
            f"Put freiburg1, 2 or 3 into the name of {sequence}, to choose its calibration."
        )
    lens = _LENSES[named[1]]
    for stamp, vector in _rows(sequence / "groundtruth.txt"):
        yield (
            "/odom",
            BUILDER.odometry(stamp, "odom", CAMERA_FRAME, from_vector(np.array(vector, float))),
        )
    for stamp, (name,) in _rows(sequence / "rgb.txt"):
        yield from picture_messages(
            "/camera/image_raw", stamp, np.fromfile(sequence / name, np.uint8), lens
        )
    for stamp, (name,) in _rows(sequence / "depth.txt"):
        depth = decompress((sequence / name).read_bytes()) / np.float32(_DEPTH_UNITS_PER_METRE)
        frame = Frame(stamp, CAMERA_FRAME, depth, lens.camera, np.eye(4))
        yield "/truth/depth", BUILDER.image(frame, np.where(depth > 0, depth, np.float32("nan")))


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    for line in path.read_text().splitlines():
        if words := line.partition("#")[0].split():
            yield int(Decimal(words[0]) * NANOSECONDS), words[1:]
