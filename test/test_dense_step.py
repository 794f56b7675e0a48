"""The dense kernels against their plain versions, and gradients through all of them."""

import pytest
import torch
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
