"""Say whether a recording is usable, and what it shows about the camera and the odometry."""

import math
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.calibration.findings import Findings
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.survey import Survey
from vmde_ros.files import require_free, write_text
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument(
        "--save", metavar="FILE", type=Path, help="write a parameters file with the corrections"
    )
    common.add_input_arguments(parser, with_model=False)
    common.add_force_argument(parser)


def run(arguments: Namespace) -> None:
    settings, survey = common.apply_settings(arguments), Survey()
    if arguments.save:
        require_free(arguments.save, arguments.force)
    pipeline = Pipeline(settings=settings)
    with Bag(arguments.bag) as bag:
        playback = Playback(bag, common.topic_choice(arguments), settings)
        for kind, topic in playback.topics.items():
            count = bag.count(topic)
            rate = f"{count / bag.seconds:.1f} Hz" if bag.seconds else ""
            _line(kind.value, f"{topic}, {count} messages, {rate}")
        for last in pipeline.process_frames(common.frames_with_progress(playback)):
            survey.add(last)
    _describe(playback, last, survey, settings)
    assert last.calibration
    print("\nMeasured while driving. Pixels are the output's.")
    for name, text in last.calibration.readings().items():
        print(f"  {name:26} {text}")
    print("", *last.calibration.notes(), *filter(None, [last.calibration.ground.warning]), sep="\n")

    if problems := survey.problems(survey.frames if settings.max_rate else playback.image_count):
        raise VmdeError("Not usable. " + " ".join(problems))
    if arguments.save:
        _save(arguments.save, last.calibration, settings)
        print(f"Wrote {arguments.save}. Launch with params_file:={arguments.save.resolve()}")
    print(f"Usable, but {survey.reservation()}" if survey.reservation() else "Usable.")


def _describe(playback: Playback, last: DepthEstimate, survey: Survey, settings: Settings) -> None:
    rectifier, frame = playback.assembler.pictures.rectifier, last.frame
    assert rectifier is not None
    recorded, working = rectifier.lens.camera, rectifier.camera
    view = math.degrees(2 * math.atan(working.width / 2 / working.fx))
    lens = "fisheye" if rectifier.lens.fisheye else "distorted"
    lens = lens if rectifier.lens.distortion else "no distortion"
    size = f"{recorded.width}x{recorded.height}"
    _line("calibration", f"{size}, focal length {recorded.fx:.1f}, {lens}")
    _line("output", f"{working.width}x{working.height}, {view:.0f} degrees wide")
    source = "camera_mount" if settings.camera_mount else "TF"
    _line("transforms", f"{frame.odom_frame} > {frame.body_frame} > {frame.frame_id}, by {source}")
    frames = f"of {survey.frames} frames"
    _line("motion", f"{survey.travel:.1f} m, parallax in {len(survey.scale_stddevs)} {frames}")
    if survey.scale_stddevs:
        _line("scale", f"known to {np.median(survey.scale_stddevs):.1%}")
    _line("mask", f"keeps {survey.kept:.0%} of the pixels")
    _line("floor", f"known in {survey.with_floor} {frames}. {last.no_floor}")
    if settings.use_scan and playback.assembler.scans.problem:
        _line("scan", f"not used. {playback.assembler.scans.problem}")


def _save(path: Path, findings: Findings, settings: Settings) -> None:
    """With the settings that were given, since the corrections are relative to those."""
    defaults = asdict(Settings())
    given = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    parameters = {"/**": {"ros__parameters": given | findings.settings()}}
    text = "# From `vmde check`. The node starts from these corrections, and goes on learning.\n"
    text += "# Write the file again after changing TF or CameraInfo.\n"
    text += yaml.safe_dump(parameters, default_flow_style=None, sort_keys=False)
    write_text(path, text)


def _line(label: str, text: str) -> None:
    print(f"{label:12} {text}")
