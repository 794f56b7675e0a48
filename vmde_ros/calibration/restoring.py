"""From the corrected picture back to the recorded one, which users' CameraInfo and TF describe."""

from dataclasses import replace

import cv2
import numpy as np

from vmde_ros.calibration.findings import Findings
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.upright import turned_map, turning
from vmde_ros.tracking.straightening import resamples
from vmde_ros.tracking.window import Window

# The estimate's maps, and their value where the corrected picture does not reach.
_MAPS = {
    "depth": np.nan,
    "stddev": np.nan,
    "reliability": 0,
    "mask": False,
    "changed": False,
    "floor_probability": 0,
}


def as_recorded(estimate: DepthEstimate, window: Window, findings: Findings) -> DepthEstimate:
    """Pixel for pixel with `findings.frame`."""
    maps = {name: each for name in _MAPS if (each := getattr(estimate, name)) is not None}
    upright, back = window.frames[-1], -findings.learnt.turns
    if resampled := resamples(window.corrections, upright.camera):
        lookup = window.views[-1].straightened_pixels(window.corrections)
        maps = {name: _looked_up(each, lookup, _MAPS[name]) for name, each in maps.items()}
    if back:
        maps = {name: turned_map(each, back) for name, each in maps.items()}
    ignored = None if upright.ignored is None else turned_map(upright.ignored, back)
    return replace(
        estimate,
        frame=replace(findings.frame, ignored=ignored),
        points=None if resampled or back else estimate.points,
        floor=estimate.floor and replace(estimate.floor, up=turning(back) @ estimate.floor.up),
        calibration=findings,
        corrected=estimate,
        **maps,
    )


def _looked_up(
    values: np.ndarray, lookup: tuple[np.ndarray, np.ndarray], outside: float
) -> np.ndarray:
    plain = values.view(np.uint8) if values.dtype == bool else values
    found = cv2.remap(plain, *lookup, cv2.INTER_NEAREST, borderValue=(float(outside),))
    return found.view(values.dtype)
