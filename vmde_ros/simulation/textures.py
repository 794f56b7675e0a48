"""Procedural, tileable textures, packed with their mip levels into one picture."""

import functools
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

SIZE = 256
VARIANTS = 24
_LEVELS = 7
_LEVEL_SIZES = SIZE >> np.arange(_LEVELS)
_LEVEL_LEFT = np.concatenate([[0], np.cumsum(_LEVEL_SIZES + 2)])


def _noise(random: Generator, slope: float, stretch: float = 1.0) -> np.ndarray:
    """Unit variance; a larger slope is smoother."""
    frequency = np.fft.fftfreq(SIZE)
    radius = np.hypot(frequency[:, None] * stretch, frequency[None, : SIZE // 2 + 1]) + 1.5 / SIZE
    field = np.fft.irfft2(np.fft.rfft2(random.normal(size=(SIZE, SIZE))) / radius**slope)
    return (field - field.mean()) / field.std()


def _colour(random: Generator) -> list[float]:
    return (random.uniform(0.05, 0.95) + random.normal(0, 0.12, 3)).tolist()


def _grain(random: Generator) -> np.ndarray:
    return 0.5 + 0.17 * _noise(random, random.uniform(0.6, 1.5))


def _wood(random: Generator) -> np.ndarray:
    planks = np.repeat(random.normal(0, 0.08, 8), SIZE // 8)
    return 0.5 + planks + 0.12 * _noise(random, 1.1, stretch=random.uniform(4, 20))


def _dapple(random: Generator) -> np.ndarray:
    return 0.5 + 0.45 * np.tanh(random.uniform(2, 6) * _noise(random, random.uniform(1.2, 1.9)))


def _clutter(random: Generator) -> np.ndarray:
    picture = np.full((SIZE, SIZE, 3), _colour(random), np.float32)
    for size in np.sort(2 / random.uniform(0.03, 1, random.integers(60, 900)))[::-1]:
        x, y = random.integers(SIZE, size=2).tolist()
        width, height = (size * random.uniform(0.3, 2, 2)).astype(int).tolist()
        if random.random() < 0.5:
            cv2.rectangle(picture, (x, y), (x + width, y + height), _colour(random), -1)
        else:
            box = ((x, y), (width, height), random.uniform(0, 180))
            cv2.ellipse(picture, box, _colour(random), -1)
    return picture


def _tiles(random: Generator) -> np.ndarray:
    height, width = 2 ** random.integers(3, 7, 2)
    row, column = np.indices((SIZE, SIZE))
    column = (column + random.integers(2) * (row // height % 2) * width // 2) % SIZE
    shades = random.normal(0.55, random.uniform(0, 0.12), (SIZE // height, SIZE // width))
    joint = (row % height < random.integers(1, 3)) | (column % width < 1)
    return np.where(joint, random.choice([0.1, 0.9]), shades[row // height, column // width])


def _stripes(random: Generator) -> np.ndarray:
    wave = np.sin(np.arange(SIZE) * 2 * np.pi * random.integers(4, 40) / SIZE)
    picture = 0.5 + 0.3 * np.tanh(3 * wave) + 0.03 * _noise(random, 1.5)
    return picture.T if random.random() < 0.5 else picture


def _facade(random: Generator) -> np.ndarray:
    picture = np.dstack([0.6 + 0.04 * _noise(random, 1.0)] * 3).astype(np.float32)
    period = int(random.choice([32, 64]))
    width, height = (period * random.uniform(0.3, 0.7, 2)).astype(int).tolist()
    frame = _colour(random)
    for x in range(4, SIZE, period):
        for y in range(4, SIZE, period):
            cv2.rectangle(
                picture, (x, y), (x + width, y + height), [random.uniform(0, 0.3)] * 3, -1
            )
            cv2.rectangle(picture, (x, y), (x + width, y + height), frame, 1)
    return picture


def _marks(random: Generator) -> np.ndarray:
    picture = np.full((SIZE, SIZE, 3), 0.7, np.float32)
    for _ in range(random.integers(3, 60)):
        stroke = random.integers(SIZE, size=2) + random.normal(0, 12, (4, 2)).cumsum(axis=0)
        width = int(random.integers(1, 4))
        cv2.polylines(picture, [stroke.astype(np.int32)], False, _colour(random), width)
    return picture


_PAINTERS: dict[str, Callable[[Generator], np.ndarray]] = {
    painter.__name__[1:]: painter
    for painter in (_grain, _wood, _dapple, _clutter, _tiles, _stripes, _facade, _marks)
}
KINDS = tuple(_PAINTERS)
_COLUMNS = 4  # OpenCV cannot remap from a picture with a side over 32,767


def choose_texture(random: Generator, *kinds: str) -> int:
    kind = (kinds or KINDS)[random.integers(len(kinds or KINDS))]
    return KINDS.index(kind) * VARIANTS + int(random.integers(VARIANTS))


@functools.cache
def _atlas() -> np.ndarray:
    random = np.random.default_rng(0)
    rows = len(KINDS) * VARIANTS // _COLUMNS
    atlas = np.zeros((rows * (SIZE + 2), _COLUMNS * _LEVEL_LEFT[-1], 3), np.uint8)
    for index in range(len(KINDS) * VARIANTS):
        painted = np.atleast_3d(_PAINTERS[KINDS[index // VARIANTS]](random)) * np.ones(3)
        picture = (np.clip(painted, 0, 1) * 255).astype(np.uint8)
        for size, left in zip(_LEVEL_SIZES, _LEVEL_LEFT, strict=False):
            level = cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA)
            y, x = index // _COLUMNS * (SIZE + 2), index % _COLUMNS * _LEVEL_LEFT[-1] + left
            atlas[y : y + size + 2, x : x + size + 2] = np.pad(
                level, [(1, 1), (1, 1), (0, 0)], "wrap"
            )
    return atlas


def look_up(
    texture: np.ndarray | int, u: np.ndarray, v: np.ndarray, footprint: np.ndarray
) -> np.ndarray:
    """(H, W, 3) uint8 at float32 (H, W) coordinates. They and `footprint` count in repeats."""
    level = np.clip(np.rint(np.log2(footprint * SIZE + 1e-6)), 0, _LEVELS - 1)
    size = SIZE * np.exp2(-level)
    row = np.floor(np.float32(1 / _COLUMNS) * texture, dtype=np.float32)
    left = (texture - row * _COLUMNS) * float(_LEVEL_LEFT[-1]) + 2 * (SIZE - size + level)
    x = left + (u - np.floor(u)) * size + 0.5
    y = row * (SIZE + 2) + (v - np.floor(v)) * size + 0.5
    return cv2.remap(_atlas(), x, y, cv2.INTER_LINEAR)
