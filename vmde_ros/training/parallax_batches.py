"""Batches of the parallax network's samples, and what it minimises on them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.depth.evidence import MIRRORED_HINTS
from vmde_ros.depth.reliability import negative_log_likelihood
from vmde_ros.networks.multi_view import PRIORS, Evidence, ParallaxPrediction, cell_priors
from vmde_ros.networks.planes import FARTHEST, PLANES, plane_at
from vmde_ros.training.parallax_data import Sample
from vmde_ros.training.pixel_weights import pixel_weights

# For the memory and the single image: the share of samples that lose it, and the most planes by
# which it is bent. Real scenes are harder than the simulator's, and parallax must overrule both.
_LOST, _BENT = (0.2, 0.08), (0.5, 1.5)


class Batch(NamedTuple):
    evidence: Evidence
    log_depth: Tensor  # (B, 1, H / 2, W / 2), true, in the planes' unit
    floor: Tensor  # the same shape, bool


def draw_batch(groups: list[list[Sample]], size: int) -> Batch:
    """Samples of one picture size, recoloured and perhaps mirrored."""
    group = groups[int(torch.multinomial(torch.tensor([float(len(g)) for g in groups]), 1))]
    chosen = [group[index] for index in torch.randint(len(group), (size,)).tolist()]
    mirrored = bool(torch.rand(()) < 0.5)
    picture, costs, hints, priors, log_depth, floor = (
        torch.stack([each[name] for each in chosen])
        .flip([2] if mirrored else [])
        .permute(0, 3, 1, 2)
        .float()
        for name in (*Evidence._fields, "log_depth", "floor")
    )
    hints[:, MIRRORED_HINTS] *= -1 if mirrored else 1
    evidence = Evidence(_recoloured(picture / 255), costs.div_(255), hints, _degraded(priors))
    return Batch(evidence, log_depth, floor > 0)


def _recoloured(picture: Tensor) -> Tensor:
    picture = picture[:, torch.randperm(3)]
    saturation, gamma = (0.3 * torch.randn(2, len(picture), 1, 1, 1, device=picture.device)).exp()
    picture = torch.lerp(picture.mean(dim=1, keepdim=True), picture, 0.7 * saturation)
    return (picture.clamp(1e-3, 1) ** gamma).contiguous(memory_format=torch.channels_last)


def _degraded(priors: Tensor) -> Tensor:
    planes, certainty, floor = priors.contiguous().split(PRIORS, dim=1)
    lost, bent = priors.new_tensor([_LOST, _BENT])[..., None, None]
    draws = torch.rand(4, len(priors), PRIORS, 1, 1, device=priors.device)
    by_place = torch.randn(len(priors), PRIORS, 3, 4, device=priors.device)
    by_place = functional.interpolate(by_place, priors.shape[2:], mode="bilinear")
    by_distance = torch.sin(planes * draws[1] / 2 + 2 * math.pi * draws[2])
    planes = planes + bent * draws[3] ** 2 * (by_place + by_distance)
    known = certainty.sign() * (draws[0] > lost)
    maps = planes.clamp(0, PLANES - 1) * known, certainty * known, floor * known[:, 1:]
    return torch.cat(maps, dim=1)


def parallax_loss(prediction: ParallaxPrediction, batch: Batch) -> Tensor:
    """Absolute error and the planes' cross-entropy teach depth, and the likelihood teaches σ.
    The priors' shifts have a term of their own, or they would learn only where they are chosen."""
    error = prediction.log_depth - batch.log_depth
    weights = pixel_weights(batch.log_depth, batch.floor, batch.log_depth > -math.log(FARTHEST))
    absolute = (weights * (error.abs() + 0.05).sqrt()).mean()
    likelihood = negative_log_likelihood(error.detach(), prediction.stddev**2).mean()

    true_planes = plane_at(torch.exp(-batch.log_depth)).clamp(max=PLANES - 1.001)
    plane = true_planes[..., ::2, ::2]
    below = plane.long()
    log_chance = prediction.plane_scores.log_softmax(dim=1)
    either_side = log_chance.gather(1, torch.cat([below, below + 1], dim=1))
    surprise = -torch.lerp(either_side[:, :1], either_side[:, 1:], plane - below)

    priors, known = cell_priors(batch.evidence.priors).split(PRIORS, dim=1)
    miss = priors + prediction.prior_shifts - functional.avg_pool2d(true_planes, 2)
    shifted = (known * (miss.abs() + 0.4).sqrt()).mean()
    cross_entropy = (weights[..., ::2, ::2] * surprise).mean()
    return 4 * absolute + 0.3 * likelihood + 0.2 * cross_entropy + 0.3 * shifted
