"""The measures of depth and of its uncertainty, in metres and never rescaled."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.truth import MAX_DEPTH
from vmde_ros.geometry.camera import Pinhole

FREE_TRIM = 0.05
TOO_FAR = 1.25
_OUTLINE_RATIO, _OUTLINE_REACH = 0.8, 0.04  # of a neighbour's depth; of the picture's width
SPARSIFICATION_STEPS = 50


@dataclass(frozen=True)
class Samples:
    """One frame's estimate at its N true points. `depth` is NaN where there is none."""

    truth: np.ndarray
    depth: np.ndarray
    stddev: np.ndarray
    reliability: np.ndarray
    kept: np.ndarray

    @classmethod
    def missing(cls, truth: np.ndarray) -> "Samples":
        nothing = np.full(len(truth), np.nan)
        return cls(truth, nothing, nothing, np.zeros(len(truth)), np.zeros(len(truth), bool))

    @classmethod
    def at(cls, estimate: DepthEstimate, points: np.ndarray) -> "Samples":
        """At the nearest pixels of (N, 3) points. Up to 5 % may lie outside without counting."""
        pixels = estimate.frame.camera.project(points)
        inside = estimate.frame.camera.contains(pixels)
        column, row = np.rint(pixels[inside]).astype(int).T
        lost = cls.missing(points[~inside, 2][round(FREE_TRIM * len(points)) :])
        return cls(
            np.concatenate([points[inside, 2], lost.truth]),
            np.concatenate([np.minimum(estimate.depth[row, column], MAX_DEPTH), lost.depth]),
            np.concatenate([estimate.stddev[row, column], lost.stddev]),
            np.concatenate([estimate.reliability[row, column], lost.reliability]),
            np.concatenate([estimate.mask[row, column], lost.kept]),
        )

    @property
    def relative_error(self) -> np.ndarray:
        """A missing estimate counts as 1."""
        return np.nan_to_num(np.abs(self.depth - self.truth) / self.truth, nan=1.0)

    @property
    def relative_stddev(self) -> np.ndarray:
        return np.nan_to_num(self.stddev / self.depth, nan=np.inf)


def at_outlines(points: np.ndarray, true_depth: np.ndarray, camera: Pinhole) -> np.ndarray:
    """Those of the (N, 3) points that are a fifth nearer than something close by in the picture."""
    window = np.ones((2 * round(_OUTLINE_REACH * camera.width) + 1,) * 2)
    farthest = cv2.dilate(np.nan_to_num(true_depth), window)
    pixels = camera.project(points)
    inside = camera.contains(pixels)
    column, row = np.rint(pixels[inside]).astype(int).T
    return points[inside][points[inside, 2] <= _OUTLINE_RATIO * farthest[row, column]]


def sparsification(error: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """Mean error as the most uncertain pixels are removed in steps of 2 %, then a final zero."""
    running = np.cumsum(error[np.argsort(uncertainty, kind="stable")])
    remaining = 1 - np.arange(SPARSIFICATION_STEPS) / SPARSIFICATION_STEPS
    counts = np.maximum(np.rint(remaining * len(error)).astype(int), 1)
    return np.append(running[counts - 1] / counts, 0)


def frame_measures(samples: Samples) -> dict[str, float]:
    """The measures that are taken per frame and then averaged."""
    truth, error = samples.truth, samples.relative_error
    # Twice the truth is a relative error of 1, and fails every delta.
    depth = np.where(np.isnan(samples.depth), 2 * truth, samples.depth)
    log_ratio = np.abs(np.log(depth / truth))
    ranked, ideal = (_area(sparsification(error, key)) for key in (samples.relative_stddev, error))
    return {
        "abs_rel": float(error.mean()),
        "sq_rel": float((error**2 * truth).mean()),
        "rmse": float(np.sqrt(((depth - truth) ** 2).mean())),
        "rmse_log": float(np.sqrt((log_ratio**2).mean())),
        **{f"delta{n}": float((log_ratio < n * np.log(1.25)).mean()) for n in (1, 2, 3)},
        "ause": ranked - ideal,
        "aurg": float(error.mean()) - ranked,
    }


class Scorer:
    """Accumulates frames in constant memory."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._sums: dict[str, float] = defaultdict(float)
        self._pixels: Counter[str] = Counter()
        self.frames = 0

    def add(self, samples: Samples) -> None:
        if not len(samples.truth):
            return
        self.frames += 1
        for name, value in frame_measures(samples).items():
            self._sums[name] += value
        selections = {
            "true": np.ones_like(samples.kept),
            "estimated": np.isfinite(samples.depth),
            "in_band": np.abs(samples.depth - samples.truth) <= 1.96 * samples.stddev,
            "kept": samples.kept,
            "right": samples.kept & (samples.relative_error <= self._tolerance),
            "too_far": samples.kept & (samples.depth > TOO_FAR * samples.truth),
        }
        self._pixels.update({name: int(chosen.sum()) for name, chosen in selections.items()})

    def measures(self) -> dict[str, float | None]:
        def share(part: str, whole: str) -> float | None:
            return self._pixels[part] / self._pixels[whole] if self._pixels[whole] else None

        return {
            **{name: total / self.frames for name, total in self._sums.items()},
            "band95": share("in_band", "estimated"),
            "kept": share("kept", "true"),
            "precision": share("right", "kept"),
            "too_far": share("too_far", "kept"),
            "coverage": share("estimated", "true"),
        }


def _area(curve: np.ndarray) -> float:
    return float((curve[:-1] + curve[1:]).mean() / 2)
