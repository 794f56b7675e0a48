"""A fast camera's pictures take the last estimate, unless they show something new."""

from dataclasses import replace

import numpy as np
import pytest

from vmde_ros.frame import NANOSECONDS
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.tour import CAMERA, room_tour

PERIOD = NANOSECONDS // 30


@pytest.fixture(scope="module")
def fast_shots():
    return list(room_tour(80, 0, CAMERA.resized(256, 192), 30, 0.4).shots())


def new_pipeline(shots):
    return Pipeline(settings=Settings(camera_height=float(shots[0].frame.body_from_camera[2, 3])))


def after(shots):
    pipeline = new_pipeline(shots)
    return pipeline, [pipeline.process_frame(shot.frame) for shot in shots]


def test_carried_estimates_are_as_good_as_fresh_ones(fast_shots):
    _, estimates = after(fast_shots)
    kept, wrong = {False: [], True: []}, {False: [], True: []}
    for estimate, shot in zip(estimates[54:], fast_shots[54:], strict=True):
        assert estimate.frame.stamp == shot.frame.stamp and estimate.obstacles
        assert (estimate.reliability[estimate.mask] >= 0.9).all()
        kept[estimate.is_carried].append(estimate.mask.mean())
        wrong[estimate.is_carried] += [np.abs(estimate.depth / shot.depth - 1)[estimate.mask] > 0.1]
    assert 6 <= len(kept[False]) < len(kept[True])
    assert np.mean(kept[True]) > 0.85 * np.mean(kept[False]) > 0.1
    assert np.concatenate(wrong[True]).mean() < np.concatenate(wrong[False]).mean() + 0.01


def test_overlapping_stages_carry_the_same(fast_shots):
    _, expected = after(fast_shots[:15])
    found = new_pipeline(fast_shots).process_frames(shot.frame for shot in fast_shots[:15])
    for one, other in zip(found, expected, strict=True):
        assert one.is_carried == other.is_carried
        np.testing.assert_array_equal(one.depth, other.depth)


@pytest.mark.parametrize("stands", [False, True])
def test_what_steps_in_is_noticed_in_that_very_frame(fast_shots, stands):
    last = max(n for n, each in enumerate(after(fast_shots[:30])[1]) if not each.is_carried)
    pipeline, _ = after(fast_shots[: last + 1])
    frame = fast_shots[last + (not stands)].frame
    frame = replace(frame, stamp=fast_shots[last].frame.stamp + PERIOD)
    assert pipeline.process_frame(frame).is_carried
    image = frame.image.copy()
    image[90:150, 110:135] = 255, 0, 255
    entered = pipeline.process_frame(replace(frame, stamp=frame.stamp + PERIOD, image=image))
    assert not entered.is_carried and entered.changed[90:150, 110:135].all()
    assert not entered.mask[90:150, 110:135].any()


def test_a_new_setting_holds_at_once(fast_shots):
    pipeline, frame = new_pipeline(fast_shots), fast_shots[0].frame
    pipeline.process_frame(frame)
    pipeline.settings = replace(pipeline.settings, tolerance=0.2)
    later = (replace(frame, stamp=frame.stamp + n * PERIOD) for n in (1, 2))
    assert [pipeline.process_frame(each).is_carried for each in later] == [False, True]


def test_what_the_caller_writes_into_an_estimate_is_not_carried(fast_shots):
    last = max(n for n, each in enumerate(after(fast_shots[:30])[1]) if not each.is_carried)
    pipeline, (*_, fresh) = after(fast_shots[: last + 1])
    fresh.depth[:] = 0.001
    later = pipeline.process_frame(replace(fresh.frame, stamp=fresh.frame.stamp + PERIOD))
    assert later.is_carried and np.nanmedian(later.depth) > 1
