import numpy as np
import pytest
import torch
from scipy import stats

from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.metrics import Samples, Scorer, frame_measures
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.training.stddev_fit import fit_variance


def samples(depth, stddev, kept=None):
    depth = np.array(depth, float)
    kept = np.array(kept or [False] * len(depth))
    return Samples(np.full(len(depth), 10.0), depth, np.array(stddev, float), kept * 1.0, kept)


def test_measures_of_a_worked_example():
    scorer = Scorer(tolerance=0.1)
    scorer.add(samples([10.5, 13, 8.5, np.nan], [1, 1, 1, np.nan], [True, True, False, False]))
    scorer.add(Samples.missing(np.full(6, 5.0)))
    measures = scorer.measures()
    assert measures["abs_rel"] == pytest.approx(((0.05 + 0.3 + 0.15 + 1) / 4 + 1) / 2)
    assert measures["delta1"] == pytest.approx(0.25)
    assert measures["band95"] == pytest.approx(2 / 3)
    assert (measures["kept"], measures["precision"], measures["too_far"]) == (0.2, 0.5, 0.5)


def test_an_empty_mask_has_no_precision():
    scorer = Scorer(tolerance=0.1)
    scorer.add(samples([10], [1]))
    assert scorer.measures()["precision"] is None


def test_sparsification_of_uniform_errors():
    error = np.linspace(0, 0.4, 5000)
    depth = 10 * (1 + error)
    perfect, backward = (frame_measures(samples(depth, depth * key)) for key in (error, 1 - error))
    assert (perfect["ause"], perfect["aurg"]) == pytest.approx((0, 0.1), abs=1e-3)
    assert (backward["ause"], backward["aurg"]) == pytest.approx((0.196, -0.096), abs=1e-3)


@pytest.mark.parametrize(("outside", "abs_rel"), [(5, 0.0), (24, 0.2)])
def test_only_five_percent_may_be_trimmed(outside, abs_rel):
    frame = Frame(0, "", np.zeros((4, 4, 3), np.uint8), Pinhole(4, 4, 4, 4, 1.5, 1.5), np.eye(4))
    ones = np.ones((4, 4))
    points = np.array([[0, 0, 80.0]] * (100 - outside) + [[500, 0, 80.0]] * outside)
    capped = Samples.at(DepthEstimate(frame, 200 * ones, ones, ones, ones > 0, ()), points)
    assert frame_measures(capped)["abs_rel"] == pytest.approx(abs_rel)


@pytest.mark.parametrize(("stddev", "tolerance"), [(0.03, 0.05), (0.06, 0.1), (0.4, 0.3)])
def test_reliability_is_the_chance_of_being_within_the_tolerance(stddev, tolerance):
    errors = stats.t(4).rvs(400_000, random_state=0) * stddev / np.sqrt(2)
    expected = np.mean(np.abs(np.expm1(errors)) <= tolerance)
    assert within_tolerance(torch.tensor(stddev), tolerance) == pytest.approx(expected, abs=0.003)
    assert within_tolerance(torch.tensor(1e-4), tolerance) == pytest.approx(0.994, abs=1e-4)
    assert np.mean(np.abs(errors) <= 1.96 * stddev) == pytest.approx(0.95, abs=0.002)


def test_calibration_finds_the_cue_that_matters():
    cues = torch.rand(20_000, 3)
    errors = 0.2 * cues[:, 1] * torch.distributions.StudentT(4).sample((20_000,)) / np.sqrt(2)
    weights = fit_variance(errors, cues)
    assert weights[1] > 3 * max(weights[0], weights[2])
    assert (
        errors.abs() <= 1.96 * (cues**2 @ weights).sqrt()
    ).float().mean().item() == pytest.approx(0.95, abs=0.002)
