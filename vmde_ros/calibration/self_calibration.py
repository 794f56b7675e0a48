"""Learns the lens, the mount and the turn gain from one window after another.

Each window is linearised once more with these as parameters, and its poses and points are
eliminated. What remains is added up. The prior has heavy tails: most stated values are nearly
right, and a few are far off.
"""

from dataclasses import dataclass

import numpy as np

from vmde_ros.arrays import median
from vmde_ros.geometry.corrections import COUNT, FOCAL, LENS, MOUNT, ODOMETRY, TURN, Corrections
from vmde_ros.tracking.bundle import ROBUST_WIDTH
from vmde_ros.tracking.corner_terms import CornerTerms
from vmde_ros.tracking.step_terms import OdometrySteps, step_equations, step_trust, step_weights
from vmde_ros.tracking.window import Window

# By the places in `Corrections.values`: how far off a careful user's are, and anybody's at most.
_USUAL = np.array([0.01, 0.006, 0.006, 0.02, 0.006, 0.015, 0.015, 0.015, 0.03])
_LIMITS = np.array([0.2, 0.15, 0.15, 0.5, 0.08, 0.2, 0.2, 0.2, 0.4])
_CREEP = 0.03  # of the usual error, for each keyframe
_LEAST_VIEWS = 3
_SLIPPING, _RESIZED = 0.25, 0.1  # relative errors of a step and of the scene's size that mislead
# A step that resizes the scene by this much has slipped, or else the lens is far off.
_SUDDENLY_RESIZED, _AFTER_SLIP = 0.04, 0.1  # and the weight of a window that holds it
_PLAUSIBLE = 20.0  # χ² of a window against what was known; one with more counts for less
_JOLT = 0.005  # radians in a frame that the odometry lacks, as is usual
_BEYOND_REPAIR = 0.3  # σ of log depth, where a correction would have to pass its limit
_UNLEARNT = 2.0  # times σ: what is still unknown may be far off, and misleads all pixels at once
_SURE_LANDMARK = 0.1  # relative standard deviation


@dataclass(frozen=True)
class Evidence:
    """A Gaussian over `Corrections.values`, in units of the usual errors."""

    information: np.ndarray  # (COUNT, COUNT)
    weighted_mean: np.ndarray  # (COUNT,): the information times the mean

    def plus(self, other: "Evidence", weight: float) -> "Evidence":
        return Evidence(
            self.information + weight * other.information,
            self.weighted_mean + weight * other.weighted_mean,
        )

    def times(self, weight: float) -> "Evidence":
        return Evidence(weight * self.information, weight * self.weighted_mean)

    def counted_from(self, origin: np.ndarray) -> "Evidence":
        return Evidence(self.information, self.weighted_mean - self.information @ origin)

    def aged(self, variances: np.ndarray) -> "Evidence":
        """After the values may have changed by that much."""
        fading = np.linalg.inv(np.eye(COUNT) + self.information * variances)
        return Evidence(fading @ self.information, fading @ self.weighted_mean)


class SelfCalibration:
    def __init__(self, start: Corrections) -> None:
        self._start = start.values / _USUAL  # all else counts from there
        self._evidence = Evidence(np.zeros((COUNT, COUNT)), np.zeros(COUNT))
        self._mean, self._covariance = np.zeros(COUNT), np.eye(COUNT)
        self._usual_jolt = _JOLT**2  # squared
        self._log_scale, self._slipped_at = 0.0, -1  # as the last window had it; a stamp
        self.depth_stddev = 0.0  # of log depth, from what is not known yet

    @property
    def values(self) -> np.ndarray:
        return np.clip((self._start + self._mean) * _USUAL, -_LIMITS, _LIMITS)

    @property
    def stddevs(self) -> np.ndarray:
        return np.sqrt(np.diag(self._covariance)) * _USUAL

    def observe(self, window: Window) -> None:
        self._notice_jolt(window)
        if abs(window.drift.log_scale - self._log_scale) > _SUDDENLY_RESIZED:
            self._slipped_at = window.frames[-1].stamp
        self._log_scale = window.drift.log_scale
        if not window.is_keyframe or len(window.views) < _LEAST_VIEWS:
            return
        evidence, used, depth_by_values = window_evidence(window, self._start)
        slipping = window.adjustment.noise.translation > _SLIPPING
        if not slipping and abs(window.drift.log_scale) <= _RESIZED:
            slipped = window.frames[0].stamp < self._slipped_at <= window.frames[-1].stamp
            self._learn(evidence.times(_AFTER_SLIP if slipped else 1.0), len(window.views) - 1)
        if len(depth_by_values):
            depth_by_values[:, TURN] = 0  # the window's own covariance has that
            unapplied = depth_by_values @ (self._mean - used)
            unknown = ((depth_by_values @ self._covariance) * depth_by_values).sum(axis=1)
            self.depth_stddev = float(np.sqrt(median(unapplied**2 + _UNLEARNT**2 * unknown)))
        if (np.abs(self.values) >= _LIMITS).any():
            self.depth_stddev = _BEYOND_REPAIR

    def _learn(self, evidence: Evidence, steps: int) -> None:
        earlier = self._evidence.aged(np.full(COUNT, _CREEP**2))
        weight = min(1.0, _PLAUSIBLE / (self._surprise(evidence) + 1e-9))
        # Each step is in as many windows as a window has steps.
        self._evidence = earlier.plus(evidence, weight / steps)
        self._mean, self._covariance = _posterior(earlier.plus(evidence, weight / 2))

    def _notice_jolt(self, window: Window) -> None:
        """A knock turns the camera at once, and the odometry knows nothing of it."""
        squared = float(((window.newest_step - window.odometry_step)[:3, :3] ** 2).sum() / 2)
        # A hard one also loses the corners.
        if window.restarted or squared > 5**2 * self._usual_jolt:
            # What was learnt of the mount becomes what is stated, to be kept unless it is refuted.
            learnt, forgotten = np.zeros((2, COUNT))
            learnt[MOUNT], forgotten[MOUNT] = self._mean[MOUNT], (_LIMITS / _USUAL)[MOUNT] ** 2
            self._start, self._mean = self._start + learnt, self._mean - learnt
            self._evidence = self._evidence.counted_from(learnt).aged(forgotten)
            self._covariance = _posterior(self._evidence)[1]
        usual = self._usual_jolt
        self._usual_jolt += 0.05 * (np.clip(squared, _JOLT**2, 4 * usual) - usual)

    def _surprise(self, evidence: Evidence) -> float:
        information = evidence.information
        pull = evidence.weighted_mean - information @ self._mean
        spread = information + information @ self._covariance @ information + 1e-3 * np.eye(COUNT)
        return float(pull @ np.linalg.solve(spread, pull))


