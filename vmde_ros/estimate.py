"""What comes out of the pipeline."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from vmde_ros.frame import Frame
from vmde_ros.geometry.floor import Floor
from vmde_ros.mapping.obstacles import Obstacles

if TYPE_CHECKING:
    from vmde_ros.calibration.findings import Findings
    from vmde_ros.tracking.window import Window


@dataclass(frozen=True)
class DepthEstimate:
    """Maps of shape (H, W), pixel for pixel with `frame.image`."""

    frame: Frame
    depth: np.ndarray  # metres along the optical axis; NaN where there is no estimate
    stddev: np.ndarray  # metres
    reliability: np.ndarray  # probability of being within the tolerance
    mask: np.ndarray  # bool
    sources: tuple[str, ...]
    warning: str = ""  # why the estimate is weaker than it could be
    points: np.ndarray | None = None  # the cloud's rows, where a GPU has made them already
    scale_stddev: float = 0.0  # of log depth: the part of `stddev` that all pixels share
    # Log ratio, at most 0: two witnesses disagree, and by one of them all is this much nearer.
    scale_dispute: float = 0.0
    changed: np.ndarray | None = None  # bool: the motion does not explain how the picture changed
    floor: Floor | None = None
    no_floor: str = ""  # why there is none
    floor_probability: np.ndarray | None = None  # that the pixel shows floor to drive on
    calibration: "Findings | None" = None  # what has been learnt about the robot
    # The same upright and through the learnt lens and mount, as the map takes it.
    corrected: "DepthEstimate | None" = field(default=None, repr=False)
    window: "Window | None" = field(default=None, repr=False)  # refined poses and corners
    obstacles: Obstacles | None = None  # None while there is no floor
    is_carried: bool = False  # from an earlier picture, whose `window` it has; not `corrected`

    @property
    def odom_from_camera(self) -> np.ndarray:
        return self.frame.odom_from_camera

    @property
    def body_from_camera(self) -> np.ndarray:
        return self.frame.body_from_camera

    @property
    def own_stddev(self) -> np.ndarray:
        """Of log depth: the part of the error that is each pixel's own."""
        return np.sqrt(np.maximum((self.stddev / self.depth) ** 2 - self.scale_stddev**2, 1e-6))
