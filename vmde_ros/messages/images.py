"""Image messages to arrays."""

import io
import re
import warnings
from collections.abc import Callable

import cv2
import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from vmde_ros.errors import VmdeError
from vmde_ros.messages.count_range import CountRange
from vmde_ros.messages.encodings import BAYER, MAX_IMAGE_PIXELS, check_size, unpack
from vmde_ros.messages.header import Message

VIDEO_ADVICE = "Decode it with `ros2 run image_transport republish`, or use raw or JPEG images."
_VIDEO_FORMATS = {"H.264": "264|avc", "H.265": "265|hevc", "AV1": "av1", "VP8 or VP9": "vp[89]"}
_FILE_FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP"]
# What libjpeg says when it has filled in lost data. Some webcams put a few stray bytes before
# each restart marker, but 16 or more are the rest of another block.
_LOST_DATA = re.compile(
    r"premature end|bad huffman code|instead of rst"
    r"|\b(1[6-9]|[2-9]\d|\d{3,}) extraneous bytes before marker 0xd[0-7]",
    re.IGNORECASE,
)
_END_OF_JPEG = b"\xff\xd9"

# From an image's width and height to the least that are needed of it.
NeededSize = Callable[[int, int], tuple[int, int]]


def _whole(width: int, height: int) -> tuple[int, int]:
    return width, height


def decode_color(
    message: Message, needed: NeededSize = _whole, counts: CountRange | None = None
) -> np.ndarray:
    """An Image or CompressedImage as (H, W, 3) uint8 RGB.

    `needed` is asked once. `counts` keeps a 16-bit camera's brightness from picture to picture.
    """
    conversion: int | None
    if hasattr(message, "format"):
        _refuse_video(message)
        pixels = decompress(message.data, needed)
        recorded_as, _, stored_as = message.format.partition(";")
        conversion = cv2.COLOR_BGR2RGB if pixels.ndim == 3 else cv2.COLOR_GRAY2RGB
        if pixels.ndim == 2 and "mono" not in stored_as:
            conversion = BAYER.get(recorded_as.strip().rstrip("0123456789"), conversion)
    else:
        pixels, conversion = unpack(message)
        needed(message.width, message.height)
    if pixels.dtype == np.uint16:
        pixels = (counts or CountRange()).to_8_bits(pixels)
    elif pixels.dtype != np.uint8:
        raise VmdeError(f"The image has samples of {pixels.dtype}; a picture has 8 or 16 bits.")
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise VmdeError("The image is corrupt: its size does not fit its encoding.") from error


def decompress(data: bytes | np.ndarray, needed: NeededSize = _whole) -> np.ndarray:
    """A picture file's bytes, in OpenCV's channel order. The size is checked before any decoding.

    A JPEG comes out at a half, quarter or eighth of its size, if in colour and that is enough.
    """
    buffer = np.frombuffer(data, np.uint8)
    header = open_picture(buffer)
    least = needed(*header.size)
    if header.format in ("JPEG", "MPO"):
        try:
            return _decode_jpeg(buffer, header, least)
        except ValueError as error:
            if _LOST_DATA.search(str(error)):
                raise VmdeError(
                    "The JPEG is corrupt: part of it was lost, as on an overloaded USB bus."
                ) from error
            # Webcams pad their JPEGs with stray bytes, which only the strict decoder minds.
    pixels = cv2.imdecode(buffer, cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise VmdeError("The compressed image is corrupt.")
    return pixels


def open_picture(buffer: np.ndarray) -> Image.Image:
    """Its format and size. No pixel is decoded."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            header = Image.open(io.BytesIO(buffer.data), formats=_FILE_FORMATS)
    except Image.DecompressionBombError as error:
        raise VmdeError(f"The image has more than {MAX_IMAGE_PIXELS:,} pixels.") from error
    except (UnidentifiedImageError, OSError, ValueError) as error:
        raise VmdeError(
            "The compressed image is corrupt, or not JPEG, PNG, TIFF, WebP or BMP."
        ) from error
    check_size(*header.size)
    return header


def _decode_jpeg(buffer: np.ndarray, header: Image.Image, least: tuple[int, int]) -> np.ndarray:
    """Strictly: OpenCV and Pillow paint what is missing grey, and do not tell."""
    data = buffer.tobytes() + _END_OF_JPEG  # which some cameras leave out
    if header.mode == "L":  # perhaps a mosaic, which must not be reduced
        return simplejpeg.decode_jpeg(data, "GRAY")[..., 0]
    sides = list(zip(header.size, least, strict=True))
    fitting = (n for n in (8, 4, 2) if all(a % n == 0 and a >= n * b for a, b in sides))
    factor = next(fitting, 1)
    width, height = (side // factor for side in header.size)
    return simplejpeg.decode_jpeg(data, "BGR", min_width=width, min_height=height)


def _refuse_video(message: Message) -> None:
    named = (name for name, sign in _VIDEO_FORMATS.items() if re.search(sign, message.format, re.I))
    has_start_code = bytes(message.data[:4]).startswith((b"\0\0\1", b"\0\0\0\1"))
    if codec := next(named, "H.264 or H.265" if has_start_code else ""):
        raise VmdeError(f"The image topic carries {codec} video. {VIDEO_ADVICE}")
