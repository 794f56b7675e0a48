"""Painters of tileable patterns: (SIZE, SIZE) or (SIZE, SIZE, 3), from 0 to 1."""

import string

import cv2
import numpy as np
from numpy.random import Generator

SIZE = 256
# In scikit-image's wheel, and all CC0 or in the public domain.
_PICTURES = ("astronaut", "camera", "chelsea", "coffee", "rocket", "hubble_deep_field")
_SURFACES = ("brick", "grass", "gravel")


def _noise(random: Generator, slope: float, stretch: float = 1.0) -> np.ndarray:
    """Unit variance; a larger slope is smoother."""
    frequency = np.fft.fftfreq(SIZE)
    radius = np.hypot(frequency[:, None] * stretch, frequency[None, : SIZE // 2 + 1]) + 1.5 / SIZE
    field = np.fft.irfft2(np.fft.rfft2(random.normal(size=(SIZE, SIZE))) / radius**slope)
    return (field - field.mean()) / field.std()


def _colour(random: Generator) -> list[float]:
    return (random.uniform(0.05, 0.95) + random.normal(0, 0.12, 3)).tolist()


def grain(random: Generator) -> np.ndarray:
    return 0.5 + 0.17 * _noise(random, random.uniform(0.6, 1.5))


def wood(random: Generator) -> np.ndarray:
    planks = np.repeat(random.normal(0, 0.08, 8), SIZE // 8)
    return 0.5 + planks + 0.12 * _noise(random, 1.1, stretch=random.uniform(4, 20))


def dapple(random: Generator) -> np.ndarray:
    return 0.5 + 0.45 * np.tanh(random.uniform(2, 6) * _noise(random, random.uniform(1.2, 1.9)))


def clutter(random: Generator) -> np.ndarray:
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


def tiles(random: Generator) -> np.ndarray:
    height, width = 2 ** random.integers(3, 7, 2)
    row, column = np.indices((SIZE, SIZE))
    column = (column + random.integers(2) * (row // height % 2) * width // 2) % SIZE
    shades = random.normal(0.55, random.uniform(0, 0.12), (SIZE // height, SIZE // width))
    joint = (row % height < random.integers(1, 3)) | (column % width < 1)
    return np.where(joint, random.choice([0.1, 0.9]), shades[row // height, column // width])


def stripes(random: Generator) -> np.ndarray:
    wave = np.sin(np.arange(SIZE) * 2 * np.pi * random.integers(4, 40) / SIZE)
    picture = 0.5 + 0.3 * np.tanh(3 * wave) + 0.03 * _noise(random, 1.5)
    return picture.T if random.random() < 0.5 else picture


def facade(random: Generator) -> np.ndarray:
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


def marks(random: Generator) -> np.ndarray:
    picture = np.full((SIZE, SIZE, 3), 0.7, np.float32)
    for _ in range(random.integers(3, 60)):
        stroke = random.integers(SIZE, size=2) + random.normal(0, 12, (4, 2)).cumsum(axis=0)
        width = int(random.integers(1, 4))
        cv2.polylines(picture, [stroke.astype(np.int32)], False, _colour(random), width)
    return picture


def planks(random: Generator) -> np.ndarray:
    count = int(random.choice([4, 8, 16]))
    row, column = np.indices((SIZE, SIZE))
    board = row * count // SIZE
    shifted = (column + random.integers(SIZE, size=count)[board]) % SIZE
    rings = _noise(random, 1.9, stretch=0.12)[row, shifted] * random.uniform(3, 12)
    fibres = 0.05 * np.sin(rings) + 0.05 * _noise(random, 0.8, stretch=0.08)[row, shifted]
    shades = random.normal(0.5, random.uniform(0.01, 0.1), (count, 2))[board, shifted * 2 // SIZE]
    joint = (row % (SIZE // count) == 0) | (shifted % (SIZE // 2) == 0)
    return (shades + fibres) * (1 - joint * random.uniform(0, 0.7))


def speckle(random: Generator) -> np.ndarray:
    """Concrete, asphalt, carpet and terrazzo, with stains and cracks."""
    fine, stains = random.uniform(0.02, 0.12), random.uniform(0, 0.07)
    picture = 0.5 + fine * _noise(random, random.uniform(0, 0.7)) + stains * _noise(random, 1.6)
    picture -= random.uniform(0, 0.3) * (_noise(random, 0.8) > 2.3)
    return picture - 0.2 * (random.random() < 0.3) * (np.abs(_noise(random, 2.2)) < 0.02)


def slabs(random: Generator) -> np.ndarray:
    """Square tiles, plain or chequered."""
    side = 2 ** random.integers(5, 8)
    row, column = np.indices((SIZE, SIZE))
    shades = random.normal(0.5, random.uniform(0, 0.06), (SIZE // side, SIZE // side))
    chequer = ((row // side + column // side) % 2 - 0.5) * 0.8 * (random.random() < 0.2)
    picture = shades[row // side, column // side] + chequer + 0.03 * _noise(random, 1.2)
    return np.where((row % side == 0) | (column % side == 0), random.uniform(0.05, 0.4), picture)


def bricks(random: Generator) -> np.ndarray:
    row, column = np.indices((SIZE, SIZE))
    column = (column + row // 8 % 2 * 16) % SIZE
    shades = random.normal(0.45, 0.08, (32, 8, 1)) + random.normal(0, 0.015, (32, 8, 3))
    joint = ((row % 8 == 0) | (column % 32 == 0))[..., None]
    picture = np.where(joint, random.uniform(0.1, 0.9), shades[row // 8, column // 32])
    return picture + 0.04 * _noise(random, 1.0)[..., None]


def leaves(random: Generator) -> np.ndarray:
    picture, size = np.full((SIZE, SIZE, 3), 0.05, np.float32), random.uniform(4, 11)
    dense = _noise(random, 1.4)
    for x, y in random.integers(SIZE, size=(int(2.5 * SIZE**2 / size**2), 2)).tolist():
        if dense[y, x] > random.normal(-0.3, 0.5):
            shade = random.uniform(0.25, 0.9) * np.exp(random.normal(0, 0.08, 3))
            leaf = ((x, y), (size * 1.5, size * 0.7), random.uniform(0, 180))
            cv2.ellipse(picture, leaf, shade.tolist(), -1)
    return picture


def text(random: Generator) -> np.ndarray:
    """Notices, labels and lettering."""
    picture = np.full((SIZE, SIZE, 3), 200 if random.random() < 0.7 else 40, np.uint8)
    y = int(random.integers(20, 90))
    while y < SIZE - 10:
        scale = float(np.exp(random.uniform(-1.2, 0.7)))
        letters = "".join(random.choice(list(string.ascii_letters + "     "), int(10 / scale)))
        ink = [255 * part for part in _colour(random)] if scale > 0.6 else [20] * 3
        cv2.putText(picture, letters, (20, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 1 + int(scale))
        y += int(32 * scale * random.uniform(1, 2))
    return picture / 255


def books(random: Generator) -> np.ndarray:
    picture, x = np.full((SIZE, SIZE, 3), 0.02, np.float32), 0
    while x < SIZE:
        width, top = int(random.integers(4, 22)), int(random.integers(80))
        picture[top:, x : x + width - 1] = np.clip(_colour(random), 0, 1) ** 2
        picture[top + 30 : top + random.integers(30, 120), x + 2 : x + width - 3] = _colour(random)
        x += width
    return picture


def panels(random: Generator) -> np.ndarray:
    """The fronts of doors, drawers and machines."""
    picture = (0.5 + 0.015 * _noise(random, 1.2, stretch=8)).astype(np.float32)
    width, height = (SIZE // random.integers(1, (4, 5))).tolist()
    inset, handle = int(random.choice([1, 1, 12])), random.uniform(0, 1)
    for x in range(0, SIZE - width + 1, width):
        for y in range(0, SIZE - height + 1, height):
            corner = (x + width - inset, y + height - inset)
            cv2.rectangle(picture, (x + inset, y + inset), corner, [0.2], 2)
            picture[y + 18 : y + 23, x + width // 3 : x + 2 * width // 3] = handle
    return picture


def mesh(random: Generator) -> np.ndarray:
    """Bright bars on black: railings and wire where the black is cut away, keys where it is not."""
    period, bar = 2 ** random.integers(4, 6), random.integers(3, 7)
    row, column = np.indices((SIZE, SIZE))
    crossed = (row % (period if random.random() < 0.5 else SIZE // 2)) < bar
    return np.where((column % period < bar) | crossed, 0.8, 0.1)


def hazard(random: Generator) -> np.ndarray:
    row, column = np.indices((SIZE, SIZE))
    return np.where((row + column) % 64 < 32, random.uniform(0.7, 1), 0.02)


def ornament(random: Generator) -> np.ndarray:
    """Rugs, wallpaper and cloth."""
    repeats = int(random.choice([1, 2, 4]))
    quarter = clutter(random)[: SIZE // 2 // repeats, : SIZE // 2 // repeats]
    half = np.hstack([quarter, quarter[:, ::-1]])
    return np.tile(np.vstack([half, half[::-1]]), (repeats, repeats, 1))


def windows(random: Generator) -> np.ndarray:
    """Four storeys of a building, four windows wide."""
    picture = np.dstack([0.5 + 0.03 * _noise(random, 1.2)] * 3).astype(np.float32)
    width, height = int(random.integers(18, 58)), int(random.integers(26, 46))
    frame = [float(random.choice([0.1, 0.9, 1.0]))] * 3
    picture[np.arange(SIZE) % 64 < 3] *= random.uniform(0.5, 1.5)
    for x in range(32 - width // 2, SIZE, 64):
        for y in range(16, SIZE, 64):
            pane = (random.uniform(0.05, 0.8) ** 3 * np.array([0.8, 0.9, 1.1])).tolist()
            cv2.rectangle(picture, (x, y), (x + width, y + height), pane, -1)
            cv2.rectangle(picture, (x, y), (x + width, y + height), frame, 2)
            picture[y : y + height, x + width // 2] = frame
            picture[y - 4 : y - 1, x - 2 : x + width + 3] = 0.25
    return picture


def photograph(random: Generator) -> np.ndarray:
    return _photograph_crop(random, _PICTURES) ** 1.5


def surface_photograph(random: Generator) -> np.ndarray:
    picture = _photograph_crop(random, _SURFACES)
    return picture + 0.5 - picture.mean()


def _photograph_crop(random: Generator, names: tuple[str, ...]) -> np.ndarray:
    from skimage import data  # only the single-image trainer needs it

    picture = getattr(data, names[random.integers(len(names))])()
    side = int(min(picture.shape[:2]) * random.uniform(0.5, 1))
    top, left = (random.integers(length - side + 1) for length in picture.shape[:2])
    crop = picture[top : top + side, left : left + side]
    return cv2.resize(crop, (SIZE, SIZE), interpolation=cv2.INTER_AREA) / 255
