"""Checks the CUDA path against the CPU's and times it, at a working resolution of 640x480.

It needs neither ROS nor a bag. The exit status is 1 if the results differ.
"""

import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch.autograd import DeviceType

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.errors import VmdeError
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings, parse_overrides
from vmde_ros.simulation.episode import Shot
from vmde_ros.simulation.tour import CAMERA, room_tour

FORMAT_1_MODEL = Path(__file__).parents[1] / "test" / "data" / "model-v1.safetensors"
MAX_DIFFERENCE = 0.005


def scored(settings: Settings, shots: list[Shot]) -> np.ndarray:
    pipeline, errors, masks = Pipeline(settings=settings), [], []
    for shot in shots:
        estimate = pipeline.process_frame(shot.frame)
        errors.append(np.nan_to_num(np.abs(estimate.depth / shot.depth - 1), nan=1.0))
        masks.append(estimate.mask)
    error, mask = np.stack(errors), np.stack(masks)
    measures = {
        "abs_rel": error.mean(),
        "kept": mask.mean(),
        "kept and wrong": (mask & (error > settings.tolerance)).mean(),
    }
    graphs = "with graphs" * (settings.cuda_graphs and pipeline.device.type == "cuda")
    print(*(f"{name} {value:.4f}," for name, value in measures.items()), pipeline.runs_on, graphs)
    return np.array(list(measures.values()))


def agrees_with_the_cpu(settings: Settings, shots: list[Shot]) -> bool:
    reference = scored(replace(settings, device="cpu", onnx="", int8=False), shots)
    runs = [scored(replace(settings, cuda_graphs=graphs), shots) for graphs in (False, True)]
    return bool(np.abs(np.array(runs) - reference).max() <= MAX_DIFFERENCE)


def print_stages(settings: Settings, shots: list[Shot]) -> None:
    """Over the second half, by when the graphs have been captured."""
    spent: dict[str, list[float]] = defaultdict(list)
    marks: list[tuple[str, float]] = []
    pipeline = Pipeline(
        settings=settings, on_stage=lambda name: marks.append((name, time.perf_counter()))
    )
    for shot in shots:
        marks[:] = [("", time.perf_counter())]
        pipeline.process_frame(shot.frame)
        for (_, start), (name, end) in pairwise(marks):
            spent[name].append(end - start)
        spent["whole frame"].append(time.perf_counter() - marks[0][1])
    print(f"{'graphs' if settings.cuda_graphs else 'no graphs':24}{'median':>10}{'90th':>10}")
    for name, seconds in spent.items():
        median, slow = 1000 * np.percentile(seconds[len(shots) // 2 :], (50, 90))
        print(f"{name:24}{median:7.1f} ms{slow:7.1f} ms")


def print_device_work(settings: Settings, shots: list[Shot]) -> None:
    pipeline, counted = Pipeline(settings=settings), shots[len(shots) // 2 :]
    for shot in shots[: -len(counted)]:
        pipeline.process_frame(shot.frame)
    with torch.profiler.profile() as profile:
        for shot in counted:
            pipeline.process_frame(shot.frame)
    events = [each for each in profile.events() if each.device_type == DeviceType.CUDA]
    for title, word in (("uploads", "HtoD"), ("downloads", "DtoH"), ("device work", "")):
        spans = [each.time_range.elapsed_us() for each in events if word in each.name]
        count, milliseconds = len(spans) / len(counted), sum(spans) / len(counted) / 1000
        print(f"{title:24}{milliseconds:7.2f} ms a frame, in {count:.1f} operations")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("-p", dest="overrides", metavar="name:=value", action="append")
    parser.add_argument("--frames", type=int, default=40)
    # The rate is stated, because its default differs between the two devices.
    defaults = ["device:=cuda", f"working_pixels:={640 * 480}", "single_image_rate:=2"]
    parser.set_defaults(overrides=defaults)
    arguments = parser.parse_args()
    settings = Settings().updated(parse_overrides(arguments.overrides))
    limit_threads(settings.threads)
    keep_freed_memory()

    camera = CAMERA.with_pixels(settings.working_pixels)
    shots = list(room_tour(arguments.frames, 1, camera).shots())
    agrees = agrees_with_the_cpu(settings, shots)
    for graphs in (False, True):
        print_stages(replace(settings, cuda_graphs=graphs), shots)
    print_device_work(settings, shots)
    print("With a site model of format 1:")
    agrees &= agrees_with_the_cpu(replace(settings, model=str(FORMAT_1_MODEL), onnx=""), shots[:8])
    if not agrees:
        sys.exit(f"A measure differs from the CPU's by more than {MAX_DIFFERENCE}.")
    print(f"All measures are within {MAX_DIFFERENCE} of the CPU's.")


if __name__ == "__main__":
    try:
        main()
    except VmdeError as error:
        sys.exit(str(error))
