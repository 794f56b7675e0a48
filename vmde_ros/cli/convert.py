"""Make a bag of a video or pictures with poses, a KITTI raw drive or a TUM RGB-D sequence."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from vmde_ros.bags.writer import new_bag
from vmde_ros.datasets import footage, kitti, tum
from vmde_ros.datasets.calibration_file import CalibrationFile
from vmde_ros.datasets.trajectory import read_poses
from vmde_ros.errors import VmdeError
from vmde_ros.messages.header import Message, stamp_of
from vmde_ros.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", type=Path, help="a video or a folder")
    parser.add_argument("-o", "--output", metavar="BAG", type=Path, required=True)
    add = parser.add_argument_group("for a video or a folder of pictures").add_argument
    add("--poses", metavar="FILE", type=Path, help="lines of `timestamp tx ty tz qx qy qz qw`")
    add("--calibration", metavar="YAML", type=Path, help="as ROS's camera_calibration writes it")
    add("--rectified", action="store_true", help="the pictures are undistorted already")
    add(
        "--camera-mount",
        metavar=("X", "Y", "Z", "QX", "QY", "QZ", "QW"),
        nargs=7,
        type=float,
        default=(),
        help="the optical frame on the robot, if the poses are the robot's and not the camera's",
    )
    add("--times", metavar="FILE", type=Path, help="a line for each picture: `timestamp [name]`")
    add("--fps", type=float, help="the pictures' steady rate")
    add("--start", metavar="SECONDS", type=float, help="the first picture's time in the pose file")


def run(arguments: Namespace) -> None:
    if not arguments.source.exists():
        raise VmdeError(f"There is nothing at {arguments.source}.")
    is_footage = arguments.poses or arguments.calibration
    messages = _footage(arguments) if is_footage else _data_set(arguments.source)
    # The bag's index puts the messages in order of time.
    with new_bag(arguments.output) as bag:
        for topic, message in tqdm(messages, unit=" messages", disable=None, leave=False):
            bag.write(topic, stamp_of(message), message)
    print(f"Wrote {arguments.output}.")


def _footage(arguments: Namespace) -> Iterator[tuple[str, Message]]:
    if not (arguments.poses and arguments.calibration):
        raise VmdeError("A video or a folder of pictures needs both --poses and --calibration.")
    mount = Settings(camera_mount=tuple(arguments.camera_mount)).camera_mount
    timing = footage.Timing(arguments.times, arguments.fps, arguments.start)
    calibration = CalibrationFile(arguments.calibration, arguments.rectified)
    poses, path = read_poses(arguments.poses), arguments.source
    source = footage.PictureFolder(path) if path.is_dir() else footage.Video(path)
    stamps, origin = footage.picture_stamps(source, timing, list(poses))
    print(f"{len(stamps)} pictures, stamped {origin}; {sum(map(bool, poses.values()))} poses.")
    yield from footage.messages(source, stamps, poses, calibration, mount)


def _data_set(folder: Path) -> Iterator[tuple[str, Message]]:
    try:
        if kitti.is_drive(folder):
            yield from kitti.messages(folder)
        elif tum.is_sequence(folder):
            yield from tum.messages(folder)
        else:
            raise VmdeError(
                f"{folder} holds neither KITTI's oxts/ nor TUM's rgb.txt. "
                "A video or a folder of pictures needs --poses and --calibration."
            )
    except (ValueError, KeyError, ArithmeticError) as error:
        raise VmdeError(f"A file in {folder} is not as it was downloaded ({error!r}).") from error
