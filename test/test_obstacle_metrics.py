from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from exact_world import FAR_WALL, FLOOR, box, estimate_of, mapped, points_of

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_truth
from vmde_ros.bags.writer import BUILDER, new_bag
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.report import write_report
from vmde_ros.evaluation.scoring import against_truth
from vmde_ros.evaluation.true_obstacles import TruthKind
from vmde_ros.evaluation.verdict import Outcome, verdicts
from vmde_ros.geometry.pose import rigid
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import robot_messages

WALL = [FLOOR, box((1.5, 2), (-9, 9), (0, 9))]


def record_of(estimates, truths):
    record = RunRecord("run", Settings())
    for estimate, truth in zip(record.counting(estimates), truths, strict=True):
        record.add(estimate, points_of(truth)[::2, ::2].reshape(-1, 3))
    return record


@pytest.fixture(scope="module")
def drive():
    return mapped(*(estimate_of(WALL, x) for x in np.linspace(0, 0.45, 10)))


@pytest.mark.parametrize(
    ("scan", "free", "expected"),
    [
        (1.0, 1.0, (1, 0, 0, 1)),
        (1.3, 1.3, (0, 0, 1, 1)),
        (0.6, 0.5, (1, 1, 0, 0.5)),
        (np.inf, 0.0, (0, 0, 0, 0)),
    ],
)
def test_measures_of_scans_that_are_a_multiple_of_the_truth(drive, scan, free, expected):
    estimate = drive[0]
    true = 1.5 / np.maximum(np.cos(np.radians(np.arange(-180, 180))), 0.01)
    stated = replace(estimate.obstacles, scan=scan * true, free=free * true)
    measures = record_of([replace(estimate, obstacles=stated)], [estimate]).measures()
    found = [measures[name] for name in ("seen", "phantom", "false_free", "free_reach")]
    assert found == pytest.approx(expected, abs=0.02)


def test_a_good_drive_is_green_and_its_report_leads_with_obstacles(drive, tmp_path):
    record = record_of(drive, drive)
    assert [verdict.outcome for verdict in verdicts(record)] == [Outcome.HELD] * 2
    measures = record.measures()
    assert measures["longest_blind"] == 0 and 1.4 < measures["first_seen"] < 1.8
    write_report(tmp_path / "report.html", "title", "", [record])
    page = (tmp_path / "report.html").read_text()
    assert page.index("Free space kept") < page.index("The mask kept") < page.index("from above")


def test_blind_frames_count_and_are_not_green(drive):
    empty = {"obstacles": None, "mask": np.zeros_like(drive[0].mask)}
    record = record_of([*drive[:3], *(replace(each, **empty) for each in drive[3:])], drive)
    measures = record.measures()
    assert measures["longest_blind"] == pytest.approx(0.3)
    assert (measures["empty_mask"], measures["longest_empty"]) == pytest.approx((7 / 9, 0.7))
    assert [verdict.outcome for verdict in verdicts(record)] == [Outcome.WEAK] * 2


def test_three_percent_kept_is_not_green_and_two_frames_give_no_verdict(drive):
    mask = np.indices(drive[0].mask.shape)[0] < 6
    sparse = record_of([replace(each, mask=mask) for each in drive], drive)
    assert sparse.measures()["precision"] == 1 and verdicts(sparse)[1].outcome is Outcome.WEAK
    assert [each.headline for each in verdicts(record_of(drive[:2], drive[:2]))] == ["No verdict."]


def test_a_missed_obstacle_breaks_the_promise(drive):
    truths = [
        estimate_of([*WALL, box((1, 1.1), (-0.1, 0.1), (0, 0.3))], x)
        for x in np.linspace(0, 0.45, 10)
    ]
    assert verdicts(record_of(drive, truths))[0].outcome is Outcome.BROKEN


def test_outlines_are_scored_apart():
    truth = estimate_of([FLOOR, FAR_WALL, box((1.5, 1.55), (-0.03, 0.03), (0.4, 1))])
    missed = estimate_of([FLOOR, FAR_WALL])
    near = truth.depth < missed.depth
    measures = record_of([replace(truth, mask=~near)], [truth]).measures()
    assert 1 - measures["outline_kept"] > 3 * (1 - measures["kept"]) > 0
    assert measures["seen"] is None


def test_a_laser_scan_serves_as_truth(tmp_path):
    bearings = np.radians(np.arange(-60.0, 60))
    with new_bag(tmp_path / "bag") as bag:
        for number in range(3):
            stamp, frame = number * 10**8 + 10**9, estimate_of(WALL).frame
            shot = SimpleNamespace(frame=replace(frame, stamp=stamp))
            messages = robot_messages(BUILDER, shot)
            messages["/scan"] = BUILDER.scan(stamp, "laser", bearings, 1.3 / np.cos(bearings), 9.0)
            for child, pose in (
                ("camera", frame.body_from_camera),
                ("laser", rigid(np.eye(3), (0.2, 0, 0.2))),
            ):
                bag.write("/tf_static", stamp, BUILDER.transform(0, "base_link", child, pose))
            for topic, message in messages.items():
                bag.write(topic, stamp, message)
    exact, record = mapped(estimate_of(WALL))[0], RunRecord("run", Settings(), TruthKind.SCAN)
    with Bag(tmp_path / "bag") as bag:
        choice = TopicChoice(truth="/scan")
        playback = Playback(bag, choice, Settings(working_pixels=exact.depth.size))
        estimates = record.counting(replace(exact, frame=each) for each in playback.frames())
        for estimate, points in against_truth(playback, estimates, find_truth(bag, choice)):
            record.add(estimate, points)
    measures = record.measures()
    assert measures["abs_rel"] < 0.01 and measures["free_reach"] > 0.75
    assert (measures["seen"], measures["false_free"], measures["phantom"]) == (1, 0, None)
