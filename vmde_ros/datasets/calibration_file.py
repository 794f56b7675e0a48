"""The YAML file that ROS's camera_calibration writes."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from vmde_ros.bags.writer import BUILDER
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.camera_info import lens_for
from vmde_ros.messages.header import Message

_MAX_BYTES = 2**20


class CalibrationFile:
    def __init__(self, path: Path, rectified: bool) -> None:
        self._path, self.rectified = path, rectified
        if path.stat().st_size > _MAX_BYTES:
            raise VmdeError(f"{path} is over 1 MiB, too large for a calibration.")
        try:
            # OpenCV's heading is not YAML, and YAML's own rules take 1e-05 for text.
            entries = yaml.load(re.sub(rb"%YAML:.*", b"", path.read_bytes()), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise VmdeError(f"{path} is not valid YAML: {error}") from error
        self._entries = entries if isinstance(entries, dict) else {}
        self._info = self._camera_info()

    def lens(self, width: int, height: int) -> Lens:
        """For pictures of that size."""
        try:
            # Whoever runs the bag decides whether it is cropped.
            return lens_for(self._info, width, height, self.rectified, cropped=True)
        except VmdeError as error:
            raise VmdeError(f"{self._path}: {error}") from error

    def _camera_info(self) -> Message:
        """The poses are of the camera that took the pictures, so a stereo pair's R has no part."""
        width, height = (self._numbers(f"image_{side}", 1)[0] for side in ("width", "height"))
        return BUILDER.make(
            "sensor_msgs/msg/CameraInfo",
            width=round(width),
            height=round(height),
            # Older files name no model, and ROS then takes this one.
            distortion_model=str(self._entries.get("distortion_model") or "plumb_bob").lower(),
            k=self._matrix("camera_matrix", 3),
            d=np.zeros(0) if self.rectified else self._numbers("distortion_coefficients"),
            p=self._matrix("projection_matrix", 4) if self.rectified else np.zeros(12),
        )

    def _matrix(self, key: str, columns: int) -> np.ndarray:
        values = self._numbers(key, 3 * columns)
        if values[2 * columns : 2 * columns + 3].tolist() != [0, 0, 1]:
            raise VmdeError(f"In {self._path}, the last row of {key} must begin with 0, 0, 1.")
        return values

    def _numbers(self, key: str, count: int = 0) -> np.ndarray:
        if key not in self._entries:
            raise VmdeError(f"{self._path} has no {key}. Is it from ROS's camera_calibration?")
        entry: Any = self._entries[key]
        layout = entry if isinstance(entry, dict) else {"data": entry}
        try:
            rows = layout["data"] if isinstance(layout["data"], list) else [layout["data"]]
            cells = (cell for row in rows for cell in (row if isinstance(row, list) else [row]))
            values = np.array([float(cell) for cell in cells])
            count = count or round(float(layout.get("rows", 1)) * float(layout.get("cols", 0)))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise VmdeError(f"In {self._path}, {key} must hold numbers ({error}).") from error
        if not np.isfinite(values).all() or (count and len(values) != count):
            raise VmdeError(f"In {self._path}, {key} must hold {count or 'only'} finite numbers.")
        return values
