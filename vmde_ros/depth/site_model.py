"""A network from `vmde train` as a source, adapted to the camera at hand."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros.arrays import floats
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.measurement import Network
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import resize
from vmde_ros.geometry.warp import resample

MAX_ZOOM = 1.35  # training crops its pictures about this far
_ADAPTATION_STDDEV = 0.7
_SAME_CAMERA = 0.03  # so that a recalibration loses no border


class SiteCrop(NamedTuple):
    """Another lens is given to the network as one of the crops that it was trained on."""

    picture: Tensor  # (h, w, 3) uint8, at the network's resolution
    intrinsics: Tensor  # its fx, fy, cx, cy
    box: tuple[int, int, int, int]  # top, left, height and width in the frame
    adaptation_variance: float

    @classmethod
    def of(cls, image: np.ndarray, camera: Pinhole, trained: Pinhole) -> "SiteCrop":
        rows, columns, zoom = _cropped_part(camera, trained)
        if zoom > MAX_ZOOM:
            raise VmdeError(
                "The model was trained for another camera, and this one sees too little of that "
                "one's field of view. Train a model for this camera."
            )
        height, width = rows.stop - rows.start, columns.stop - columns.start
        cx, cy = camera.cx - columns.start, camera.cy - rows.start
        crop = Pinhole(width, height, camera.fx, camera.fy, cx, cy).resized(*trained.size)
        return cls(
            torch.from_numpy(resize(image[rows, columns], crop.size)),
            floats(crop.intrinsics),
            (rows.start, columns.start, height, width),
            # Calibration was done with the whole view, and a briefly trained network makes up
            # for only part of another focal length.
            (_ADAPTATION_STDDEV * math.log(zoom)) ** 2,
        )


def site_belief(network: Network, crop: SiteCrop, size: tuple[int, int]) -> tuple[Belief, Tensor]:
    """The belief at `size` = (H, W), and the part of its σ that the whole picture shares."""
    log_depth, *stddevs = network(crop.picture[None].permute(0, 3, 1, 2) / 255, crop.intrinsics)
    stddev, shared = (torch.sqrt(each**2 + crop.adaptation_variance) for each in stddevs)
    top, left, height, width = crop.box
    maps = stddev.new_zeros(1, 2, *size)
    maps[:, 1].fill_(UNKNOWN)
    inside = maps[..., top : top + height, left : left + width]
    inside.copy_(resample(torch.cat([log_depth, stddev], dim=1), (height, width)))
    return Belief(maps[:, :1], maps[:, 1:]), shared[0]


def _cropped_part(camera: Pinhole, trained: Pinhole) -> tuple[slice, slice, float]:
    """The rows and columns of `camera` that have the shape of `trained` and lie in its field
    of view, and by how much they fall short of filling it."""
    size = np.array(camera.size)
    corners = np.array([(0, 0), trained.size]) - 0.5
    start, end = camera.project(trained.unproject(corners)) + 0.5
    if max(np.abs(start / size).max(), np.abs(end / size - 1).max()) < _SAME_CAMERA:
        return slice(0, camera.height), slice(0, camera.width), 1.0
    low, high = np.clip(start, 0, size), np.clip(end, 0, size)
    zoom = float(((end - start) / np.maximum(high - low, 1)).max())
    half = (end - start) / zoom / 2
    (left, top), (right, bottom) = (
        np.rint([(low + high) / 2 - half, (low + high) / 2 + half]).astype(int).tolist()
    )
    return slice(top, bottom), slice(left, right), zoom
