"""Drive a simulated robot through the live node, and write DIR/report.html."""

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
from vmde_ros.evaluation.report import write_report
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import record
from vmde_ros.simulation.tour import room_tour
from vmde_ros.training.options import TrainingOptions
from vmde_ros.training.process_group import ProcessGroup
from vmde_ros.training.site import train

_TRAINING_FRAMES = 210


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, default=Path("demo"))
    parser.add_argument("--train", action="store_true", help="record a lap and train on it first")
    parser.add_argument("--minutes", type=float, default=2.0, help="of training (%(default)s)")
    parser.add_argument("--frames", type=int, default=80, help="of the live drive (%(default)s)")


def run(arguments: Namespace) -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise VmdeError("The demo runs the live node. Source ROS 2, or install the `ros` extra.")
    if not 2 <= arguments.frames <= 2000:
        raise VmdeError("--frames must be from 2 to 2000.")
    from vmde_ros.demo.drive import drive_through_node

    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.output) as folder:
        model = _record_and_train(Path(folder), arguments.minutes) if arguments.train else ""
        # The simulator shares the cores with the node.
        limit_threads(1)
        print("Driving through the live node.")
        result = drive_through_node(room_tour(arguments.frames, lap=1), Settings(model=str(model)))
    report = arguments.output / "report.html"
    reference = "Everything here came from the live node over DDS. The simulator's depth is exact."
    write_report(report, "A simulated robot in a room", reference, [result])
    print(f"Open {report}")


def _record_and_train(folder: Path, minutes: float) -> Path:
    # A small random encoder needs no download, and ImageNet knows little of this world.
    options = TrainingOptions(minutes=minutes, encoder="random", width=16, pixels=128 * 96)
    settings, model = Settings(), folder / "model.safetensors"
    limit_threads(2)
    print("Recording a lap of the room.")
    record(room_tour(_TRAINING_FRAMES), folder / "lap")
    with Bag(folder / "lap") as bag:
        frames = frames_with_progress(Playback(bag, TopicChoice(), settings))
        train([frames], model, options, ProcessGroup(choose_device(settings.device)))
    return model
