"""Fit the error model on recordings with true depth, and score it with each left out in turn."""

import json
from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.depth.belief import UNKNOWN
from vmde_ros.depth.error_model import BUNDLED, ErrorModel
from vmde_ros.depth.reliability import negative_log_likelihood, within_tolerance
from vmde_ros.evaluation.metrics import TOO_FAR
from vmde_ros.evaluation.truth import MAX_DEPTH
from vmde_ros.files import write_text
from vmde_ros.settings import Settings
from vmde_ros.training.error_samples import TruePoints, gather

# Where the fit starts, and what it is weakly drawn to: the networks taken at their word.
START = ErrorModel(0.01, 1.0, 1.0, 0.05, 1.0, 1.0, 0.1, 1.0, 0.3, 0.7, 0.7, 0.3)
_PULL = 0.002  # per squared logarithm of a coefficient over its start
_MASK_WEIGHT = 2.0  # of the likelihood of being within the tolerance, beside that of the error
_POINTS = 4000  # of each run
_DEFAULTS = Settings()


def fit(runs: Iterable[TruePoints], start: ErrorModel = START, steps: int = 40) -> ErrorModel:
    """By maximum likelihood. Each run counts the same."""
    tables = [run.as_table() for run in runs]
    spread = [each[:, torch.linspace(0, each.shape[1] - 1, _POINTS).long()] for each in tables]
    table = torch.cat(spread, dim=1)
    points = TruePoints.from_table(
        table[:, TruePoints.from_table(table).predicted(START).stddev < UNKNOWN]
    )
    logs = torch.tensor(start).log().requires_grad_()
    optimizer = torch.optim.LBFGS([logs], max_iter=steps, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        log_depth, stddev = points.predicted(ErrorModel(*logs.exp()))
        error = log_depth - points.log_depth
        right = (error.detach().expm1().abs() <= _DEFAULTS.tolerance).float()
        chance = within_tolerance(stddev, _DEFAULTS.tolerance)
        total = (
            negative_log_likelihood(error, stddev**2).mean()
            + _MASK_WEIGHT * functional.binary_cross_entropy(chance.clamp(1e-4, 1), right)
            + _PULL * ((logs - torch.tensor(START).log()) ** 2).sum()
        )
        total.backward()
        return total

    optimizer.step(loss)
    return ErrorModel(*(float(f"{each:.3g}") for each in logs.detach().exp().tolist()))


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
    encoders = {"with": arguments.encoder, "without": "none"}
    runs = {
        (bag, mode): gather(bag, Settings(encoder=encoder, device="cpu"))
        for mode, encoder in encoders.items()
        for bag in arguments.bags
    }
    report(runs, arguments.output)


def report(runs: dict[tuple[Path, str], TruePoints], output: Path) -> None:
    """Writes the model that all runs give, and prints each recording's scores by the others'."""
    model, bags = fit(runs.values()), list(dict.fromkeys(bag for bag, _ in runs))
    fitted = {"coefficients": model._asdict(), "recordings": [bag.name for bag in bags]}
    write_text(output, json.dumps(fitted, indent=2) + "\n")
    print(f"Wrote {output}.")
    if len(bags) < 2:
        return
    others = {
        bag: fit((run for (other, _), run in runs.items() if other != bag), model, steps=20)
        for bag in bags
    }
    print("| Left out | Encoder | abs_rel | kept | precision | too_far | band95 |")
    print("|---" * 7 + "|")
    for (bag, mode), run in runs.items():
        cells = (f"{value:.3f}".replace("nan", "-") for value in scores(others[bag], run).values())
        print("|", " | ".join([f"`{bag.name}`", mode, *cells]), "|")


if __name__ == "__main__":
    main()
