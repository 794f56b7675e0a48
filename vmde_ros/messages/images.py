"""Image messages to arrays."""

import io
import warnings
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from vmde_ros.errors import VmdeError
from vmde_ros.messages.header import Message

MAX_IMAGE_PIXELS = 50_000_000

# OpenCV names a Bayer pattern from the second row and column, ROS from the first.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
# encoding: (sample type, channels, conversion to RGB)
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}8": ("u1", *layout) for name, layout in _LAYOUTS.items()},
    **{f"{name}16": ("u2", *layout) for name, layout in _LAYOUTS.items()},
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "8UC1": ("u1", 1, cv2.COLOR_GRAY2RGB),
    "8UC3": ("u1", 3, cv2.COLOR_BGR2RGB),
}
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}

# From an image's width and height to the least that are needed of it.
NeededSize = Callable[[int, int], tuple[int, int]]


def _whole(width: int, height: int) -> tuple[int, int]:
    return width, height


def decode_color(message: Message, needed: NeededSize = _whole) -> np.ndarray:
    """An Image or CompressedImage as (H, W, 3) uint8 RGB. `needed` is asked once."""
    conversion: int | None
    if hasattr(message, "format"):
        pixels = decompress(message.data, needed)
        recorded_as = message.format.partition(";")[0].strip()
        if pixels.ndim == 2:
            mosaic = recorded_as.startswith("bayer") and recorded_as in _ENCODINGS
            conversion = _ENCODINGS[recorded_as][2] if mosaic else cv2.COLOR_GRAY2RGB
        else:
            conversion = cv2.COLOR_BGR2RGB
    elif message.encoding in _ENCODINGS:
        sample_type, channels, conversion = _ENCODINGS[message.encoding]
        pixels = raw_pixels(message, sample_type, channels)
        needed(message.width, message.height)
    else:
        raise VmdeError(
            f"The image encoding '{message.encoding}' is not supported; "
            "have the driver publish rgb8, bgr8 or mono8."
        )
    if pixels.dtype == np.uint16:
        # Sensors put 10, 12 or 16 bits into these.
        used_bits = max(8, int(np.atleast_3d(pixels)[..., :3].max()).bit_length())
        pixels = (pixels >> (used_bits - 8)).astype(np.uint8)
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise VmdeError("The image is corrupt: its size does not fit its encoding.") from error


def raw_pixels(message: Message, sample_type: str, channels: int) -> np.ndarray:
    """An Image's samples as (H, W, channels), without row padding, in native byte order."""
    height, width, step = message.height, message.width, message.step
    _check_size(width, height)
    dtype = np.dtype(sample_type).newbyteorder(">" if message.is_bigendian else "<")
    data = np.frombuffer(message.data, np.uint8)
    row_bytes = width * channels * dtype.itemsize
    if step < row_bytes or len(data) < height * step:
        raise VmdeError(
            f"The image is corrupt: {len(data)} bytes in rows of {step} "
            f"cannot hold {width}x{height} {message.encoding}."
        )
    rows = np.ascontiguousarray(data[: height * step].reshape(height, step)[:, :row_bytes])
    return rows.view(dtype).reshape(height, width, channels).astype(sample_type, copy=False)


def decompress(data: bytes | np.ndarray, needed: NeededSize = _whole) -> np.ndarray:
    """JPEG or PNG bytes in OpenCV's channel order. The size is checked before any decoding.

    A colour JPEG comes out at a half, quarter or eighth of its size, if that is all that is needed.
    """
    buffer = np.frombuffer(data, np.uint8)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            header = Image.open(io.BytesIO(buffer.data), formats=["JPEG", "PNG"])
    except Image.DecompressionBombError as error:
        raise VmdeError(f"The image has more than {MAX_IMAGE_PIXELS:,} pixels.") from error
    except (UnidentifiedImageError, OSError, ValueError) as error:
        raise VmdeError("The compressed image is corrupt, or neither JPEG nor PNG.") from error
    _check_size(*header.size)
    sides, flags = list(zip(header.size, needed(*header.size), strict=True)), cv2.IMREAD_UNCHANGED
    for factor, reduced in _REDUCTIONS.items():
        fits = all(side % factor == 0 and side >= factor * least for side, least in sides)
        if fits and (header.format, header.mode) == ("JPEG", "RGB"):
            flags = reduced | cv2.IMREAD_IGNORE_ORIENTATION
            break
    pixels = cv2.imdecode(buffer, flags)
    if pixels is None:
        raise VmdeError("The compressed image is corrupt.")
    return pixels


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_IMAGE_PIXELS:
        raise VmdeError(
            f"The image is {width}x{height}; it must have 1 to {MAX_IMAGE_PIXELS:,} pixels."
        )
