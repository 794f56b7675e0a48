"""Run the estimator over every frame of a bag, and write the node's topics to a new bag."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from vmde_ros.bags.depth_bag import ReplayRecorder
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.writer import new_bag
from vmde_ros.cli import common
from vmde_ros.pipeline import Pipeline


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("-o", "--output", metavar="OUT_BAG", type=Path, required=True)
    common.add_input_arguments(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    pipeline = Pipeline(settings=settings)
    with Bag(arguments.bag) as bag, new_bag(arguments.output) as writer:
        playback = Playback(bag, common.topic_choice(arguments), settings)
        recorder = ReplayRecorder(writer, playback, settings)
        for frame in common.frames_with_progress(playback):
            recorder.write(pipeline.process_frame(frame))
    print(f"Wrote {playback.image_count - playback.skipped.total()} frames to {arguments.output}.")
