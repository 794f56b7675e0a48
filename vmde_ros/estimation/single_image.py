"""The trained network as a source, adapted to the camera at hand."""

import math
from pathlib import Path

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

MIN_SHARED_VIEW = 0.5


class SingleImageSource:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._model = TrainedModel.load(path, device)
        self._device = device

    def estimate(self, frame: Frame) -> tuple[Belief, Tensor]:
        """The network is shown what its own camera would see, at that camera's focal length.

        Beside the belief comes the part of its σ that the whole picture shares.
        """
        camera, trained = frame.camera, self._model.camera
        rows, columns = _shared_view(camera, trained)
        height, width = rows.stop - rows.start, columns.stop - columns.start
        cx, cy = camera.cx - columns.start, camera.cy - rows.start
        shown = Pinhole(width, height, camera.fx, camera.fy, cx, cy).resized(
            round(width * trained.fx / camera.fx), round(height * trained.fy / camera.fy)
        )
        covered = shown.width * shown.height / (trained.width * trained.height)
        if covered < MIN_SHARED_VIEW:
            raise VmdeError(
                f"The model was trained for another camera, and this one sees only {covered:.0%} "
                "of that one's field of view. Train a model for this camera."
            )
        picture = to_tensor(resize(frame.image[rows, columns], shown.size)[None], self._device)
        log_depth, stddev, shared = self._model.predict(picture, shown)
        # Calibration was done with the whole view, and less of it is less to go on.
        stddev = stddev / covered

        maps = stddev.new_zeros(1, 2, camera.height, camera.width)
        maps[:, 1] = UNKNOWN
        maps[..., rows, columns] = resample(torch.cat([log_depth, stddev], dim=1), (height, width))
        return Belief(maps[:, :1], maps[:, 1:]), shared / covered


def _shared_view(camera: Pinhole, trained: Pinhole) -> tuple[slice, slice]:
    """The rows and columns of `camera` that lie in the field of view of `trained`."""

    def span(
        size: int, centre: float, trained_size: int, trained_centre: float, ratio: float
    ) -> slice:
        first = centre + 0.5 - (trained_centre + 0.5) * ratio
        last = first + trained_size * ratio
        slack = 0.03 * size  # so that a recalibration of the same camera loses no border
        start = 0 if first < slack else min(math.floor(first), size - 1)
        return slice(start, size if last > size - slack else max(math.ceil(last), start + 1))

    return (
        span(camera.height, camera.cy, trained.height, trained.cy, camera.fy / trained.fy),
        span(camera.width, camera.cx, trained.width, trained.cx, camera.fx / trained.fx),
    )
