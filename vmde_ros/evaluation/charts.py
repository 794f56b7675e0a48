"""The report's charts."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.record import RANGE_EDGES, RELIABILITY_EDGES, RunRecord
from vmde_ros.messages.cloud import reliable_points

_MIN_PIXELS = 200  # a bin with fewer is left out


def curves(runs: list[RunRecord]) -> bytes:
    """A PNG of six charts, with one colour a run."""
    figure = Figure(figsize=(13, 7), layout="constrained")
    grid = figure.subplots(2, 3, gridspec_kw={"hspace": 0.08})
    sparse, calibration, trade, by_range, error_in_time, kept_in_time = grid.flat
    for number, run in enumerate(runs):
        if not run.over_time:
            continue
        colour = f"C{number}"
        ranked, ideal = run.sparsification / len(run.over_time)
        removed = np.linspace(0, 1, len(ranked))
        sparse.plot(removed, ranked, colour, removed, ideal, f"{colour}:")

        pixels, right = run.by_reliability
        stated = (RELIABILITY_EDGES[1:] + RELIABILITY_EDGES[:-1]) / 2
        in_bins = [values.reshape(-1, 5).sum(axis=1) for values in (pixels, pixels * stated, right)]
        calibration.plot(
            _ratio(in_bins[1], in_bins[0]), _ratio(in_bins[2], in_bins[0]), f"{colour}.-"
        )
        kept, kept_right = pixels[::-1].cumsum(), right[::-1].cumsum()
        trade.plot(kept / kept[-1], _ratio(kept_right, kept), colour)

        ranges = np.sqrt(RANGE_EDGES[1:] * RANGE_EDGES[:-1])
        by_range.semilogx(ranges, _ratio(run.by_range[1], run.by_range[0]), f"{colour}.-")
        seconds, error, share = np.array(run.over_time).T
        error_in_time.plot(seconds - seconds[0], error, colour, label=f"run {number + 1}")
        kept_in_time.plot(seconds - seconds[0], share, colour)

    calibration.plot([0, 1], [0, 1], "k:")
    trade.axhline(runs[0].settings.confidence, color="k", linestyle=":")
    by_range.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    by_range.xaxis.set_major_formatter("{x:g}")
    by_range.minorticks_off()
    if len(runs) > 1:
        error_in_time.legend()
    _label(sparse, "Sparsification (dotted: a perfect ranking)", "share removed", "abs_rel")
    _label(calibration, "Calibration (above the line is safe)", "stated reliability", "share right")
    _label(trade, "Precision against kept share", "share kept", "precision")
    _label(by_range, "Error by range", "depth (m)", "abs_rel")
    _label(error_in_time, "Error over time", "seconds", "abs_rel")
    _label(kept_in_time, "Kept share over time", "seconds", "kept")
    for axes in (sparse, by_range, error_in_time, kept_in_time):
        axes.set_ylim(bottom=0)
    return _png(figure)


def cloud_views(estimate: DepthEstimate) -> bytes:
    """A PNG of the published cloud from above and from the side."""
    points = reliable_points(estimate, stride=1)
    colours = estimate.frame.image[estimate.mask] / 255
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    above, side = figure.subplots(1, 2)
    for axes, x, y in ((above, points[:, 0], points[:, 2]), (side, points[:, 2], -points[:, 1])):
        axes.scatter(x, y, s=2, c=colours, linewidths=0)
        axes.plot(0, 0, "r^")
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_facecolor("#9db4c8")
    _label(above, "From above", "right (m)", "ahead (m)")
    _label(side, "From the side", "ahead (m)", "up (m)")
    return _png(figure)


def _ratio(part: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return part / np.where(pixels >= _MIN_PIXELS, pixels, np.nan)


def _label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
