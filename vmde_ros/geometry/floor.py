"""The plane that a wheeled robot stands on."""

from dataclasses import dataclass

import numpy as np

# Of the single-image network, for a pixel.
NOT_FLOOR_PROBABILITY, SURE_FLOOR_PROBABILITY = 0.2, 0.9


@dataclass(frozen=True)
class Floor:
    """A point p in the optical frame lies `up · p + height` metres above it."""

    up: np.ndarray  # (3,) unit vector, in the optical frame
    height: float  # of the camera, in metres
    tilt_stddev: float  # radians
    height_stddev: float  # metres
    # Radians, as a further σ, while nothing has confirmed the stated mount. It is seldom far off,
    # but then the whole floor is wrong at once.
    unconfirmed_tilt: float = 0.0
    # Relative, as a further σ, for a height that only parallax has measured. Held against
    # parallax, it would otherwise pass for a second witness.
    unconfirmed_height: float = 0.0
