"""Arguments and progress output that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tqdm import tqdm

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.topics import TopicChoice
from vmde_ros.cli.parameters_file import read_parameters
from vmde_ros.frame import Frame
from vmde_ros.settings import Settings, own_parameters, parse_overrides


def add_setting_arguments(parser: ArgumentParser, with_model: bool = True) -> None:
    if with_model:
        parser.add_argument("--model", help="model file from `vmde train`")
    parser.add_argument(
        "-p",
        dest="overrides",
        metavar="name:=value",
        action="append",
        default=[],
        help="set one of the node's parameters",
    )
    parser.add_argument(
        "--params-file", metavar="FILE", type=Path, help="the node's; -p wins over it"
    )
    parser.set_defaults(default_settings={})


def add_input_arguments(parser: ArgumentParser, with_model: bool = True) -> None:
    add_setting_arguments(parser, with_model)
    for role in ("image", "camera-info", "odom"):
        parser.add_argument(f"--{role}", metavar="TOPIC", help="needed if the bag has several")
    parser.add_argument(
        "--scan", metavar="TOPIC", help="a 2-D LiDAR that corrects the wheels' scale"
    )


def add_force_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite existing output files")


def apply_settings(arguments: Namespace) -> Settings:
    """The settings that the arguments ask for, with their thread limit in force."""
    values = dict(arguments.default_settings)
    if arguments.params_file:
        given = read_parameters(arguments.params_file)
        values |= own_parameters(given, partial(print, file=sys.stderr))
    values |= parse_overrides(arguments.overrides)
    if getattr(arguments, "model", None):
        values["model"] = arguments.model
    if getattr(arguments, "scan", None):
        values["use_scan"] = True
    settings = Settings().updated(values)
    limit_threads(settings.threads)
    keep_freed_memory()
    return settings


def topic_choice(arguments: Namespace) -> TopicChoice:
    truth = getattr(arguments, "truth", None)
    return TopicChoice(
        arguments.image, arguments.camera_info, arguments.odom, truth, arguments.scan
    )


def frames_with_progress(playback: Playback) -> Iterator[Frame]:
    """The bag's frames under a progress bar, followed by why any images were left out."""
    name, total = playback.bag.path.name, playback.image_count
    yield from tqdm(playback.frames(), name, total, leave=False, unit="frame", disable=None)
    for reason, count in playback.skipped.most_common(5):
        print(f"{name}: skipped {count} of {total} images. {reason}", file=sys.stderr)