def window_evidence(window: Window, start: np.ndarray) -> tuple[Evidence, np.ndarray, np.ndarray]:
    """Also the values that the window used, and (N, COUNT) how its landmarks' log depths would
    follow them. All count from `start`, in units of the usual errors."""
    adjustment, tracks, corrections = window.adjustment, window.tracks, window.corrections
    poses, size = window.world_from_views, 6 * len(window.views)
    used = corrections.changed(FOCAL, np.log(adjustment.focal_scale))
    corners = CornerTerms(
        tracks,
        window.frames[-1].camera.fx,
        lambda rays: used.by_lens(rays, tracks.skew),
    )
    hessian, gradient = corners.linearise(poses, adjustment.focal_scale, 2 * ROBUST_WIDTH)
    hessian, gradient = (np.pad(each, (0, COUNT - LENS.stop)) for each in (hessian, gradient))

    odometry = OdometrySteps.between(window.frames, corrections)
    weights = step_weights(odometry, adjustment.noise)
    weights *= step_trust(step_equations(poses, odometry, weights)[0])[..., None]
    residual, jacobian = step_equations(poses, odometry, weights)
    jacobian = np.pad(jacobian, ((0, 0), (0, COUNT)))
    for place in range(COUNT)[ODOMETRY]:
        nudged = OdometrySteps.between(window.frames, corrections.changed(place, 1e-3))
        jacobian[:, size + place] = (step_equations(poses, nudged, weights)[0] - residual) / 1e-3
    # Only the turns bear on their gain. Through the lever arm, it would soak up other errors.
    jacobian.reshape(-1, 6, size + COUNT)[:, :3, size + TURN] = 0
    hessian, gradient = hessian + jacobian.T @ jacobian, gradient + jacobian.T @ residual

    free, values = slice(6, size), slice(size, None)
    poses_by_values = -np.linalg.solve(hessian[free, free], hessian[free, values])
    following = np.vstack([np.zeros((6, COUNT)), poses_by_values, np.eye(COUNT)]) * _USUAL
    # Rounding can leave a direction with less than no information.
    strengths, directions = np.linalg.eigh(following.T @ hessian @ following)
    information = directions * np.maximum(strengths, 0) @ directions.T
    at = used.values / _USUAL - start
    evidence = Evidence(information, information @ at - following.T @ gradient)

    inverse_depth = tracks.point[2]
    sure = tracks.seen[-1] & (adjustment.inverse_depth_stddev < _SURE_LANDMARK * inverse_depth)
    falling = corners.sensitivity[:, sure].T @ following[: size + LENS.stop]
    return evidence, at, falling / inverse_depth[sure, None]


def _posterior(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Mean and covariance under independent Cauchy priors, by iterated reweighting."""
    variances = np.full(COUNT, 4.0)
    for _ in range(8):
        covariance = np.linalg.inv(evidence.information + np.diag(1 / variances))
        mean = covariance @ evidence.weighted_mean
        variances = (1 + mean**2 + np.diag(covariance)) / 2
    return mean, covariance
