"""What adapting minimises: the negative bound, with the bundled network as the prior."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.backends.device import mixed_precision
from vmde_ros.geometry.warp import sample, sampling_grid
from vmde_ros.networks.single_image import SingleImageNetwork
from vmde_ros.networks.single_image_head import Head, Prediction, Viewpoint
from vmde_ros.training.augmentation import recoloured
from vmde_ros.training.batches import Batch
from vmde_ros.training.objective import site_loss
from vmde_ros.training.options import TrainingOptions

_PRIOR_WEIGHTS = {"depth": 0.04, "slopes": 0.5, "stddev": 0.05, "shared": 0.02, "floor": 0.3}
_PRIOR_STDDEV = 0.05  # added, since real pictures are not the simulator's
_MOVER_STDDEVS = 3.0


def adaptation_loss(
    network: SingleImageNetwork, bundled: Head, batch: Batch, options: TrainingOptions
) -> Tensor:
    prediction, prior = _predict(network, bundled, batch)
    batch = _without_movers(_halved(batch), prior)
    depth = prediction.log_depth.exp()
    loss = site_loss(depth, depth * prediction.stddev, batch, options)
    return loss + _from_prior(prediction, prior, batch.floors[:, 4] > 0)


def _predict(network: SingleImageNetwork, bundled: Head, batch: Batch) -> list[Prediction]:
    """By both heads, from recoloured pictures that are mirrored one time in two."""
    images, camera, up = recoloured(batch.images), batch.camera, batch.floors[:, :3]
    mirrored = bool(torch.rand(()) < 0.5)
    if mirrored:
        images, up = images.flip(-1), up * up.new_tensor([-1, 1, 1])
        camera = replace(camera, cx=camera.width - 1 - camera.cx)
    rays = camera.resized(camera.width // 2, camera.height // 2).rays(images.device)
    viewpoint = Viewpoint(rays.expand(len(images), -1, -1, -1), up, *batch.floors[:, 3:].T)
    with mixed_precision(images.device):
        features = network.encode(images)
        both = [head(features, images, viewpoint) for head in (network.head, bundled)]
    return [Prediction(*(part.flip(-1) for part in each)) if mirrored else each for each in both]


def _halved(batch: Batch) -> Batch:
    """At the resolution of the network's output."""
    sources = functional.avg_pool2d(batch.sources.flatten(0, 1), 2).unflatten(0, (2, -1))
    return replace(
        batch,
        camera=batch.camera.resized(batch.camera.width // 2, batch.camera.height // 2),
        images=functional.avg_pool2d(batch.images, 2),
        sources=sources,
        usable=-functional.max_pool2d(-batch.usable, 2),
    )


def _without_movers(batch: Batch, prior: Prediction) -> Batch:
    """A vehicle that travels with the camera triangulates far too far. That is not to be learnt."""
    x, y, depth, stddev = batch.landmarks.unbind(-1)
    grid = sampling_grid(torch.stack([x, y, torch.ones_like(x)], dim=1), batch.camera)
    maps = torch.cat([prior.log_depth, prior.stddev], dim=1)
    expected, spread = sample(maps, grid[:, None])[:, :, 0].unbind(1)
    beyond = depth.log() - expected
    beyond = beyond - beyond.median(dim=1, keepdim=True).values
    stddev = torch.where(beyond > _MOVER_STDDEVS * (spread + _PRIOR_STDDEV), torch.inf, stddev)
    return replace(batch, landmarks=torch.stack([x, y, depth, stddev], dim=-1))


def _from_prior(prediction: Prediction, prior: Prediction, has_floor: Tensor) -> Tensor:
    """Keeps what the recordings cannot teach: bare walls, thin things, and what is floor."""
    change = prediction.log_depth - prior.log_depth
    scale = change.mean((2, 3), keepdim=True) * ~has_floor.view(-1, 1, 1, 1)
    terms = {
        "depth": ((change - scale).abs() / (prior.stddev + _PRIOR_STDDEV)).mean(),
        "slopes": change.diff(dim=2).abs().mean() + change.diff(dim=3).abs().mean(),
        "stddev": (prediction.stddev / prior.stddev).log().abs().mean(),
        "shared": (prediction.shared_stddev / prior.shared_stddev).log().abs().mean(),
        "floor": (prediction.floor - prior.floor).abs().mean(),
    }
    return torch.stack([_PRIOR_WEIGHTS[name] * term for name, term in terms.items()]).sum()
