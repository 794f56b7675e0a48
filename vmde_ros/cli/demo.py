"""Steer a simulated robot across a room by the live node, and write DIR/report.html."""

import importlib.util
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from vmde_ros.backends.device import choose_device
from vmde_ros.backends.threads import limit_threads
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice
from vmde_ros.cli.common import frames_with_progress
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.charts import drive_overview
from vmde_ros.evaluation.report import write_report
from vmde_ros.files import atomically
from vmde_ros.settings import Settings
from vmde_ros.simulation.courses import Course, course, practice_laps
from vmde_ros.simulation.recording import record
from vmde_ros.training.options import TrainingOptions
from vmde_ros.training.process_group import ProcessGroup
from vmde_ros.training.site import train

_TRAINING_FRAMES = 150


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, default=Path("demo"))
    parser.add_argument("--train", action="store_true", help="record a lap and train on it first")
    parser.add_argument("--minutes", type=float, default=2.0, help="of training (%(default)s)")
    parser.add_argument("--frames", type=int, default=150, help="at most (%(default)s)")
    parser.add_argument("--room", type=int, default=0, help="any number from 0 (%(default)s)")


def run(arguments: Namespace) -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise VmdeError("The demo runs the live node. Source ROS 2, or install the `ros` extra.")
    if not 2 <= arguments.frames <= 2000:
        raise VmdeError("--frames must be from 2 to 2000.")
    if arguments.room < 0:
        raise VmdeError("--room must be 0 or more.")
    from vmde_ros.demo.drive import drive_through_node

    chosen = course(arguments.room)
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.output) as folder:
        model = (
            _record_and_train(chosen, Path(folder), arguments.minutes) if arguments.train else ""
        )
        # The simulator shares the cores with the node.
        limit_threads(1)
        print("Driving through the live node.")
        live = drive_through_node(chosen, Settings(model=str(model)), arguments.frames)
    report = arguments.output / "report.html"
    outcome = f"The drive ended after {live.drive.seconds:.1f} s: {live.drive.ending.value}."
    reference = (
        f"{outcome} The outputs came from the live node over DDS. The simulator's depth is exact."
    )
    write_report(
        report, f"A simulated robot in a room: {chosen.hazard.value}", reference, [live.record]
    )
    with atomically(arguments.output / "overview.png") as draft:
        draft.write_bytes(drive_overview(live.closest_call, live.record.obstacles))
    print(f"{outcome} Open {report}")


def _record_and_train(chosen: Course, folder: Path, minutes: float) -> Path:
    # A small random encoder needs no download, and ImageNet knows little of this world.
    options = TrainingOptions(minutes=minutes, encoder="random", width=16, pixels=128 * 96)
    settings, model = Settings(), folder / "model.safetensors"
    limit_threads(2)
    print("Recording laps of the room.")
    record(practice_laps(chosen, _TRAINING_FRAMES), folder / "lap")
    with Bag(folder / "lap") as bag:
        frames = frames_with_progress(Playback(bag, TopicChoice(), settings))
        train([frames], model, options, ProcessGroup(choose_device(settings.device)))
    return model
