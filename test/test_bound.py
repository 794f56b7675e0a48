"""Each part of the method against an answer that was found another way."""

import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_normal

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.covariance import point_covariance, squared_mahalanobis
from vmde_ros.geometry.pose import relative, rigid
from vmde_ros.geometry.warp import warp
from vmde_ros.networks.site_network import to_tensor
from vmde_ros.training import bound
from vmde_ros.training.augmentation import Shuffle
from vmde_ros.training.reconstruction import PHOTOMETRIC, reconstruction_error
from vmde_ros.training.transport import sinkhorn

CAMERA = Pinhole(64, 48, 50.0, 55.0, 30.0, 25.0)
RAY_STDDEV = (0.01, 0.02)


def random_cloud(count):
    rays = torch.cat([0.4 * torch.randn(1, count, 2), torch.ones(1, count, 1)], dim=-1)
    depth = 2 + 3 * torch.rand(1, count)
    return bound.Cloud(rays, depth, depth * (0.02 + 0.05 * torch.rand(1, count)), RAY_STDDEV)


def covariance_matrix(rays, *others):
    entries = torch.stack(point_covariance(rays[..., 0], rays[..., 1], *others), dim=-1)
    return entries[..., torch.tensor([[0, 1, 2], [1, 3, 4], [2, 4, 5]])]


def gaussians(cloud):
    means = cloud.rays * cloud.depth[..., None]
    covariances = covariance_matrix(cloud.rays, cloud.depth, cloud.stddev, cloud.ray_stddev)
    return means[0].double().numpy(), covariances[0].double().numpy()


def test_covariance_matches_monte_carlo():
    random = np.random.default_rng(0)
    pixels = random.normal((50, 10), (0.8, 1.5), (400_000, 2))
    points = CAMERA.unproject(pixels) * random.normal(4, 0.2, (len(pixels), 1))
    ray = torch.from_numpy(CAMERA.unproject(np.array([50.0, 10.0])))
    spread = (0.8 / CAMERA.fx, 1.5 / CAMERA.fy)
    covariance = covariance_matrix(ray, torch.tensor(4.0), torch.tensor(0.2), spread)
    np.testing.assert_allclose(covariance, np.cov(points.T), rtol=0.02)


def test_distance_matches_an_explicit_inverse():
    cloud, points = random_cloud(6), torch.randn(1, 5, 3) + torch.tensor([0, 0, 3.0])
    means, covariances = gaussians(cloud)
    offsets = points[0].numpy()[:, None] - means
    expected = np.einsum("ija,jab,ijb->ij", offsets, np.linalg.inv(covariances), offsets)
    distance = squared_mahalanobis(points, cloud.rays, cloud.depth, cloud.stddev, RAY_STDDEV)
    np.testing.assert_allclose(distance[0], expected, rtol=1e-3)


def test_posterior_is_the_gaussian_moved_by_the_pose():
    one = random_cloud(1)
    many = bound.Cloud(
        *(x.repeat_interleave(300_000, 1) for x in (one.rays, one.depth, one.stddev)), RAY_STDDEV
    )
    rotation, shift = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix(), [0.5, -1, 2]
    pose = torch.from_numpy(rigid(rotation, shift)).float()[None]
    samples = bound.sample_posterior(many, pose)[0].double().numpy()
    (mean,), (covariance,) = gaussians(one)
    np.testing.assert_allclose(samples.mean(axis=0), rotation @ mean + shift, atol=2e-3)
    np.testing.assert_allclose(np.cov(samples.T), rotation @ covariance @ rotation.T, atol=2e-4)


def test_entropy_matches_scipy():
    cloud = random_cloud(5)
    expected = np.mean(
        [multivariate_normal(m, c).entropy() for m, c in zip(*gaussians(cloud), strict=True)]
    )
    constant = 1.5 * np.log(2 * np.pi * np.e)
    assert bound.entropy(cloud, torch.full((1, 5), 0.2)).item() + constant == pytest.approx(
        expected, abs=1e-3
    )


