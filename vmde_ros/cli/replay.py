"""Run the estimator over every frame of a bag, and write the node's topics to a new bag."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from vmde_ros.bags.depth_bag import ReplayRecorder, choose_outputs
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.writer import new_bag
from vmde_ros.cli import common
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.pipeline import Pipeline


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("-o", "--output", metavar="OUT_BAG", type=Path, required=True)
    parser.add_argument(
        "--topics",
        metavar="TOPIC",
        nargs="+",
        action="extend",
        help=f"write only these, or groups such as `depth`, of: {', '.join(OUTPUTS)}",
    )
    parser.add_argument("--compress", action="store_true", help="each message, with zstd")
    common.add_input_arguments(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    topics = choose_outputs(arguments.topics or list(OUTPUTS))
    pipeline = Pipeline(settings=settings)
    with Bag(arguments.bag) as bag, new_bag(arguments.output, arguments.compress) as writer:
        playback = Playback(bag, common.topic_choice(arguments), settings)
        recorder = ReplayRecorder(writer, playback, settings, topics)
        recorder.record(pipeline, common.frames_with_progress(playback))
    print(f"Wrote {playback.image_count - playback.skipped.total()} frames to {arguments.output}.")
