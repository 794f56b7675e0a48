"""Score the estimator against a bag's depth images or LiDAR."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import find_truth
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.estimation.estimator import Estimator
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.report import write_report
from vmde_ros.evaluation.scoring import against_truth
from vmde_ros.files import require_free


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("--truth", metavar="TOPIC", help="needed if the bag has several")
    parser.add_argument("--json", metavar="FILE", type=Path, help="write the measures there too")
    parser.add_argument("--report", metavar="FILE", type=Path, help="write an HTML page")
    common.add_input_arguments(parser)
    common.add_force_argument(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    for path in filter(None, (arguments.json, arguments.report)):
        require_free(path, arguments.force)
    estimator, record = Estimator(settings), RunRecord(settings.model, settings)
    scorer = record.scorer
    with Bag(arguments.bag) as bag:
        choice = common.topic_choice(arguments)
        playback, truth_topic = Playback(bag, choice, settings), find_truth(bag, choice)
        estimates = map(estimator.estimate, common.frames_with_progress(playback))
        for estimate, points in against_truth(playback, estimates, truth_topic):
            record.add(estimate, points)
    if not scorer.frames:
        raise VmdeError(f"No message on {truth_topic} has depth in view within 50 ms of an image.")

    measures = scorer.measures()
    print(f"{arguments.bag}: {scorer.frames} frames against {truth_topic}")
    for name, value in measures.items():
        print(f"  {name:10} {'-' if value is None else format(value, '.3f')}")
    if arguments.json:
        result = {**measures, "frames": scorer.frames, "settings": asdict(settings)}
        arguments.json.write_text(json.dumps(result, indent=2) + "\n")
    if arguments.report:
        write_report(
            arguments.report, str(arguments.bag), f"Compared with {truth_topic}.", [record]
        )
