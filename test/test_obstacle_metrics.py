from dataclasses import replace

import numpy as np
import pytest
from exact_world import FAR_WALL, FLOOR, box, estimate_of, mapped, points_of

from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.report import write_report
from vmde_ros.evaluation.verdict import Outcome, verdicts
from vmde_ros.settings import Settings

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
