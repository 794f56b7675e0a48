"""The trained network as a source, adapted to the camera at hand."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vmde_ros.errors import VmdeError
from vmde_ros.estimation.belief import UNKNOWN, Belief
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import resize
from vmde_ros.geometry.warp import resample
from vmde_ros.model.single_image import to_tensor
from vmde_ros.model.trained import TrainedModel

MAX_ZOOM = 1.35  # training crops its pictures about this far
_ADAPTATION_DOUBT = 0.7
_SAME_CAMERA = 0.03  # so that a recalibration loses no border


class SingleImageSource:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._model = TrainedModel.load(path, device)
        self._device = device

    def estimate(self, frame: Frame) -> tuple[Belief, Tensor]:
        """Another lens is shown to the network as one of the crops that it was trained on.

        Beside the belief comes the part of its σ that the whole picture shares.
        """
        camera, trained = frame.camera, self._model.camera
        rows, columns, zoom = _shown_part(camera, trained)
        if zoom > MAX_ZOOM:
            raise VmdeError(
                "The model was trained for another camera, and this one sees too little of that "
                "one's field of view. Train a model for this camera."
            )
        height, width = rows.stop - rows.start, columns.stop - columns.start
        cx, cy = camera.cx - columns.start, camera.cy - rows.start
        shown = Pinhole(width, height, camera.fx, camera.fy, cx, cy).resized(*trained.size)
        picture = to_tensor(resize(frame.image[rows, columns], shown.size)[None], self._device)
        log_depth, stddev, shared = self._model.predict(picture, shown)
        # Calibration was done with the whole view, and a briefly trained network makes up for
        # only part of another focal length.
        adaptation = _ADAPTATION_DOUBT * math.log(zoom)
        stddev, shared = (torch.sqrt(each**2 + adaptation**2) for each in (stddev, shared))

        maps = stddev.new_zeros(1, 2, camera.height, camera.width)
        maps[:, 1] = UNKNOWN
        maps[..., rows, columns] = resample(torch.cat([log_depth, stddev], dim=1), (height, width))
        return Belief(maps[:, :1], maps[:, 1:]), shared


def _shown_part(camera: Pinhole, trained: Pinhole) -> tuple[slice, slice, float]:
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
