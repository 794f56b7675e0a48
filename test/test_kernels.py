"""Each compiled kernel against its plain version, in each build that this CPU can run."""

import numpy as np
import pytest
import torch

from vmde_ros import kernels
from vmde_ros.depth.cost_volume import matching_costs, plain_matching_costs

pytestmark = pytest.mark.usefixtures("each_build")


@pytest.mark.parametrize(
    "qkv",
    [
        np.zeros((4, 3, 2, 16)),
        np.zeros((5, 3, 2, 16), np.float32),
        np.zeros((4, 3, 32), np.float32),
        np.zeros((4, 3, 2, 32), np.float32)[..., ::2],
        None,
    ],
    ids=["type", "shape", "rank", "strides", "no array"],
)
def test_an_array_that_does_not_fit_is_refused(qkv):
    with pytest.raises(ValueError, match="array"):
        kernels.compiled.attention(qkv, np.empty((4, 2, 16), np.float32))


@torch.inference_mode()
def test_the_cost_volume_up_to_and_beyond_the_borders():
    view, sources = 8 + torch.randn(12, 18), 8 + torch.randn(3, 24, 36)
    projections = torch.eye(3, 4) + 0.1 * torch.randn(3, 3, 4)
    projections[2, 2, 3] = -0.5  # the nearer planes lie behind this source
    expected = plain_matching_costs(view, sources, projections)
    assert 0.05 < (expected == 1).float().mean() < 0.9
    np.testing.assert_allclose(matching_costs(view, sources, projections), expected, atol=1e-3)
    assert (matching_costs(view, sources, projections * torch.nan) == 1).all()
