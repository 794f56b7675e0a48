"""Say whether a recording is usable, and if not, why."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.survey import Survey
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    common.add_input_arguments(parser, with_model=False)


def run(arguments: Namespace) -> None:
    settings, survey = common.apply_settings(arguments), Survey()
    with Bag(arguments.bag) as bag:
        playback = Playback(bag, common.topic_choice(arguments), settings)
        for kind, topic in playback.topics.items():
            count = bag.count(topic)
            rate = f"{count / bag.seconds:.1f} Hz" if bag.seconds else ""
            _line(kind.value, f"{topic}, {count} messages, {rate}")
        for frame in common.frames_with_progress(playback):
            survey.add(frame)
        _describe(playback, frame, survey, settings)
        problems = survey.problems(playback.image_count if not settings.max_rate else survey.frames)
    if problems:
        raise VmdeError("Not usable. " + " ".join(problems))
    print("Usable.")


def _describe(playback: Playback, last: Frame, survey: Survey, settings: Settings) -> None:
    rectifier, locator = playback.assembler.pictures.rectifier, playback.assembler.locator
    assert rectifier is not None
    recorded, working = rectifier.lens.camera, rectifier.camera
    view = math.degrees(2 * math.atan(working.width / 2 / working.fx))
    lens = (
        "fisheye"
        if rectifier.lens.fisheye
        else "distorted"
        if rectifier.lens.distortion
        else "no distortion"
    )
    _line(
        "calibration", f"{recorded.width}x{recorded.height}, focal length {recorded.fx:.1f}, {lens}"
    )
    _line("output", f"{working.width}x{working.height}, {view:.0f} degrees wide")
    source = "camera_mount" if settings.camera_mount else "TF"
    _line(
        "transforms", f"{locator.odom_frame} > {locator.body_frame} > {last.frame_id}, by {source}"
    )
    _line(
        "motion",
        f"{survey.travel:.1f} m, parallax in {len(survey.doubts)} of {survey.frames} frames",
    )
    if survey.doubts:
        _line("odometry", f"leaves a doubt of {np.median(survey.doubts):.1%} about the scale")
    how = "estimated" if settings.time_offset == "auto" else "as set"
    _line("time offset", f"{last.time_offset / NANOSECONDS:+.2f} s, {how}")


def _line(label: str, text: str) -> None:
    print(f"{label:12} {text}")
