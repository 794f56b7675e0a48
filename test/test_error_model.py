"""The error model's rules, and the command that fits it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import SMALL_CAMERA

from vmde_ros.arrays import floats
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_truth
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.cues import Cues, SingleImage, doubting_a_fixed_floor, floor_plane, gather_cues
from vmde_ros.depth.error_model import ErrorModel
from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.evaluation.metrics import Samples, Scorer
from vmde_ros.evaluation.scoring import against_truth
from vmde_ros.geometry.floor import Floor
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.training.error_fit import START, fit, scores
from vmde_ros.training.error_samples import TruePoints, gather


def cues(**values):
    """Of a pixel at 1 m that both sources agree on, unless told otherwise."""
    stddevs = {"motion_stddev": 0.025, "single_stddev": 0.15, "ratio_stddev": 0.03}
    scales = {"motion_scale_stddev": 0.01, "single_scale_stddev": 0.05, "knows_metres": 1.0}
    floor = {"plane": 9.0, "plane_stddev": UNKNOWN, "farthest": 9.0}
    values = dict.fromkeys(Cues._fields, 0.0) | stddevs | scales | floor | values
    return Cues(**{name: torch.as_tensor(value) for name, value in values.items()})


def is_kept(**values):
    belief, shared = ErrorModel.load().predict(cues(**values))
    return within_tolerance(torch.hypot(belief.stddev, shared), 0.1) >= 0.9


def test_sure_parallax_leaves_the_mask_beyond_the_floor_or_far_from_the_single_image():
    assert is_kept() and is_kept(single=0.1)
    assert not is_kept(single=-0.7) and not is_kept(single=0.7)
    assert not is_kept(farthest=-0.3)


def test_a_drop_is_not_moved_up_to_the_floor():
    belief, _ = ErrorModel.load().predict(cues(farthest=-0.3))
    assert belief.log_depth == pytest.approx(0, abs=0.01) and belief.stddev < 0.2


def test_what_looks_like_floor_is_drawn_to_its_plane_unless_parallax_refutes_that():
    floor = {"on_floor": 0.99, "plane": 0.08, "plane_stddev": 0.02}
    unsure = {"motion_stddev": 0.15, "single_stddev": 0.1}
    assert is_kept(**floor, **unsure) and not is_kept(**floor | {"on_floor": 0.1}, **unsure)
    drawn, _ = ErrorModel.load().predict(cues(**floor, **unsure))
    assert drawn.log_depth == pytest.approx(0.08, abs=0.02)
    low_box, _ = ErrorModel.load().predict(cues(**floor | {"plane": 0.2}))
    assert low_box.log_depth == pytest.approx(0, abs=0.01)


def test_poor_parallax_does_not_rescale_a_single_image_that_knows_metres():
    poor = {"motion": -1.0, "motion_stddev": 0.45, "ratio": 1.0, "ratio_stddev": 0.45}
    assert ErrorModel.load().predict(cues(**poor))[0].log_depth > -0.2
    assert ErrorModel.load().predict(cues(**poor, knows_metres=0.0))[0].log_depth < -0.95


def test_the_fit_finds_the_true_size_of_the_errors():
    stddev = torch.logspace(-1.7, -0.5, 8000)
    given = cues(motion_stddev=stddev, single_stddev=UNKNOWN, ratio_stddev=UNKNOWN)
    errors = 2 * stddev * torch.distributions.StudentT(4).sample((8000,)) / 2**0.5
    spread = Cues(*(each.expand(4, 8000) for each in given))
    points = TruePoints(spread, torch.full((4, 8000), 0.25), errors, torch.zeros(8000))
    before, after = scores(START, points), scores(fit([points]), points)
    assert before["band95"] < 0.85 and before["precision"] < 0.9
    assert 0.92 < after["band95"] < 0.98 and after["precision"] > 0.9 and after["kept"] > 0.05


def test_the_gathered_cues_score_as_the_pipeline_does(short_bag):
    settings = Settings(encoder="none", working_pixels=SMALL_CAMERA.width * SMALL_CAMERA.height)
    scorer, choice = Scorer(0.1), TopicChoice(None, None, None, None)
    with Bag(short_bag) as bag:
        playback = Playback(bag, choice, settings)
        estimates = map(Pipeline(settings=settings).process_frame, playback.frames())
        for estimate, points in against_truth(playback, estimates, find_truth(bag, choice)):
            scorer.add(Samples.at(estimate, points[::7]))
    gathered = scores(ErrorModel.load(), gather(short_bag, settings))
    assert gathered == pytest.approx({name: scorer.measures()[name] for name in gathered}, abs=0.03)


def test_a_vehicle_that_is_most_of_what_matches_does_not_rescale_the_single_image():
    alongside = {"motion": 0.4, "ratio": -0.4, "single_stddev": 0.08}
    assert not is_kept(**alongside) and is_kept(**alongside, knows_metres=0.0)


def test_a_floor_that_stays_put_is_unsure_and_what_a_turn_shows_is_only_guessed():
    zeros = torch.zeros(1, 1, 40, 60)
    motion, single, floor = Belief(zeros, zeros + 0.02), Belief(zeros, zeros + 0.03), zeros + 1
    unseen = zeros > 0
    floor[..., 32:, 20:], unseen[..., :10] = torch.nan, True
    single.stddev[unseen], motion.stddev[..., :5] = UNKNOWN, UNKNOWN
    known = SingleImage(single, floor, unseen, floats(0.05), floats(1))
    found = gather_cues(motion, floats(0.01), floats(0), known, torch.zeros(3, 3))
    stddev = doubting_a_fixed_floor(ErrorModel.load().predict(found)[0], known).stddev[0, 0]
    assert stddev[34:, 24:].min() > 0.07 and stddev[:20, 10:].max() < 0.04
    assert (stddev[:, :5] == UNKNOWN).all() and 0.4 < found.single_stddev[0, 0, 0, 7] < 1


def cues_without_single_image(floor, traffic):
    """Of a level camera 1 m above the floor, that faces a wall 3 m away."""
    plane = floor_plane(floor, SMALL_CAMERA, 0.0)
    rays = SMALL_CAMERA.resized(SMALL_CAMERA.width // 2, SMALL_CAMERA.height // 2).rays()
    log_depth = -rays[1].clamp(min=1 / 3).log()[None, None]
    motion = Belief(log_depth, torch.full_like(log_depth, 0.03))
    return gather_cues(motion, floats(0.01), floats(traffic), None, plane)


LEVEL = Floor(np.array([0, -1.0, 0]), 1.0, 0.005, 0.01)


def test_among_traffic_parallax_alone_vouches_for_the_floor_but_not_for_what_stands():
    def kept(traffic):
        belief, _ = ErrorModel.load().predict(cues_without_single_image(LEVEL, traffic))
        mask = within_tolerance(belief.stddev, 0.1)[0, 0] >= 0.9
        return bool(mask[0].any()), bool(mask[-1].all())

    assert kept(0.0) == (True, True) and kept(0.02) == (False, True)


def test_a_height_that_parallax_has_hardly_measured_makes_the_plane_vague():
    stated, measured = (
        cues_without_single_image(floor, 0.0).plane_stddev[0, 0, -1]
        for floor in (LEVEL, replace(LEVEL, unconfirmed_height=0.2))
    )
    assert (stated < 0.02).all() and (measured > 0.2).all()
