"""Checks the CUDA path against the CPU's and times it, at a working resolution of 640x480.

It needs neither ROS nor a bag. The exit status is 1 if the results differ.
"""

import sys
import tempfile
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import torch
from torch.autograd import DeviceType

from vmde_ros.backends.device import choose_device
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.metrics import Samples, Scorer
from vmde_ros.evaluation.timing import PathTimer, simulated_messages
from vmde_ros.evaluation.truth import depth_image_points
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.assembler import FrameAssembler
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Shot
from vmde_ros.simulation.tour import CAMERA, room_tour
from vmde_ros.training.options import TrainingOptions
from vmde_ros.training.process_group import ProcessGroup
from vmde_ros.training.site import train

SIZE, FRAMES = (640, 480), 60
MEASURES = ("abs_rel", "delta1", "band95", "kept", "precision", "too_far")
MAX_DIFFERENCE = 0.005


def scored(settings: Settings, shots: list[Shot]) -> dict[str, float]:
    pipeline, scorer = Pipeline(settings=settings), Scorer(settings.tolerance)
    for shot in shots:
        truth = depth_image_points(shot.depth, Lens(shot.frame.camera))[::7]
        scorer.add(Samples.at(pipeline.process_frame(shot.frame), truth))
    measures = {name: value or 0.0 for name, value in scorer.measures().items() if name in MEASURES}
    print(*(f"{name} {value:.4f}" for name, value in measures.items()), pipeline.runs_on)
    return measures


def agrees_with_the_cpu(settings: Settings, shots: list[Shot]) -> bool:
    reference = scored(replace(settings, device="cpu", onnx=""), shots)
    runs = [scored(replace(settings, cuda_graphs=graphs), shots) for graphs in (False, True)]
    return all(abs(run[key] - reference[key]) <= MAX_DIFFERENCE for run in runs for key in run)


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
    common.add_setting_arguments(parser)
    parser.set_defaults(overrides=["device:=cuda", f"working_pixels:={SIZE[0] * SIZE[1]}"])
    settings = common.apply_settings(parser.parse_args())
    device = choose_device(settings.device)

    shots = list(room_tour(FRAMES, lap=1, camera=CAMERA.resized(*SIZE)).shots())
    agrees = agrees_with_the_cpu(settings, shots)
    timer = PathTimer(FrameAssembler(settings, "image"), settings)
    timer.run(simulated_messages(FRAMES))
    print(timer.table())
    print_device_work(settings, shots)

    with tempfile.TemporaryDirectory() as folder:
        model, lap = Path(folder, "model"), (shot.frame for shot in room_tour(130).shots())
        options = TrainingOptions(steps=200, encoder="random")
        summary = train([lap], model, options, ProcessGroup(device)).training
        print(f"Trained to {summary['held_out_error']:.1%} in {summary['seconds']:.0f} s.")
        agrees &= agrees_with_the_cpu(replace(settings, model=str(model), onnx=""), shots)
    if not agrees:
        sys.exit(f"A measure differs from the CPU's by more than {MAX_DIFFERENCE}.")
    print(f"All measures are within {MAX_DIFFERENCE} of the CPU's.")


if __name__ == "__main__":
    try:
        main()
    except VmdeError as error:
        sys.exit(str(error))
