"""One self-contained HTML page about one or more runs."""

import base64
from dataclasses import asdict
from pathlib import Path

import cv2
import jinja2
import numpy as np

from vmde_ros.evaluation.charts import cloud_views, curves, map_from_above
from vmde_ros.evaluation.record import Example, RunRecord
from vmde_ros.evaluation.verdict import percent, verdicts
from vmde_ros.files import write_text
from vmde_ros.previews import (
    MAX_SHOWN_ERROR,
    depth_picture,
    depth_range,
    error_picture,
    mask_picture,
    obstacle_picture,
)

MEASURES = {
    "seen": "share of the blocked bearings with an obstacle at about the right range, or nearer",
    "false_free": "share of the blocked bearings that are called free beyond the obstacle",
    "phantom": "share of all bearings with an obstacle where there is none",
    "free_reach": "how much of the truly free way is known to be free",
    "first_seen": "median range in metres at which an obstacle was first seen",
    "longest_blind": "longest distance in metres driven through space not known to be free",
    "precision": "share of the kept pixels that are within the tolerance",
    "kept": "share of the compared pixels that are inside the mask",
    "reliable_share": "share of the whole picture that is inside the mask, over all frames",
    "empty_mask": "share of the frames after the first movement that keep under 2 %",
    "longest_empty": "longest time in seconds for which they did",
    "outline_kept": "share kept at the outlines of nearer things",
    "outline_abs_rel": "mean relative error at those outlines",
    "too_far": "share of the kept pixels that are more than 25 % too far",
    "abs_rel": "mean relative error of all pixels",
    "delta1": "share of the pixels within a factor of 1.25",
    "band95": "share of the pixels within 1.96 σ; it should be about 0.95",
    "ause": "how far ranking by σ is from a perfect ranking; lower is better",
    "aurg": "how far ranking by σ is ahead of chance; higher is better",
}


def write_report(path: Path, title: str, reference: str, runs: list[RunRecord]) -> None:
    """`reference` says what the estimates were compared with."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    page = templates.get_template("report.html").render(
        title=title,
        reference=reference,
        percent=percent,
        explanations=MEASURES,
        max_error=MAX_SHOWN_ERROR,
        curves=_data_url(curves(runs)),
        runs=[_describe(run) for run in runs],
    )
    write_text(path, page)


def _describe(run: RunRecord) -> dict[str, object]:
    examples = run.examples()
    with_points = (
        (caption, _data_url(cloud_views(example.estimate, run.settings)))
        for caption, example in examples.items()
        if example.estimate.mask.any()
    )
    return {
        "name": run.name,
        "settings": asdict(run.settings),
        "frames": run.scorer.frames,
        "measures": run.measures(),
        "verdicts": verdicts(run),
        "map": _data_url(map_from_above(run.obstacles)) if run.obstacles.has_floor else None,
        "no_floor": run.obstacles.no_floor,
        "examples": {
            caption: (example, _panels(example, run.settings.tolerance))
            for caption, example in examples.items()
        },
        "cloud": next(with_points, None),
    }


def _panels(example: Example, tolerance: float) -> dict[str, str]:
    estimate = example.estimate
    near, far = depth_range(example.truth)
    error = np.abs(estimate.depth - example.truth) / example.truth
    if np.isfinite(error).mean() < 0.02:
        # Single pixels would be invisible.
        spread = cv2.dilate(np.nan_to_num(error, nan=-1), np.ones((5, 5)))
        error = np.where(spread < 0, np.nan, spread)
    pictures = {
        "image, free floor and obstacles" if estimate.obstacles else "image": obstacle_picture(
            estimate
        ),
        f"depth, {near:.1f} to {far:.1f} m": depth_picture(estimate.depth, near, far),
        "sigma / depth": error_picture(estimate.stddev / estimate.depth),
        "mask": mask_picture(estimate, error > tolerance),
        "error": error_picture(error),
    }
    return {
        caption: _data_url(cv2.imencode(".png", picture[..., ::-1])[1].tobytes())
        for caption, picture in pictures.items()
    }


def _data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
