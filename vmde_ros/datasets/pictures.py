"""A picture file as a camera's two messages."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.frame import Frame
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.header import Message

CAMERA_FRAME = "camera_optical_frame"


def picture_messages(
    topic: str, stamp: int, path: Path, lens: Lens
) -> Iterator[tuple[str, Message]]:
    """The file's bytes go in unchanged."""
    info = BUILDER.camera_info(Frame(stamp, CAMERA_FRAME, np.empty(0), lens.camera, np.eye(4)))
    info.d[: len(lens.distortion)] = lens.distortion
    yield "/camera/camera_info", info
    yield (
        f"{topic}/compressed",
        BUILDER.compressed_image(info.header, path.suffix[1:], np.fromfile(path, np.uint8)),
    )
