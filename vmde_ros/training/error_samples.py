"""The error model's cues at a recording's true points, gathered once so that fitting is cheap."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vmde_ros.backends.loading import Networks
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_truth
from vmde_ros.depth.belief import UNKNOWN, Belief, enlarged
from vmde_ros.depth.cues import Cues
from vmde_ros.depth.error_model import ErrorModel
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.scoring import against_truth
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.tracking.straightening import resamples

_POINTS_PER_FRAME = 400


class TruePoints(NamedTuple):
    """N of them, each with the four half-size pixels that its depth is interpolated from."""

    cues: Cues  # (4, N) each
    weights: Tensor  # (4, N)
    log_depth: Tensor  # (N,) in the odometry's metres
    gain_stddev: Tensor  # (N,): what publishing adds to the error of scale

    def predicted(self, model: ErrorModel) -> Belief:
        """What the node would publish there, with the whole σ."""
        belief, scale_stddev = model.predict(self.cues)
        log_depth, stddev = belief
        mean = (self.weights * log_depth).sum(dim=0)
        own = (self.weights * (stddev**2 + (log_depth - mean) ** 2)).sum(dim=0)
        stddev = torch.sqrt(own + scale_stddev[0] ** 2 + self.gain_stddev**2)
        return Belief(mean, stddev.masked_fill(stddev > UNKNOWN / 10, UNKNOWN))

    def without_single_image(self) -> "TruePoints":
        """Nearly as with no encoder, without a second pass: only the priors had it."""
        zero = torch.zeros_like(self.weights)
        blank = dict.fromkeys(("single", "knows_metres", "on_floor", "ratio", "misfit"), zero)
        unknown = ("single_stddev", "single_scale_stddev", "ratio_stddev")
        blank |= dict.fromkeys(unknown, zero + UNKNOWN)
        return self._replace(cues=self.cues._replace(local_ratio=zero, **blank))

    def without_motion(self) -> "TruePoints":
        """As for a robot that has not moved. Only a floor gives it metres then."""
        zero = torch.zeros_like(self.weights)
        blank = dict.fromkeys(("traffic", "ratio", "misfit", "local_ratio", "sunken"), zero)
        unknown = ("motion_stddev", "motion_scale_stddev", "ratio_stddev")
        blank |= dict.fromkeys(unknown, zero + UNKNOWN)
        stddev = self.cues.single_stddev.where(self.cues.knows_metres > 0, UNKNOWN)
        cues = self.cues._replace(motion=self.cues.single, single_stddev=stddev, **blank)
        return self._replace(cues=cues)

    def as_table(self) -> Tensor:
        return torch.cat([*self.cues, self.weights, self.log_depth[None], self.gain_stddev[None]])

    @classmethod
    def from_table(cls, table: Tensor) -> "TruePoints":
        *cues, weights = table[:-2].split(4)
        return cls(Cues(*cues), weights, table[-2], table[-1])


class Recorder:
    """An error model that keeps what it was last asked, and its answer."""

    def __init__(self) -> None:
        self._model = ErrorModel.load()

    def __call__(self, cues: Cues) -> tuple[Belief, Tensor]:
        self._cues, self._answer = cues, self._model.predict(cues)
        return self._answer

    def at(self, estimate: DepthEstimate, points: np.ndarray) -> TruePoints:
        """For (N, 3) points in the optical frame of the newest estimate."""
        pixels, log_depth = _corrected_pixels(estimate, points)
        belief, scale_stddev = self._answer
        published = (estimate.corrected or estimate).depth
        unscaled = enlarged(belief, published.shape).log_depth[0, 0].numpy()
        gains = (np.log(published) - unscaled)[np.isfinite(published)]
        gain_variance = max(estimate.scale_stddev**2 - float(scale_stddev) ** 2, 0.0)

        size = np.array(belief.log_depth.shape[:1:-1])
        place = np.clip((pixels - 0.5) / 2, 0, size - 1.001)
        corners = place.astype(int) + np.array([(0, 0), (1, 0), (0, 1), (1, 1)])[:, None]
        column, row = torch.from_numpy(corners).unbind(-1)
        return TruePoints(
            Cues(*(each.expand_as(belief.log_depth)[0, 0, row, column] for each in self._cues)),
            torch.from_numpy((1 - np.abs(place - corners)).prod(axis=-1)).float(),
            torch.from_numpy(log_depth - (gains[0] if len(gains) else 0.0)).float(),
            torch.full((len(pixels),), gain_variance**0.5),
        )


def gather(path: Path, settings: Settings) -> TruePoints:
    """No coefficient feeds back into the cues, so they hold for any error model."""
    recorder, random, tables = Recorder(), np.random.default_rng(0), []
    networks = Networks.load(settings, torch.device("cpu"))
    if networks.missing:
        raise VmdeError(networks.missing)
    pipeline = Pipeline(settings=settings, networks=replace(networks, error_model=recorder))
    with Bag(path) as bag:
        choice = TopicChoice(None, None, None, None)
        playback, topic = Playback(bag, choice, settings), find_truth(bag, choice)
        if not topic:
            raise VmdeError(f"{path} has no true depth.")
        estimates = map(pipeline.process_frame, playback.frames())
        for estimate, points in against_truth(playback, estimates, topic):
            if estimate and not estimate.is_carried and len(points):
                chosen = random.choice(points, _POINTS_PER_FRAME)
                tables.append(recorder.at(estimate, chosen).as_table())
    return TruePoints.from_table(torch.cat(tables, dim=1))


def _corrected_pixels(estimate: DepthEstimate, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the points lie in the image that the depth was estimated in, and their log depth.
    Those outside it are left out."""
    window, camera = estimate.window, estimate.frame.camera
    assert window
    if window.frames[-1].camera != camera:
        raise VmdeError("The error model is fitted on recordings whose camera is upright.")
    points = points[camera.contains(camera.project(points))]
    pixels = np.rint(camera.project(points))
    if resamples(window.corrections, camera):
        column, row = pixels.astype(int).T
        lookup = window.views[-1].straightened_pixels(window.corrections)
        pixels = np.rint(np.column_stack([each[row, column] for each in lookup]))
    inside = camera.contains(pixels)
    return pixels[inside], np.log(points[inside, 2])
