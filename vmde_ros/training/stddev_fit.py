"""Calibrates σ without labels, against corners triangulated in views that were not trained on."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.depth.reliability import negative_log_likelihood
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import resize
from vmde_ros.geometry.warp import sample, sampling_grid
from vmde_ros.networks.site_network import SingleImageNetwork, to_tensor
from vmde_ros.networks.trained import CUES, Calibration, predict_with_cues
from vmde_ros.training.views import ViewStore

MAX_VIEWS = 200
PROTOTYPES = 2048
NEW_VIEW_FACTOR = 1.1  # a later drive differs more from the training views than held-out ones do
MIN_SCALE_STDDEV = 0.04  # the held-out views are neighbours, and may all be lucky at once
MAX_REFERENCE_ERROR = 0.08  # relative standard deviation of a corner that may judge the network


@torch.no_grad()
def collect_prototypes(network: SingleImageNetwork, store: ViewStore, camera: Pinhole) -> Tensor:
    """(P, C) feature vectors that stand for what the network has learnt.

    They are taken where corners were triangulated. The sky has none, and so stays novel.
    """
    assert store.camera is not None
    features = []
    for number in _spread(sorted(set(store.partners) - set(store.held_out))):
        cells = network.features(_picture(network, store, number, camera))[-1][0]
        scale = np.array(cells.shape[:0:-1]) / store.camera.size
        column, row = np.unique((store.view(number).landmarks[:, :2] * scale).astype(int), axis=0).T
        features.append(cells[:, row, column].T)
    vectors = functional.normalize(torch.cat(features), dim=1)
    return vectors[:: 1 + len(vectors) // PROTOTYPES].clone()


def calibrate(
    network: SingleImageNetwork, prototypes: Tensor, store: ViewStore, camera: Pinhole
) -> tuple[Calibration, float]:
    """The calibration, and the mean relative error at the held-out corners."""
    assert store.camera is not None
    errors, cue_rows, novelties = [], [], []
    with torch.no_grad():
        for number in _spread(store.held_out):
            picture = _picture(network, store, number, camera)
            log_depth, cues = predict_with_cues(network, prototypes, picture, camera)
            landmarks = store.view(number).landmarks
            limit = max(MAX_REFERENCE_ERROR, np.median(landmarks[:, 3]))
            landmarks = landmarks[landmarks[:, 3] <= limit]
            rays = torch.from_numpy(store.camera.unproject(landmarks[:, :2]).T).float()
            maps = torch.cat([log_depth, cues], dim=1).cpu()
            values = sample(maps, sampling_grid(rays[None, :, None], camera))[0, :, 0]
            errors.append(values[0] - torch.from_numpy(landmarks[:, 2]).float().log())
            cue_rows.append(values[1:].T)
            novelties.append(float(cues[:, CUES.index("novelty")].mean()))
    error = torch.cat(errors)
    weights = fit_variance(error, torch.cat(cue_rows)) * NEW_VIEW_FACTOR**2
    # The corners share the odometry's error with the network, and so cannot show it.
    inherited = 0.5 * float(np.median(store.scale_stddevs))
    weights[CUES.index("constant")] += inherited**2
    scale_stddev = float(torch.stack([each.median() for each in errors]).square().mean().sqrt())
    named = dict(zip(CUES, weights.tolist(), strict=True))
    calibration = Calibration(named, max(novelties), max(scale_stddev, inherited, MIN_SCALE_STDDEV))
    return calibration, float(error.expm1().abs().mean())


def fit_variance(log_error: Tensor, cues: Tensor) -> Tensor:
    """Weights (C,) for cues (N, C), scaled so that 1.96 σ holds 95 % of the errors (N,).

    They are positive, so a cue beyond the range seen here can only widen σ, and they are drawn
    toward equal shares, because a short stretch of one bag cannot tell the cues apart well.
    """
    size = (cues**2).mean(dim=0).clamp(min=1e-12)
    squares = cues**2 / size
    start = (log_error.abs().median().clamp(min=1e-3) ** 2 / len(size)).log()
    log_weights = torch.full_like(size, float(start), requires_grad=True)
    optimizer = torch.optim.Adam([log_weights], lr=0.05)
    for _ in range(400):
        optimizer.zero_grad()
        loss = negative_log_likelihood(log_error, squares @ log_weights.exp()).mean()
        (loss + 0.05 * log_weights.var()).backward()
        optimizer.step()
    weights = log_weights.detach().exp()
    in_stddevs = log_error.abs() / (squares @ weights).sqrt()
    return weights / size * (in_stddevs.quantile(0.95) / 1.96) ** 2


def _picture(network: SingleImageNetwork, store: ViewStore, number: int, camera: Pinhole) -> Tensor:
    device = next(network.parameters()).device
    return to_tensor(resize(store.image(number), camera.size)[None], device)


def _spread(numbers: list[int]) -> list[int]:
    return numbers[:: 1 + len(numbers) // MAX_VIEWS]
