"""What the report shows about one run's obstacles. Its memory grows with the area driven."""

import numpy as np

from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.obstacle_metrics import BlindDistance, ObstacleScorer
from vmde_ros.evaluation.true_obstacles import ObstacleTruth, TruthKind
from vmde_ros.frame import Frame
from vmde_ros.mapping.site_grid import SiteGrid
from vmde_ros.settings import Settings


class ObstacleRecord:
    def __init__(self, settings: Settings, kind: TruthKind) -> None:
        self._kind, self._truth = kind, ObstacleTruth(settings)
        self._blind = BlindDistance()
        self._last_frame: Frame | None = None
        self._spacing = settings.obstacle_range / 50
        self.scorer, self.grid = ObstacleScorer(settings), SiteGrid()
        self.path: list[np.ndarray] = []  # x and y in the odometry's frame
        self.has_floor = False
        self.no_floor = ""

    def follow(self, estimate: DepthEstimate) -> None:
        """Takes every estimate of the run, scored or not."""
        self._last_frame, obstacles = estimate.frame, estimate.obstacles
        odom_from_body = estimate.frame.odom_from_body
        self._blind.add(obstacles, odom_from_body)
        place = odom_from_body[:2, 3]
        if not self.path or np.linalg.norm(place - self.path[-1]) > self._spacing:
            self.path.append(place)
        self.no_floor = estimate.no_floor
        if obstacles:
            self.has_floor = True
            self.grid.add(obstacles)

    def add(self, estimate: DepthEstimate | None, points: np.ndarray) -> None:
        """One frame's true points (N, 3). An image that gave no estimate has seen nothing."""
        frame = estimate.frame if estimate else self._last_frame
        if frame is None or self._kind is TruthKind.CORNERS:
            return
        odom_from_body = frame.odom_from_body
        read = self._truth.from_scan if self._kind is TruthKind.SCAN else self._truth.from_depth
        if truth := read(points, frame.body_from_camera, odom_from_body):
            self.scorer.add(estimate.obstacles if estimate else None, truth, odom_from_body)

    def measures(self) -> dict[str, float | None]:
        """All are None for a camera that never had a floor."""
        measures = {**self.scorer.measures(), "longest_blind": self._blind.longest}
        if self._kind is TruthKind.SCAN:
            measures["phantom"] = None  # what it passes over or under is no phantom
        return measures if self.has_floor else dict.fromkeys(measures)
