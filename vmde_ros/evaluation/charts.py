"""The report's charts."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.obstacle_record import ObstacleRecord
from vmde_ros.evaluation.record import RANGE_EDGES, RELIABILITY_EDGES, RunRecord
from vmde_ros.geometry.pose import LINK_FROM_OPTICAL
from vmde_ros.mapping.level_view import level_from_camera
from vmde_ros.mapping.obstacles import UNKNOWN
from vmde_ros.messages.cloud import reliable_points
from vmde_ros.previews import (
    GRID_COLOURS,
    depth_picture,
    depth_range,
    error_picture,
    grid_picture,
    obstacle_picture,
)
from vmde_ros.settings import Settings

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


def map_from_above(record: ObstacleRecord) -> bytes:
    """A PNG of the whole drive's grid, with the path and the true obstacles."""
    figure = Figure(figsize=(13, 6.5), layout="constrained")
    _draw_map(figure.subplots(), record, aspect=2.0)
    return _png(figure)


def drive_overview(estimate: DepthEstimate, record: ObstacleRecord) -> bytes:
    """A PNG of one frame's obstacles, depth and σ, beside the map of the whole drive."""
    figure = Figure(figsize=(14, 4.8), layout="constrained")
    panels = figure.subplot_mosaic("abm;acm", gridspec_kw={"width_ratios": [2.15, 1, 2.3]})
    depth = depth_picture(estimate.depth, *depth_range(estimate.depth))
    for key, title, picture in (
        ("a", "One camera: free floor and obstacles", obstacle_picture(estimate)),
        ("b", "Depth", depth),
        ("c", "σ / depth", error_picture(estimate.stddev / estimate.depth)),
    ):
        panels[key].imshow(picture)
        panels[key].set(title=title, xticks=[], yticks=[])
    _draw_map(panels["m"], record, aspect=1.35)
    panels["m"].set_title("The drive, steered by these outputs alone")
    return _png(figure)


def _draw_map(axes: Axes, record: ObstacleRecord, aspect: float) -> None:
    path = np.array(record.path)
    corners = [path]
    for tile in record.grid.tiles:
        axes.imshow(grid_picture(tile.cells), extent=tile.extent, origin="lower")
        known = np.argwhere(tile.cells.T != UNKNOWN)
        if len(known):
            corners.append((np.array([known.min(0), known.max(0)]) + tile.corner) * tile.resolution)
    axes.plot(*path.T, "C0", label="path")
    axes.plot(*path[0], "C0o")
    if record.scorer.true_places:
        truth = np.array(list(record.scorer.true_places.values()))
        axes.scatter(truth[:, 0], truth[:, 1], s=6, c="k", linewidths=0, label="true obstacles")
    for name, colour in GRID_COLOURS.items():
        axes.plot([], [], "s", color=np.array(colour) / 255, markeredgecolor="grey", label=name)
    first, last = (extreme(np.concatenate(corners), axis=0) for extreme in (np.min, np.max))
    half = 0.53 * max((last - first) / (aspect, 1)) * np.array([aspect, 1]) + 0.1
    (left, bottom), (right, top) = (first + last) / 2 - half, (first + last) / 2 + half
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_facecolor(tuple(np.array(GRID_COLOURS["unknown"]) / 255))
    axes.legend(loc="lower left")
    _label(axes, "", "x (m)", "y (m)")


def cloud_views(estimate: DepthEstimate, settings: Settings) -> bytes:
    """A PNG of the published cloud from above and from the side, level if there is a floor."""
    points, floor = reliable_points(estimate, stride=1)[:, :3], estimate.floor
    colours = estimate.frame.image[estimate.mask] / 255
    rotation = (
        level_from_camera(estimate.body_from_camera, floor.up) if floor else LINK_FROM_OPTICAL
    )
    height = floor.height if floor else 0.0
    ahead, left, up = (points @ np.transpose(rotation) + (0, 0, height)).T
    figure = Figure(figsize=(13, 4.5), layout="constrained")
    above, side = figure.subplots(1, 2)
    for axes, x, y, camera in ((above, -left, ahead, 0.0), (side, ahead, up, height)):
        axes.scatter(x, y, s=2, c=colours, linewidths=0)
        axes.plot(0, camera, "r^")
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_facecolor("#9db4c8")
    if floor:
        for limit in (settings.min_obstacle_height, settings.max_obstacle_height):
            side.axhline(limit, color="r", linestyle=":")
    _label(above, "From above", "right (m)", "ahead (m)")
    title = "From the side (dotted: the heights that block)" if floor else "From the side"
    _label(side, title, "ahead (m)", "above the floor (m)" if floor else "up (m)")
    return _png(figure)


def _ratio(part: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return part / np.where(pixels >= _MIN_PIXELS, pixels, np.nan)


def _label(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.grid(alpha=0.3)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, bbox_inches="tight")
    return buffer.getvalue()
