"""A picture file as a camera's two messages."""

from collections.abc import Iterator

import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.frame import Frame
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import open_picture

CAMERA_FRAME = "camera_optical_frame"


def picture_messages(
    topic: str, stamp: int, data: np.ndarray, lens: Lens
) -> Iterator[tuple[str, Message]]:
    """The file's bytes go in unchanged."""
    info = BUILDER.camera_info(Frame(stamp, CAMERA_FRAME, np.empty(0), lens.camera, np.eye(4)))
    if lens.fisheye:
        info.distortion_model, info.d = "equidistant", np.array(lens.distortion)
    elif any(lens.distortion[5:]):
        count = 14 if any(lens.distortion[8:]) else 8
        info.distortion_model, info.d = "rational_polynomial", np.array(lens.distortion[:count])
    elif lens.distortion:
        info.d = np.array(lens.distortion[:5])
    yield "/camera/camera_info", info
    file_format = str(open_picture(data).format).lower()
    yield f"{topic}/compressed", BUILDER.compressed_image(info.header, file_format, data)