def test_prior_term_is_the_log_density_of_the_matched_points():
    rays = CAMERA.rays()[:, ::16, ::16].flatten(1).T[None]
    count = rays.shape[1]
    cloud = bound.Cloud(rays, torch.full((1, count), 3.0), torch.full((1, count), 0.1), RAY_STDDEV)
    samples = bound.sample_posterior(cloud, torch.eye(4)[None])
    pairs = zip(samples[0].numpy(), *gaussians(cloud), strict=True)
    expected = np.mean([multivariate_normal(m, c).logpdf(x) for x, m, c in pairs])
    mass = torch.full((1, count), 1 / count)
    term = bound.expected_log_prior(samples[:, torch.randperm(count)], mass, cloud, mass)
    assert term.item() - 1.5 * np.log(2 * np.pi) == pytest.approx(expected, abs=1e-3)


def test_transport_finds_the_exact_assignment():
    cost, mass = torch.rand(1, 12, 12), torch.full((1, 12), 1 / 12)
    plan = sinkhorn(cost, mass, mass, epsilon=0.002, iterations=3000)[0]
    rows, columns = linear_sum_assignment(cost[0])
    assert plan.argmax(dim=1).tolist() == columns.tolist()
    assert (plan * cost[0]).sum() - cost[0][rows, columns].mean() < 2e-3


def test_points_without_mass_are_not_matched():
    rows, columns = torch.tensor([[0.5, 0, 0.5]]), torch.tensor([[0, 0.25, 0.75]])
    plan = sinkhorn(torch.rand(1, 3, 3), rows, columns, epsilon=0.5, iterations=50)
    torch.testing.assert_close(plan.sum(dim=2), rows, atol=1e-5, rtol=0)
    torch.testing.assert_close(plan.sum(dim=1), columns, atol=1e-5, rtol=0)


def wall_bound(depth, relative_stddev=0.05):
    """A wall 3 m from the first view and 2 m from the second, believed `depth` / 3 as far."""
    torch.manual_seed(0)
    maps = [torch.full((32, 1, 48, 64), depth * share) for share in (1, 2 / 3)]
    first, second = (
        bound.strided_cloud(d, d * relative_stddev, torch.ones(1, 1, 48, 64), CAMERA) for d in maps
    )
    second_from_first = torch.from_numpy(rigid(np.eye(3), [0, 0, -1])).float().expand(32, 4, 4)
    return bound.cloud_bound(first, second, second_from_first, CAMERA).mean().item()


def test_cloud_bound_is_highest_at_the_metric_depth():
    assert wall_bound(3.0) > max(wall_bound(2.0), wall_bound(6.0)) + 1


def test_log_determinants_cancel_so_that_sigma_does_not_drift():
    assert wall_bound(3.0, 0.002) == pytest.approx(wall_bound(3.0, 0.02), abs=0.1)


@pytest.fixture
def two_views(shots):
    view, source = shots[4], shots[6]
    images = [to_tensor(shot.frame.image[None], "cpu") for shot in (view, source)]
    pose = torch.from_numpy(relative(source.world_from_camera, view.world_from_camera)).float()
    return *images, pose[None], torch.from_numpy(view.depth)[None, None], view.frame.camera


def test_warp_shifts_a_wall_by_its_disparity():
    source = torch.rand(1, 3, 48, 64)
    sideways = torch.from_numpy(rigid(np.eye(3), [0.2, 0, 0])).float()[None]
    redrawn, visible = warp(source, torch.full((1, 1, 48, 64), 2.0), sideways, CAMERA)
    torch.testing.assert_close(redrawn[..., :-5], source[..., 5:], atol=1e-4, rtol=0)
    assert visible[..., :-5].all() and not visible[..., -5:].any()


@pytest.mark.parametrize("photometric", PHOTOMETRIC.values())
def test_reconstruction_is_best_at_the_true_depth_and_pushes_sigma_down(two_views, photometric):
    image, source, pose, depth, camera = two_views

    def error(depth):
        return reconstruction_error(
            image, source[None], pose[None], depth, camera, photometric
        ).mean()

    assert error(depth) < min(error(0.7 * depth), error(1.4 * depth))
    spread = torch.tensor(0.15, requires_grad=True)
    error(bound.sample_depth(depth, spread * depth)).backward()
    assert spread.grad > 0


def test_a_shuffle_can_be_undone():
    images = torch.rand(6, 3, 8, 20)
    for shuffle in [Shuffle(images) for _ in range(8)]:
        assert torch.equal(shuffle.undo(shuffle.apply(images)), images)
