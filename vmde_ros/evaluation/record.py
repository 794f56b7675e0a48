"""Everything that the report shows about one run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.mask_history import MaskHistory
from vmde_ros.evaluation.metrics import (
    SPARSIFICATION_STEPS,
    Samples,
    Scorer,
    at_outlines,
    sparsification,
)
from vmde_ros.evaluation.obstacle_record import ObstacleRecord
from vmde_ros.evaluation.true_obstacles import TruthKind
from vmde_ros.evaluation.truth import true_depth_map
from vmde_ros.frame import NANOSECONDS
from vmde_ros.settings import Settings

_EXAMPLES_HELD = 16
RANGE_EDGES = np.geomspace(0.1, 80, 20)
RELIABILITY_EDGES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Example:
    estimate: DepthEstimate
    truth: np.ndarray  # (H, W) metres, NaN where unknown
    abs_rel: float
    wrong_share: float  # of the true pixels: kept, but beyond the tolerance


class RunRecord:
    def __init__(
        self, name: str, settings: Settings, truth_kind: TruthKind = TruthKind.DEPTH
    ) -> None:
        self.name, self.settings, self.truth_kind = name, settings, truth_kind
        self.scorer, self._outlines = Scorer(settings.tolerance), Scorer(settings.tolerance)
        self.obstacles = ObstacleRecord(settings, truth_kind)
        self.over_time: list[tuple[float, float, float]] = []  # seconds, abs_rel, kept
        self.sparsification = np.zeros((2, SPARSIFICATION_STEPS + 1))  # by σ / d, by the error
        self.by_range = np.zeros((2, len(RANGE_EDGES) - 1))  # pixels, sum of errors
        self.by_reliability = np.zeros((2, len(RELIABILITY_EDGES) - 1))  # pixels, right ones
        self._masks = MaskHistory()
        self._spread: list[Example] = []
        self._every = 1
        self._worst: dict[str, Example] = {}

    def counting(self, estimates: Iterable[DepthEstimate]) -> Iterator[DepthEstimate]:
        """Passes on every estimate of the run, scored or not, and notes what needs no truth."""
        for estimate in estimates:
            self._masks.add(estimate)
            self.obstacles.follow(estimate)
            yield estimate

    def measures(self) -> dict[str, float | None]:
        outlines = self._outlines.measures()
        return {
            **self.obstacles.measures(),
            **self.scorer.measures(),
            **{f"outline_{name}": outlines.get(name) for name in ("abs_rel", "kept", "precision")},
            **self._masks.measures(),
        }

    def add(self, estimate: DepthEstimate | None, points: np.ndarray) -> None:
        """One frame's true points (N, 3), and its estimate if it has one."""
        samples = Samples.at(estimate, points) if estimate else Samples.missing(points[:, 2])
        self.scorer.add(samples)
        self.obstacles.add(estimate, points)
        if estimate is None or not len(samples.truth):
            return
        error = samples.relative_error
        right = error <= self.settings.tolerance
        self.sparsification += (
            sparsification(error, samples.relative_stddev),
            sparsification(error, error),
        )
        self.by_range += _histograms(samples.truth, RANGE_EDGES, error)
        self.by_reliability += _histograms(samples.reliability, RELIABILITY_EDGES, right)
        seconds = estimate.frame.stamp / NANOSECONDS
        self.over_time.append((seconds, float(error.mean()), float(samples.kept.mean())))
        truth = true_depth_map(points, estimate.frame)
        if self.truth_kind is not TruthKind.CORNERS:
            outlines = at_outlines(points, truth, estimate.frame.camera)
            self._outlines.add(Samples.at(estimate, outlines))
        if np.isnan(estimate.depth).all():
            return  # it counts, but there is nothing to look at
        self._hold(
            Example(
                replace(estimate, window=None),
                truth,
                float(error.mean()),
                float((samples.kept & ~right).mean()),
            )
        )

    def examples(self) -> dict[str, Example]:
        """By caption."""
        if not self._spread:
            return {}
        ranked = sorted(self._spread, key=lambda example: example.abs_rel)
        typical = {
            "Typical frame": ranked[len(ranked) // 2],
            "Good frame": ranked[len(ranked) // 4],
        }
        return {**typical, **self._worst}

    def _hold(self, example: Example) -> None:
        for caption, key in (
            ("Largest error", "abs_rel"),
            ("Most wrong pixels kept", "wrong_share"),
        ):
            held = self._worst.get(caption)
            if getattr(example, key) > (getattr(held, key) if held else 0):
                self._worst[caption] = example
        if (len(self.over_time) - 1) % self._every == 0:
            self._spread.append(example)
        if len(self._spread) > _EXAMPLES_HELD:
            self._spread, self._every = self._spread[::2], 2 * self._every


def _histograms(values: np.ndarray, edges: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.stack([np.histogram(values, edges, weights=w)[0] for w in (None, weights * 1.0)])
