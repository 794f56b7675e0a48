"""What the single-image network minimises where the true depth is known."""

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.networks.single_image_head import TILT_STDDEV_RANGE, Prediction
from vmde_ros.training.pixel_weights import pixel_weights
from vmde_ros.training.single_image_data import Batch

_CAUTION = 0.12  # too far costs this much more, and too near this much less
_TERM_WEIGHTS = {
    "depth": 1.0,
    "slopes": 1.0,
    "scale": 0.1,
    "stddev": 0.1,
    "shared": 0.01,
    "floor": 0.4,
}


def _in_a_drop(batch: Batch) -> Tensor:
    rays, up, _, camera_height = batch.viewpoint
    descent = -(rays * up[..., None, None]).sum(1, keepdim=True) - TILT_STDDEV_RANGE[1]
    height = camera_height.view(-1, 1, 1, 1)
    return (descent * batch.log_depth.exp() > height) & (height > 0)


def supervised_loss(prediction: Prediction, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
    """The total, and its terms. The depth fits about the median, and the stddevs what is left."""
    hazard = _in_a_drop(batch) | batch.pane
    weights = pixel_weights(batch.log_depth, batch.floor, batch.sky, hazard)
    error = prediction.log_depth - batch.log_depth
    precision = ~batch.sky / prediction.stddev.detach() ** 2 + 1e-6
    shared = (precision * error).sum((2, 3), keepdim=True) / precision.sum((2, 3), keepdim=True)
    scale_is_free = (batch.viewpoint.camera_height == 0).view(-1, 1, 1, 1)
    residual = error - shared * scale_is_free
    likelihood = torch.where(batch.floor, prediction.floor, 1 - prediction.floor)
    terms = {
        "depth": (weights * (residual.abs() + _CAUTION * residual * ~scale_is_free)).mean(),
        "slopes": _slope_error(error, weights),
        "scale": (shared * scale_is_free).abs().mean(),
        "stddev": (weights * _surprise((error - shared).detach(), prediction.stddev)).mean(),
        "shared": _surprise(shared.detach(), prediction.shared_stddev).mean(),
        "floor": -(weights * (likelihood + 1e-6).log()).mean(),
    }
    return torch.stack([_TERM_WEIGHTS[name] * term for name, term in terms.items()]).sum(), terms


def _surprise(error: Tensor, stddev: Tensor) -> Tensor:
    """The Gaussian's negative log likelihood, growing only linearly beyond three stddevs."""
    zero = torch.zeros_like(error)
    return stddev.log() + functional.huber_loss(error / stddev, zero, reduction="none", delta=3.0)


def _slope_error(error: Tensor, weights: Tensor) -> Tensor:
    """Keeps planes flat and steps sharp."""
    terms = []
    for stride in (1, 4, 12):
        coarse, weight = error[..., ::stride, ::stride], weights[..., ::stride, ::stride]
        terms.append((coarse.diff(dim=2).abs() * weight[:, :, 1:]).mean())
        terms.append((coarse.diff(dim=3).abs() * weight[..., 1:]).mean())
    return torch.stack(terms).mean()
