"""Time the path on a bag, or on a simulated 640x480 JPEG camera."""

import resource
from argparse import ArgumentParser, Namespace
from pathlib import Path

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.timing import WARM_UP_FRAMES, PathTimer, simulated_messages
from vmde_ros.frame import NANOSECONDS
from vmde_ros.messages.assembler import FrameAssembler


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path, nargs="?")
    common.add_input_arguments(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    if arguments.bag:
        with Bag(arguments.bag) as bag:
            playback = Playback(bag, common.topic_choice(arguments), settings)
            timer = PathTimer(playback.assembler, settings)
            timer.run(playback.inputs())
    else:
        timer = PathTimer(FrameAssembler(settings, "image"), settings)
        timer.run(simulated_messages(80))
    if len(timer.frames) <= WARM_UP_FRAMES:
        raise VmdeError("There are too few usable frames to time. `vmde check` says why.")

    print(timer.table())
    busy = sum(sum(frame.values()) for frame in timer.frames)
    seconds = (max(timer.stamps) - min(timer.stamps)) / NANOSECONDS
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"share of real time      {busy / seconds:10.0%}")
    print(f"peak memory             {peak:7.0f} MB")
