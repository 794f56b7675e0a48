"""Finding corners and following them from picture to picture."""

import math

import cv2
import numpy as np

MAX_CORNERS = 400
MAX_ROUND_TRIP_ERROR = 0.7  # pixels
_WINDOW = (11, 11)
_LEAST_CORRELATION = 0.5
_PATCH = np.mgrid[-4:5, -4:5].reshape(2, -1).T.astype(np.float32)
_PYRAMID_LEVELS = 3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.02)


def tracking_picture(image: np.ndarray) -> np.ndarray:
    """Local contrast as uint8, which changes little with exposure."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    mean = cv2.blur(grey, (31, 31))
    return cv2.convertScaleAbs(np.maximum((grey - mean) / (mean + 30) * 130 + 110, 0))


def detect_corners(
    picture: np.ndarray, existing: np.ndarray, ignored: np.ndarray | None = None
) -> np.ndarray:
    """New (N, 2) corners that keep their distance from the `existing` ones."""
    wanted = MAX_CORNERS - len(existing)
    if wanted <= 0:
        return np.empty((0, 2))
    spacing = round(0.65 * math.sqrt(picture.size / MAX_CORNERS))
    taken = np.zeros_like(picture) if ignored is None else ignored.astype(np.uint8)
    column, row = np.rint(existing).astype(int).T
    taken[row, column] = 1
    free = 1 - cv2.dilate(taken, np.ones((2 * spacing - 3,) * 2, np.uint8))
    corners = cv2.goodFeaturesToTrack(picture, wanted, 0.002, spacing, mask=free, blockSize=5)
    return np.empty((0, 2)) if corners is None else corners.reshape(-1, 2).astype(float)


def follow_corners(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray, guesses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where (N, 2) corners went, and which of them also found their way back."""
    if not len(corners):
        return corners, np.zeros(0, bool)
    found, there = _flow(before, after, corners, guesses, _PYRAMID_LEVELS)
    back, returned = _flow(after, before, found, corners + 1.0, 0)
    close = np.linalg.norm(back - corners, axis=1) < MAX_ROUND_TRIP_ERROR
    # On a bare surface the sensor's noise makes corners, and the search finds some match for them.
    alike = (_patches(before, corners) * _patches(after, found)).sum(axis=1) > _LEAST_CORRELATION
    return found, there & returned & close & alike


def sampled_around(picture: np.ndarray, centres: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(N, M): the picture at (M, 2) offsets from each of (N, 2) centres."""
    places = centres.astype(np.float32)[:, None] + offsets
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _patches(picture: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A row for each, with a mean of 0 and a length of 1."""
    found = sampled_around(picture, centres, _PATCH)
    centred = found - found.mean(axis=1, keepdims=True, dtype=np.float32)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)


def _flow(
    before: np.ndarray, after: np.ndarray, corners: np.ndarray, guesses: np.ndarray, levels: int
) -> tuple[np.ndarray, np.ndarray]:
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        corners.astype(np.float32),
        guesses.astype(np.float32),
        winSize=_WINDOW,
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return found.reshape(-1, 2).astype(float), status.ravel() == 1
