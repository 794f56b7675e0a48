"""Turn a KITTI raw drive or a TUM RGB-D sequence, as downloaded, into a bag."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from vmde_ros.bags.writer import new_bag
from vmde_ros.datasets import kitti, tum
from vmde_ros.errors import VmdeError
from vmde_ros.messages.header import stamp_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("-o", "--output", metavar="BAG", type=Path, required=True)


def run(arguments: Namespace) -> None:
    folder = arguments.folder
    if kitti.is_drive(folder):
        messages = kitti.messages(folder)
    elif tum.is_sequence(folder):
        messages = tum.messages(folder)
    else:
        raise VmdeError(f"{folder} holds neither KITTI's oxts/ nor TUM's rgb.txt.")
    try:
        # The bag's index puts the messages in order of time.
        with new_bag(arguments.output) as bag:
            for topic, message in tqdm(messages, unit=" messages", disable=None, leave=False):
                bag.write(topic, stamp_of(message), message)
    except (ValueError, KeyError, ArithmeticError) as error:
        raise VmdeError(f"A file in {folder} is not as it was downloaded ({error!r}).") from error
    print(f"Wrote {arguments.output}.")
