"""What one source believes about a frame's depth."""

from typing import NamedTuple

from torch import Tensor

# Large enough to carry no weight, small enough to stay finite in every formula.
UNKNOWN = 100.0


class Belief(NamedTuple):
    """(1, 1, H, W) maps. Where the source knows nothing, `stddev` is UNKNOWN."""

    log_depth: Tensor  # log of metres
    stddev: Tensor  # of log depth, so nearly σ / d
