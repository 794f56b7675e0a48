"""The dense kernels against their plain versions, and gradients through all of them."""

import pytest
import torch
from conftest import recalled
from torch.nn import functional

from vmde_ros.arrays import floats
from vmde_ros.depth.anchor import Anchor, Motion
from vmde_ros.depth.change import appearance
from vmde_ros.depth.cost_volume import matching_costs, plain_matching_costs
from vmde_ros.depth.error_model import ErrorModel
from vmde_ros.depth.evidence import PatternCache
from vmde_ros.depth.measurement import measure, measurement_inputs
from vmde_ros.depth.memory import Memory, recall_memory
from vmde_ros.depth.scale_alarm import fading_after
from vmde_ros.depth.step import StepInputs, Update, step
from vmde_ros.depth.view_selection import select_views
from vmde_ros.geometry.neighbourhood import box_max, box_sum
from vmde_ros.networks.multi_view import BUNDLED, ParallaxNetwork
from vmde_ros.pipeline import Pipeline

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def windows(shots):
    """From the pipeline, so that every cache was first filled in inference mode."""
    pipeline = Pipeline()
    return [pipeline.process_frame(shot.frame).window for shot in shots[:7]][-2:]


def inputs_of(window):
    return measurement_inputs(window, select_views(window), PatternCache())


def test_the_fast_cost_volume_is_the_plain_one(windows):
    matching = inputs_of(windows[0]).matching
    arguments = matching.view, matching.sources, matching.projections
    costs = matching_costs(*arguments)
    assert costs.std() > 0.05
    torch.testing.assert_close(costs, plain_matching_costs(*arguments), atol=1e-4, rtol=0)


def test_priors_lend_their_shape_and_not_their_scale(windows, shots):
    network, inputs = ParallaxNetwork.load(BUNDLED, CPU), inputs_of(windows[1])
    alone = measure(network, inputs).log_depth
    helped, scaled = (
        measure(network, inputs, recalled(shots[6], 0.04, scale), recalled(shots[6], 0.1, scale))
        for scale in (1.0, 1.5)
    )
    truth = recalled(shots[6], 0).belief.log_depth
    assert (helped.log_depth - truth).abs().mean() < 0.8 * (alone - truth).abs().mean()
    torch.testing.assert_close(helped, scaled, atol=1e-3, rtol=0)


def test_parallax_overrules_priors_that_have_missed_a_near_thing(windows, shots):
    network, inputs = ParallaxNetwork.load(BUNDLED, CPU), inputs_of(windows[1])
    alone, wrong = measure(network, inputs), recalled(shots[6], 0.1)
    truth, patch = wrong.belief.log_depth.clone(), (..., slice(30, 60), slice(5, 35))
    wrong.belief.log_depth[patch] += 0.6
    sure = alone.stddev[patch] < 0.06
    misled = measure(network, inputs, wrong, wrong)
    assert sure.sum() > 100
    assert ((misled.log_depth - truth)[patch][sure].abs() < 0.15).float().mean() > 0.9


def test_the_box_filters_are_pooling():
    maps = torch.randn(1, 2, 9, 11)
    torch.testing.assert_close(box_sum(maps, 5), 25 * functional.avg_pool2d(maps, 5, 1, 2))
    torch.testing.assert_close(box_max(maps, 5), functional.max_pool2d(maps, 5, 1, 2))


def test_gradients_reach_the_network_and_the_poses_through_the_memory(windows):
    network = ParallaxNetwork.load(BUNDLED, CPU)
    first, second = map(inputs_of, windows)
    first.matching.projections.requires_grad_()
    height, width, _ = first.matching.picture.shape
    pictures = [each.matching.picture[None] for each in (first, second)]

    def stepped(update, picture, remembered, measured, memory):
        stddev, rest = floats(0.02), (fading_after(0), floats(0), torch.zeros(3, 3), None, None)
        inputs = StepInputs(update, picture, remembered, stddev, measured, stddev, *rest)
        return step(ErrorModel.load().predict, None, inputs, memory)

    empty = Memory.empty(width, height, CPU)
    _, memory = stepped(Update.START, pictures[0], None, measure(network, first), empty)
    anchor = Anchor(windows[0].frames[-1].stamp, 1.0).moved(Motion.since(None, windows[1]))
    recalled = recall_memory(memory.maps, anchor.carry(windows[1]), appearance(pictures[1]))
    with torch.no_grad():
        measured = measure(network, second)
    depth, _ = stepped(Update.RENEW, pictures[1], recalled.belief, measured, memory)
    (depth.belief.log_depth + depth.belief.stddev).mean().backward()
    for gradient in (next(network.parameters()).grad, first.matching.projections.grad):
        assert gradient.isfinite().all() and gradient.abs().max() > 0
