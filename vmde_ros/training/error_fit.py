"""Fit the error model on recordings with true depth, and score it with each left out in turn."""

import json
import math
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.depth.belief import UNKNOWN, Belief
from vmde_ros.depth.error_model import BUNDLED, ErrorModel
from vmde_ros.depth.reliability import negative_log_likelihood, within_tolerance
from vmde_ros.evaluation.metrics import TOO_FAR
from vmde_ros.evaluation.truth import MAX_DEPTH
from vmde_ros.files import write_text
from vmde_ros.settings import Settings
from vmde_ros.training.error_samples import TruePoints, gather

# Where the fit starts, and what it is weakly drawn to. Hazards that the recordings lack stay there.
START = ErrorModel(
    motion_gain=1.0,
    sunken=0.4,
    traffic=25.0,
    single_gain=1.0,
    single_misfit=0.7,
    single_scale=0.08,
    contradiction=0.3,
    single_weight=1.5,
    independence=0.4,
    disagreement=0.6,
    plane_gain=1.0,
    single_traffic=4.0,
    wide=0.3,
)
_PULL = 0.01  # per squared logarithm of a coefficient over its start
# Beside the error's likelihood: that of being within the tolerance, the relative error, and how
# far a run's band95 and precision fall short. A hopeless run does not widen all the others.
# The precision leaves a margin for robots that are not what they state.
_MASK_WEIGHT, _ERROR_WEIGHT, _PROMISE_WEIGHT = 2.0, 5.0, 8.0
_WANTED_BAND, _WANTED_PRECISION, _HOPELESS_SHORTFALL = 0.905, 0.95, 0.05
_POINTS = 3000  # of each run
_DEFAULTS = Settings()


def fit(runs: Iterable[TruePoints], steps: int = 35) -> ErrorModel:
    """Each run counts the same with both sources, and with either alone."""
    runs = [
        each for run in runs for each in (run, run.without_single_image(), run.without_motion())
    ]
    tables = [run.as_table()[:, run.predicted(START).stddev < UNKNOWN] for run in runs]
    tables = [each for each in tables if each.shape[1] >= _POINTS / 4]
    spread = [each[:, torch.linspace(0, each.shape[1] - 1, _POINTS).long()] for each in tables]
    points, start = TruePoints.from_table(torch.cat(spread, dim=1)), torch.tensor(START).log()
    logs = start.clone().requires_grad_()
    # A line search would stall, since pixels jump in and out of the tolerance.
    optimizer = torch.optim.Rprop([logs], lr=0.05, step_sizes=(1e-4, 0.1))
    for _ in range(steps):
        optimizer.zero_grad()
        loss = _loss(points.predicted(ErrorModel(*logs.exp())), points.log_depth)
        (loss + _PULL * ((logs - start) ** 2).sum()).backward()
        optimizer.step()
    return ErrorModel(*(float(f"{each:.3g}") for each in logs.detach().exp().tolist()))


def _loss(predicted: Belief, log_truth: Tensor) -> Tensor:
    error, stddev = predicted.log_depth - log_truth, predicted.stddev
    relative = (predicted.log_depth.clamp(max=math.log(MAX_DEPTH)) - log_truth).expm1().abs()
    chance = within_tolerance(stddev, _DEFAULTS.tolerance).clamp(1e-4, 1)
    right = (relative <= _DEFAULTS.tolerance).float()
    in_band = torch.sigmoid(8 * (1 - (-error).expm1().abs() / (1.96 * stddev)))
    shortfall = _WANTED_BAND - in_band.view(-1, _POINTS).mean(dim=1)
    kept = torch.sigmoid(100 * (chance - _DEFAULTS.confidence)).view(-1, _POINTS)
    wrong = (kept * (1 - right.view_as(kept))).sum(dim=1) / (kept.sum(dim=1) + 20)
    shortfall = torch.stack([shortfall, wrong - (1 - _WANTED_PRECISION)])
    return (
        negative_log_likelihood(error, stddev**2).mean()
        + _MASK_WEIGHT * functional.binary_cross_entropy(chance, right)
        + _ERROR_WEIGHT * relative.mean()
        + _PROMISE_WEIGHT * shortfall.clamp(0, _HOPELESS_SHORTFALL).sum(dim=0).mean()
    )


def scores(model: ErrorModel, points: TruePoints) -> dict[str, float]:
    """As `vmde eval` defines them, on this sample of the true points."""
    log_depth, stddev = points.predicted(model)
    known = stddev < UNKNOWN
    ratio = (log_depth.exp().clamp(max=MAX_DEPTH) / points.log_depth.exp()).where(known, 2)
    error = (ratio - 1).abs()
    kept = within_tolerance(stddev, _DEFAULTS.tolerance) >= _DEFAULTS.confidence
    kept &= log_depth.exp() <= _DEFAULTS.max_range
    shares = {
        "abs_rel": error,
        "kept": kept,
        "precision": error[kept] <= _DEFAULTS.tolerance,
        "too_far": ratio[kept] > TOO_FAR,
        "band95": (error <= 1.96 * stddev * ratio)[known],
    }
    return {name: float(values.float().mean()) for name, values in shares.items()}


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("bags", metavar="BAG", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, default=BUNDLED)
    parser.add_argument("--encoder", default="", help="as the setting of that name")
    arguments = parser.parse_args(argv)
    limit_threads(1)
    keep_freed_memory()
    settings = Settings(encoder=arguments.encoder, device="cpu")
    report({bag: gather(bag, settings) for bag in arguments.bags}, arguments.output)


def report(runs: dict[Path, TruePoints], output: Path) -> None:
    """Writes the model that all runs give, and prints each one's scores by the others' model."""
    fitted = {"coefficients": fit(runs.values())._asdict(), "recordings": [b.name for b in runs]}
    write_text(output, json.dumps(fitted, indent=2) + "\n")
    print(f"Wrote {output}.")
    if len(runs) < 2:
        return
    print("| Left out | Single image fused | abs_rel | kept | precision | too_far | band95 |")
    print("|---" * 7 + "|")
    for bag, run in runs.items():
        model = fit(each for other, each in runs.items() if other != bag)
        for mode, points in (("with", run), ("without", run.without_single_image())):
            cells = (f"{value:.3f}".replace("nan", "-") for value in scores(model, points).values())
            print("|", " | ".join([f"`{bag.name}`", mode, *cells]), "|")


if __name__ == "__main__":
    main()
