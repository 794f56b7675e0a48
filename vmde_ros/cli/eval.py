"""Score the estimator against a bag's depth images or LiDAR, or else against its later frames."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import find_truth
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.evaluation.conventions import in_kitti_crop, median_scaled
from vmde_ros.evaluation.hindsight import CAVEAT, against_later_frames
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.report import write_report
from vmde_ros.evaluation.scoring import against_truth
from vmde_ros.evaluation.true_obstacles import TruthKind
from vmde_ros.evaluation.verdict import verdicts
from vmde_ros.files import require_free, write_text
from vmde_ros.pipeline import Pipeline

_NEED_NO_TRUTH = ("reliable_share", "empty_mask", "longest_empty", "longest_blind")
_CONVENTIONS = {
    "kitti_crop": "Only the literature's KITTI crop is scored.",
    "median_scaling": "Each frame is rescaled by the true median, so these are not metres.",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument(
        "--truth",
        metavar="TOPIC",
        help="needed for a LaserScan, or if the bag has several; `none` uses none",
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="write the measures there too")
    parser.add_argument("--report", metavar="FILE", type=Path, help="write an HTML page")
    parser.add_argument(
        "--compare",
        metavar="MODEL",
        action="append",
        default=[],
        help="run again with this model; `none` is the bundled network alone",
    )
    for name, meaning in _CONVENTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=meaning)
    common.add_input_arguments(parser)
    common.add_force_argument(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    for path in filter(None, (arguments.json, arguments.report)):
        require_free(path, arguments.force)
    models = [settings.model, *("" if name == "none" else name for name in arguments.compare)]
    pipelines = [Pipeline(settings=replace(settings, model=model)) for model in models]
    conventions = [name for name in _CONVENTIONS if getattr(arguments, name)]
    with Bag(arguments.bag) as bag:
        truth = find_truth(bag, common.topic_choice(arguments))
        runs = [_score(bag, pipeline, truth, arguments) for pipeline in pipelines]

    notes = " ".join(
        [
            f"Compared with {truth}." if truth else CAVEAT,
            *(_CONVENTIONS[name] for name in conventions),
        ]
    )
    print(f"{arguments.bag}: {runs[0].scorer.frames} frames. {notes}")
    _print_table(runs)
    for verdict in verdicts(runs[0]):
        print(verdict.headline, verdict.detail)
    if arguments.json:
        first, *others = (_as_json(each, bool(truth)) for each in runs)
        result = {**first, "truth": truth, "conventions": conventions, "compared": others}
        write_text(arguments.json, json.dumps(result, indent=2) + "\n")
    if arguments.report:
        write_report(arguments.report, str(arguments.bag), notes, runs)


def _kind_of(bag: Bag, truth: str | None) -> TruthKind:
    if truth is None:
        return TruthKind.CORNERS
    return TruthKind.SCAN if bag.types[truth].endswith("/LaserScan") else TruthKind.DEPTH


def _score(bag: Bag, pipeline: Pipeline, truth: str | None, arguments: Namespace) -> RunRecord:
    settings = pipeline.settings
    record = RunRecord(settings.model or "The bundled network", settings, _kind_of(bag, truth))
    playback = Playback(bag, common.topic_choice(arguments), settings)
    estimates = record.counting(pipeline.process_frames(common.frames_with_progress(playback)))
    pairs = against_truth(playback, estimates, truth) if truth else against_later_frames(estimates)
    for estimate, points in pairs:
        if estimate and arguments.kitti_crop:
            points = in_kitti_crop(points, estimate.frame.camera)
        if estimate and arguments.median_scaling:
            estimate = median_scaled(estimate, points)
        record.add(estimate, points)
    if not record.scorer.frames:
        raise VmdeError(
            f"No message on {truth} has depth in view within 50 ms of an image."
            if truth
            else "The bag has no true depth, and too little motion to stand in for it."
        )
    return record


def _print_table(runs: list[RunRecord]) -> None:
    columns = [run.measures() for run in runs]
    if len(runs) > 1:
        print(f"  columns: {', '.join(run.name for run in runs)}")
    for name in columns[0]:
        if all(column[name] is None for column in columns):
            continue
        cells = ("-" if column[name] is None else f"{column[name]:.3f}" for column in columns)
        print(f"  {name:18}{''.join(f'{cell:>8}' for cell in cells)}")


def _as_json(run: RunRecord, has_truth: bool) -> dict[str, Any]:
    measures = run.measures()
    # Under another key, so that no script takes agreement for accuracy.
    scores = (
        measures
        if has_truth
        else {**{name: measures[name] for name in _NEED_NO_TRUTH}, "agreement": measures}
    )
    return {**scores, "frames": run.scorer.frames, "settings": asdict(run.settings)}
