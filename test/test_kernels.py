"""Each compiled kernel against its plain version, in each build that this CPU can run."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation, Slerp
from torch.utils._pytree import tree_leaves

from vmde_ros import kernels
from vmde_ros.arrays import floats
from vmde_ros.calibration import time_offset
from vmde_ros.depth.anchor import Carry
from vmde_ros.depth.belief import UNKNOWN, Belief, enlarged
from vmde_ros.depth.change import appearance
from vmde_ros.depth.cost_volume import matching_costs, plain_matching_costs
from vmde_ros.depth.cues import SingleImage, floor_plane, gather_cues
from vmde_ros.depth.error_model import ErrorModel
from vmde_ros.depth.evidence import halved
from vmde_ros.depth.memory import recall_memory, recall_single_image
from vmde_ros.depth.publishing import Demands, PublishingInputs, publishable
from vmde_ros.depth.step import Depth
from vmde_ros.estimate import DepthEstimate
from vmde_ros.geometry.floor import Floor
from vmde_ros.geometry.neighbourhood import box_sum
from vmde_ros.geometry.points import packed_colours
from vmde_ros.geometry.pose import relative, rigid
from vmde_ros.kernels.map import least_rows, polar, pursuit, running_max
from vmde_ros.messages.cloud import reliable_points
from vmde_ros.messages.pose_history import PoseHistory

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


def plain_and_compiled(function):
    plain = function()
    with torch.inference_mode():
        return plain, function()


def assert_nearly_all_close(found, expected, tolerance, share=1.0):
    """Where a threshold decides, rounding may decide otherwise."""
    assert found.shape == expected.shape
    assert np.isclose(found, expected, tolerance, tolerance, equal_nan=True).mean() >= share


@pytest.mark.parametrize("recall", [recall_memory, recall_single_image])
def test_a_map_is_recalled(shots, recall):
    old, new = shots[2], shots[5]
    pictures = [halved(shot.frame.image) for shot in (old, new)]
    pictures[1][20:40, 30:50] = 255 - pictures[1][20:40, 30:50]  # something has come into view
    pictures[1][-15:] = pictures[0][-15:]  # and something travels along
    pictures[1][:18, 6:] = pictures[0][:18, :-6]  # and something crosses
    before, seen = (appearance(torch.from_numpy(each)[None]) for each in pictures)
    log_depth = floats(np.log(halved(old.depth)))[None, None]
    stddev, floor = torch.rand(2, *log_depth.shape)
    stddev[..., 50:55, 10:20] = 10 * UNKNOWN
    extra = [floor] if recall is recall_single_image else []
    maps = torch.cat([log_depth, stddev / 10, before, *extra], dim=1)
    step = relative(new.world_from_camera, old.world_from_camera)
    carry, stored = Carry.along(step, 3.0, new.frame.camera), maps.clone()
    carry = carry._replace(
        flow=torch.tensor([-12 / before.shape[3], 0]).repeat(1, *before.shape[2:], 1)
    )

    plain, compiled = plain_and_compiled(lambda: recall(maps, carry, seen))
    assert 0.03 < plain.changed.float().mean() < 0.6 and torch.equal(maps, stored)
    for expected, found in zip(tree_leaves(plain), tree_leaves(compiled), strict=True):
        if expected is not None:
            assert_nearly_all_close(found, expected, 1e-3, share=0.995)


def test_box_sums():
    maps = torch.randn(1, 2, 3, 21)
    assert_nearly_all_close(*plain_and_compiled(lambda: box_sum(maps, 5)), 1e-5)


def test_the_published_maps_and_cloud(shots):
    frame = shots[0].frame
    log_depth = floats(np.log(halved(shots[0].depth)))[None, None]
    stddev = 0.01 + torch.rand_like(log_depth) / 15
    stddev[..., :9, :9], log_depth[..., 30, 30], stddev[..., 40, 40] = UNKNOWN, torch.nan, torch.nan
    ignored = torch.rand(shots[0].depth.shape) < 0.1
    demands = Demands(*floats([0.1, 0.9, 1.0, 4.0]))
    inputs = PublishingInputs(
        demands, *floats([0.1, 0.02]), ignored, packed_colours(frame.image), 3
    )

    def published():
        belief = enlarged(Belief(log_depth, stddev), ignored.shape)
        return publishable(Depth(belief, floats(0.01)), inputs, frame.camera)

    plain, compiled = plain_and_compiled(published)
    assert 0.1 < plain.mask.float().mean() < 0.8
    assert_nearly_all_close(compiled.maps, plain.maps, 1e-3, share=0.999)
    assert_nearly_all_close(compiled.mask, plain.mask, 0, share=0.999)
    points = reliable_points(DepthEstimate(frame, *plain.maps.numpy(), plain.mask.numpy(), ()), 3)
    assert len(points) == plain.mask[::3, ::3].sum()
    np.testing.assert_allclose(points, plain.points[: len(points)], rtol=1e-3, atol=1e-6)
    assert points[:, 3].tobytes() == plain.points[: len(points), 3].numpy().tobytes()


def test_poses_are_interpolated():
    history, turns = (
        PoseHistory("odometry", 1.0),
        Rotation.from_rotvec([[0.3, -1, 2], [0.3, -1.02, 2]]),
    )
    first, second = turns.as_quat()
    history.add(10**18, [1, 2, 3, *first])
    history.add(10**18 + 400, [5, 2, 3, *-second])
    poses = history.around(10**18 + np.array([-1, 0, 100, 400, 401]))
    assert np.isnan(poses[[0, -1]]).all()
    for pose, share in zip(poses[1:-1], (0, 0.25, 1), strict=True):
        expected = rigid(Slerp([0, 1], turns)(share).as_matrix(), [1 + 4 * share, 2, 3])
        np.testing.assert_allclose(pose, expected, atol=1e-6)


def test_the_misfit_of_time_offsets(shots):
    poses = np.stack([shot.world_from_camera for shot in shots])
    poses[3] = np.nan
    pixels = np.random.default_rng(0).uniform(0, 140, (2, 37, 2))
    pixels[1] = pixels[0] + pixels[1] / 30
    pair = time_offset._Pair((0, 1), shots[0].frame.camera.unproject(pixels), 150.0)
    expected = time_offset._plain_misfit(pair, poses[:-2], poses[2:])
    assert np.isnan(expected).sum() == 2
    np.testing.assert_allclose(time_offset._misfit(pair, poses[:-2], poses[2:]), expected, 1e-3)


def test_the_maps_loops_down_each_column():
    values = np.random.default_rng(0).normal(size=(9, 21)).astype(np.float32).round(1)
    values[:, 0], values[:7, 1] = np.inf, np.inf
    np.testing.assert_array_equal(least_rows(values), values.argsort(axis=0, kind="stable")[:3])

    most, current = np.abs(values[::-1]).clip(max=1) / 2, np.zeros(21)
    for target, limit, found in zip(values, most, pursuit(values, most, 1.234), strict=True):
        current += np.clip(target - current, -limit, limit) * (np.abs(target - current) < 1.234)
        np.testing.assert_allclose(found, current, atol=1e-6)

    values[4, 5] = np.nan
    np.testing.assert_array_equal(running_max(values[::-1]), np.maximum.accumulate(values[::-1]))


def test_the_maps_polar_coordinates():
    x, y = np.arange(-50, 51) / 10, np.arange(-30, 41)[:, None] / 7
    np.testing.assert_allclose(polar(x, y[:, 0]), [np.hypot(x, y), np.arctan2(y, x)], atol=1e-6)


@pytest.mark.parametrize("motion_stddev", [0.2, UNKNOWN])
def test_the_error_model_and_its_cues(shots, motion_stddev):
    frame, log_depth = shots[0].frame, floats(np.log(halved(shots[0].depth)))[None, None]
    motion, single = (
        Belief(
            log_depth + 0.2 * torch.randn_like(log_depth),
            0.01 + widest * torch.rand_like(log_depth),
        )
        for widest in (motion_stddev, 0.4)
    )
    motion.stddev[..., :20, :], single.stddev[..., :20] = UNKNOWN, UNKNOWN
    floor_probability, unseen = torch.rand_like(log_depth), torch.rand_like(log_depth) < 0.1
    known = SingleImage(single, floor_probability, unseen, floats(0.1), floats(1))
    floor = Floor(frame.body_from_camera[2, :3], frame.footprint_height, 0.01, 0.01)
    plane = floor_plane(floor, frame.camera, 0.0)
    # All differ, so that two which changed places would show.
    model = ErrorModel(*np.linspace(0.4, 1.6, len(ErrorModel._fields)))

    def predicted():
        cues = gather_cues(motion, floats(0.03), floats(0.5), known, plane)
        return cues, model.predict(cues)

    for expected, found in zip(*map(tree_leaves, plain_and_compiled(predicted)), strict=True):
        assert_nearly_all_close(found, expected, 2e-4, share=0.999)
