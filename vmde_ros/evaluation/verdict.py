"""Whether a run kept the two promises, and whether it said enough to be of use."""

from dataclasses import dataclass
from enum import Enum

from vmde_ros.evaluation.obstacle_metrics import MAX_FALSE_FREE
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.true_obstacles import TruthKind

MIN_FRAMES = 10  # compared with the truth
_MIN_BLOCKED_BINS = 100  # with fewer, one in a hundred cannot be told
# A promise that is kept by saying less than this earns no green.
_MIN_KEPT, _MAX_EMPTY = 0.1, 0.5
_MIN_SEEN, _MIN_FREE_REACH, _MAX_PHANTOM = 0.8, 0.3, 0.05


class Outcome(Enum):
    OPEN = "open"
    HELD = "held"
    WEAK = "weak"
    BROKEN = "broken"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    headline: str
    detail: str


def verdicts(run: RunRecord) -> list[Verdict]:
    """The obstacles' comes first, if the camera had a floor."""
    if run.scorer.frames < MIN_FRAMES:
        detail = f"Only {run.scorer.frames} frames were compared; it takes {MIN_FRAMES}."
        return [Verdict(Outcome.OPEN, "No verdict.", detail)]
    return [_on_obstacles(run), _on_mask(run)] if run.obstacles.has_floor else [_on_mask(run)]


def percent(share: float) -> str:
    return f"{100 * share:.3g}\N{NO-BREAK SPACE}%"


def _known_measures(run: RunRecord) -> dict[str, float]:
    return {name: value for name, value in run.measures().items() if value is not None}


def _on_mask(run: RunRecord) -> Verdict:
    measures, asked = _known_measures(run), run.settings.confidence
    tolerance = percent(run.settings.tolerance)
    blind = "The camera never moved."
    if "empty_mask" in measures:
        blind = (
            f"After the first movement it was empty in {percent(measures['empty_mask'])} of the "
            f"frames, for up to {measures['longest_empty']:.1f} s at a time."
        )
    if "precision" not in measures:
        detail = f"No compared pixel was likely enough to be within {tolerance}. {blind}"
        return Verdict(Outcome.WEAK, "The mask kept nothing.", detail)
    held = measures["precision"] >= asked
    right = f"{percent(measures['precision'])} were within {tolerance}"
    promised = f"{percent(asked)} was promised. {blind}"
    if run.truth_kind is TruthKind.CORNERS:
        return Verdict(
            Outcome.OPEN,
            f"The mask {'agrees' if held else 'disagrees'} with later frames.",
            f"It held {percent(measures['reliable_share'])} of the picture. "
            f"Of the corners inside it, {right}; {promised}",
        )
    detail = f"It held {percent(measures['kept'])} of the pixels. Of those, {right}; {promised}"
    if not held:
        return Verdict(Outcome.BROKEN, "The mask broke its promise.", detail)
    if measures["kept"] < _MIN_KEPT or measures.get("empty_mask", 0) > _MAX_EMPTY:
        return Verdict(
            Outcome.WEAK, "The mask was right, but kept too little to be of use.", detail
        )
    return Verdict(Outcome.HELD, "The mask kept its promise.", detail)


def _on_obstacles(run: RunRecord) -> Verdict:
    measures = _known_measures(run)
    blind = f"The robot drove up to {measures['longest_blind']:.2f} m through unknown space."
    if run.obstacles.scorer.blocked_bins < _MIN_BLOCKED_BINS:
        detail = f"The truth shows too few within two thirds of obstacle_range. {blind}"
        return Verdict(Outcome.OPEN, "No verdict on obstacles.", detail)
    detail = (
        f"Of the blocked bearings, {percent(measures['seen'])} were seen and "
        f"{percent(measures['false_free'])} were called free; at most {percent(MAX_FALSE_FREE)} "
        f"was promised. Free space reached {percent(measures['free_reach'])} of the way. {blind}"
    )
    if measures["false_free"] > MAX_FALSE_FREE:
        return Verdict(Outcome.BROKEN, "Obstacles were called free.", detail)
    if measures["seen"] < _MIN_SEEN or measures["free_reach"] < _MIN_FREE_REACH:
        return Verdict(Outcome.WEAK, "Free space was right, but too much stayed unknown.", detail)
    if measures.get("phantom", 0) > _MAX_PHANTOM:
        return Verdict(Outcome.WEAK, "Free space was right, but many obstacles were not.", detail)
    return Verdict(Outcome.HELD, "Free space kept its promise.", detail)
