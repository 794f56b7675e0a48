"""A GPU has to do a few frames' work before a robot depends on it."""

import logging
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from vmde_ros.backends.device import choose_device, first_line
from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL, rigid
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings

_FRAMES = 8  # enough for parallax, and for a graph to be captured and replayed
_WALL_DEPTH = 2.0  # metres


def warmed_up_pipeline(settings: Settings) -> Pipeline:
    """Falls back to no graphs and then, unless a device was named, to the CPU."""
    if choose_device(settings.device).type == "cpu":
        return Pipeline(settings=replace(settings, device="cpu"), live=True)
    try:
        _drive_along_a_wall(Pipeline(settings=settings))
    except RuntimeError as error:
        problem = f"The GPU failed its trial ({first_line(error)})."
        if settings.cuda_graphs:
            fallback, advice = replace(settings, cuda_graphs=False), "Trying without CUDA graphs."
        elif settings.device == "auto":
            fallback, advice = replace(settings, device="cpu"), "Running on the CPU."
        else:
            raise VmdeError(f"{problem} Set device to auto or cpu.") from error
        logging.getLogger(__name__).warning("%s %s", problem, advice)
    else:
        # A new one, which has learnt nothing from the wall.
        return Pipeline(settings=settings, live=True)
    return warmed_up_pipeline(fallback)


def _drive_along_a_wall(pipeline: Pipeline) -> None:
    camera = Pinhole(640, 480, 500, 500, 319.5, 239.5).with_pixels(pipeline.settings.working_pixels)
    step = camera.width // 40  # pixels
    blotches = np.random.default_rng(0).integers(256, size=(40, 64, 3), dtype=np.uint8)
    wall = cv2.resize(blotches, (camera.width + step * _FRAMES, camera.height))
    # A site model or an export may be for another camera, which is no fault of the GPU's.
    with suppress(VmdeError):
        for number in range(_FRAMES):
            image = wall[:, number * step :][:, : camera.width].copy()
            pose = rigid(LINK_FROM_OPTICAL, (0, -number * step * _WALL_DEPTH / camera.fx, 0))
            pipeline.process_frame(Frame(number * NANOSECONDS // 10, "camera", image, camera, pose))
