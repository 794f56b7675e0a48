"""The networks in 8-bit integers against PyTorch's float32, in each build that this CPU can run."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from conftest import recalled
from torch import nn

from vmde_ros import kernels
from vmde_ros.depth.evidence import PatternCache, evidence_from, match_inputs
from vmde_ros.depth.view_selection import select_views
from vmde_ros.kernels.int8 import Int8Block, Int8Convolution, Int8Linear, quantise
from vmde_ros.kernels.parallax import Int8Parallax
from vmde_ros.networks.dinov2 import TransformerBlock
from vmde_ros.networks.multi_view import BUNDLED, ParallaxNetwork
from vmde_ros.networks.single_image import HEAVY_PARTS, load_single_image
from vmde_ros.tracking.tracker import Tracker


@pytest.fixture(autouse=True)
def _inferring():
    with torch.inference_mode():
        yield


def relative_error(found, expected):
    assert found.shape == expected.shape
    return float((found - expected).norm() / expected.norm())


@pytest.mark.parametrize("rows, inputs, outputs", [(1, 3, 1), (67, 50, 70), (5, 384, 32)])
def test_linear_layers_of_any_size(each_build, rows, inputs, outputs):
    layer, x = nn.Linear(inputs, outputs), torch.randn(1, rows, inputs)
    x *= torch.logspace(-1, 3, rows)[:, None]
    found = Int8Linear(layer.weight, layer.bias)(x)
    assert max(map(relative_error, found[0], layer(x)[0])) < 0.04


def test_a_helper_thread_changes_no_bit(each_build):
    block, convolution = Int8Block(TransformerBlock(96)), Int8Convolution(nn.Conv2d(8, 24, 3))
    tokens, maps = torch.randn(1, 301, 96), torch.randn(1, 8, 37, 41)
    with ThreadPoolExecutor(1, initializer=kernels.compiled.take_helper) as thread:
        for layer, x in [(block, tokens), (convolution, maps)] * 20:
            assert torch.equal(thread.submit(layer, x).result(), layer(x))


@pytest.mark.parametrize("shape", [(3, 21, 4, 2, 1), (24, 40, 3, 1, 1), (32, 16, 1, 1, 0)])
def test_convolutions_of_any_size(each_build, shape):
    layer, x = nn.Conv2d(*shape), torch.randn(1, shape[0], 13, 9) + 1
    assert relative_error(Int8Convolution(layer)(x), layer(x)) < 0.03


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_sums_do_not_overflow(each_build, sign):
    weight, x = sign * (1 + torch.rand(64, 32) / 20), torch.ones(2, 32)
    found = Int8Linear(weight, torch.zeros(64))(x)
    np.testing.assert_allclose(found, x @ weight.T, rtol=0.04)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_what_is_not_finite_does_not_become_a_number(each_build, bad):
    x = torch.rand(1, 4, 6, 6)
    x[0, 1, 2, 3] = bad
    assert not Int8Convolution(nn.Conv2d(4, 4, 3))(x).isfinite().any()


def test_attention_and_gelu(each_build):
    qkv, attended = 2 * torch.randn(23, 3, 2, 32), torch.empty(23, 2, 32)
    kernels.compiled.attention(qkv.numpy(), attended.numpy())
    expected = nn.functional.scaled_dot_product_attention(*qkv.permute(1, 2, 0, 3))
    np.testing.assert_allclose(attended, expected.transpose(0, 1), atol=5e-3)
    values = torch.linspace(-50, 50, 10001)
    expected = nn.functional.gelu(values)
    kernels.compiled.gelu(values.numpy())
    np.testing.assert_allclose(values, expected, atol=5e-4)


def test_a_transformer_block(each_build):
    block, tokens = TransformerBlock(96), torch.randn(2, 20, 96)
    assert relative_error(Int8Block(block)(tokens) - tokens, block(tokens) - tokens) < 0.04


def test_the_parallax_network(each_build, shots):
    tracker = Tracker()
    window = [tracker.track(shot.frame) for shot in shots[:6]][-1]
    matching = match_inputs(window, select_views(window), PatternCache())
    evidence = evidence_from(matching, recalled(shots[5], 0.05), recalled(shots[4], 0.15))
    network = ParallaxNetwork.load(BUNDLED, torch.device("cpu"))
    log_depth, stddev = network(*evidence)[:2]
    found = Int8Parallax(network)(*evidence)
    assert ((found[0] - log_depth).abs() / stddev).mean() < 0.05
    assert (found[1] / stddev).log().abs().mean() < 0.04


def test_the_single_image_network(encoder, shots):
    network, frame = load_single_image(encoder), shots[0].frame
    rounded, given = (
        deepcopy(network),
        (frame.body_from_camera[2, :3], 0.01, frame.footprint_height),
    )
    quantise(rounded, HEAVY_PARTS)
    expected, found = (
        each.predict(frame.image, frame.camera, *given) for each in (network, rounded)
    )
    assert ((found.log_depth - expected.log_depth).abs() / expected.stddev).mean() < 0.25
    assert (found.floor - expected.floor).abs().mean() < 0.01
