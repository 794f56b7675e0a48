"""What one training step minimises: the negative bound, and three terms that steady it."""

import torch
from torch import Tensor

from vmde_ros.backends.device import mixed_precision
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.warp import in_view, sample, sampling_grid
from vmde_ros.networks.site_network import SingleImageNetwork
from vmde_ros.training.augmentation import Shuffle, recoloured, with_obstacles
from vmde_ros.training.batches import Batch
from vmde_ros.training.bound import Cloud, cloud_bound, sample_depth, strided_cloud
from vmde_ros.training.options import TrainingOptions
from vmde_ros.training.reconstruction import PHOTOMETRIC, reconstruction_error, roughness

LANDMARK_WEIGHT = 1.0
SMOOTHNESS_WEIGHT = 0.05
OBSTACLE_WEIGHT = 0.6


def objective(network: SingleImageNetwork, batch: Batch, options: TrainingOptions) -> Tensor:
    depth, stddev = _predict(network, batch.images, batch.camera)
    loss = site_loss(depth, stddev, batch, options)
    loss = loss + OBSTACLE_WEIGHT * obstacle_error(network, batch, depth)
    return loss + SMOOTHNESS_WEIGHT * roughness(depth, batch.images)


def site_loss(depth: Tensor, stddev: Tensor, batch: Batch, options: TrainingOptions) -> Tensor:
    """The negative bound, and the error at the landmarks."""
    error = reconstruction_error(
        batch.images,
        batch.sources,
        batch.sources_from_view,
        sample_depth(depth, stddev),
        batch.camera,
        PHOTOMETRIC[options.reconstruction],
    )
    loss = (error * batch.usable).mean()
    if options.transport_weight:
        first, second = _halves(strided_cloud(depth, stddev, batch.usable, batch.camera))
        second_from_first = batch.sources_from_view[0, : len(first.depth)]
        bound = cloud_bound(first, second, second_from_first, batch.camera)
        loss = loss - options.transport_weight * bound.mean()
    return loss + LANDMARK_WEIGHT * landmark_error(depth, batch.landmarks, batch.camera)


def landmark_error(depth: Tensor, landmarks: Tensor, camera: Pinhole) -> Tensor:
    """Mean error of log depth at triangulated corners.

    Reconstruction sees only a pixel or two around the current depth; this pulls from afar.
    """
    x, y, triangulated, relative_stddev = landmarks.unbind(-1)
    grid = sampling_grid(torch.stack([x, y, torch.ones_like(x)], dim=1), camera)
    error = sample(depth.log(), grid[:, None])[:, 0, 0] - triangulated.log()
    weight = in_view(grid) / (relative_stddev + 0.05)
    return (weight * error.abs()).sum() / weight.sum().clamp(min=1e-6)


def obstacle_error(network: SingleImageNetwork, batch: Batch, depth: Tensor) -> Tensor:
    """Error on two pictures with invented obstacles, against the network's own depth beneath."""
    images, expected = with_obstacles(batch.images, depth.detach(), count=2)
    predicted, _ = _predict(network, images, batch.camera)
    return (predicted / expected).log().abs().mean()


def _predict(network: SingleImageNetwork, images: Tensor, camera: Pinhole) -> tuple[Tensor, Tensor]:
    shuffle = Shuffle(images)
    with mixed_precision(images.device):
        prediction = network(shuffle.apply(recoloured(images)), camera, shuffle.mirrored)
    return shuffle.undo(prediction.depth), shuffle.undo(prediction.stddev)


def _halves(cloud: Cloud) -> list[Cloud]:
    parts = zip(cloud.rays.chunk(2), cloud.depth.chunk(2), cloud.stddev.chunk(2), strict=True)
    return [Cloud(*part, cloud.ray_stddev, cloud.usable) for part in parts]
