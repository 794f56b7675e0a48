"""The samples of an uncompressed Image message, in each encoding that drivers publish."""

import cv2
import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.messages.header import Message

MAX_IMAGE_PIXELS = 50_000_000
_MAX_ROW_PADDING = 255  # bytes; GPUs align rows to 256

# OpenCV names a Bayer pattern from the second row and column, ROS from the first.
BAYER = {
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{name: (1, code) for name, code in BAYER.items()},
}
# encoding: (sample type, channels, conversion to RGB)
_PACKED: dict[str, tuple[str, int, int | None]] = {
    **{
        f"{name}{bits}": ("u1" if bits == 8 else "u2", *layout)
        for name, layout in _LAYOUTS.items()
        for bits in (8, 10, 12, 14, 16)
    },
    **{
        f"{bits}uc{_LAYOUTS[name][0]}": (f"u{bits // 8}", *_LAYOUTS[name])
        for name in ("mono", "bgr", "bgra")
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv", "yuy2"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "yvyu": ("u1", 2, cv2.COLOR_YUV2RGB_YVYU),
}
# A plane of luma, then chroma. encoding: (pixels to a chroma sample down and across, its order)
_PLANAR = {
    "nv12": (2, 2, "uvuv"),
    "nv21": (2, 2, "vuvu"),
    "nv16": (1, 2, "uvuv"),
    "nv61": (1, 2, "vuvu"),
    "nv24": (1, 1, "uvuv"),
    "nv42": (1, 1, "vuvu"),
    **dict.fromkeys(("i420", "yuv420", "yuv420p", "yu12"), (2, 2, "uuvv")),
    "yv12": (2, 2, "vvuu"),
}


def unpack(message: Message) -> tuple[np.ndarray, int | None]:
    """(H, W, C) samples of 8 or 16 bits, and OpenCV's code that converts them to RGB."""
    encoding = message.encoding.lower()
    if encoding in _PLANAR:
        return _as_yuyv(message, *_PLANAR[encoding]), cv2.COLOR_YUV2RGB_YUY2
    if encoding not in _PACKED:
        raise VmdeError(
            f"The image encoding '{message.encoding}' is not supported; "
            "have the driver publish rgb8, bgr8 or mono8."
        )
    sample_type, channels, conversion = _PACKED[encoding]
    pixels = raw_pixels(message, sample_type, channels)
    mislabelled = f"The image's encoding, '{message.encoding}', does not fit its bytes:"
    if message.step % message.width == 0 and message.step > pixels[0].nbytes + _MAX_ROW_PADDING:
        raise VmdeError(f"{mislabelled} it has {message.step // message.width} to a pixel.")
    luma_last = conversion == cv2.COLOR_YUV2RGB_UYVY
    if channels == 2 and _looks_like_uyvy(pixels[..., ::-1] if luma_last else pixels):
        right = "yuv422_yuy2 (YUYV)" if luma_last else "yuv422 (UYVY)"
        raise VmdeError(f"{mislabelled} they are {right}. Correct the driver's pixel format.")
    if sample_type == "u2" and _looks_byte_swapped(pixels[..., 0]):
        raise VmdeError(f"{mislabelled} their order is not the one that is_bigendian states.")
    return pixels, conversion


def raw_pixels(message: Message, sample_type: str, channels: int) -> np.ndarray:
    """An Image's samples as (H, W, channels), without row padding, in native byte order."""
    height, width = message.height, message.width
    check_size(width, height)
    dtype = np.dtype(sample_type).newbyteorder(">" if message.is_bigendian else "<")
    rows = _rows(message, 0, height, message.step, width * channels * dtype.itemsize)
    samples = np.ascontiguousarray(rows).view(dtype)
    return samples.reshape(height, width, channels).astype(sample_type, copy=False)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_IMAGE_PIXELS:
        raise VmdeError(
            f"The image is {width}x{height}; it must have 1 to {MAX_IMAGE_PIXELS:,} pixels."
        )


def _rows(message: Message, start: int, count: int, step: int, length: int) -> np.ndarray:
    data = np.frombuffer(message.data, np.uint8)
    if step < length or len(data) < start + count * step:
        raise VmdeError(
            f"The image is corrupt: {len(data)} bytes in rows of {message.step} "
            f"cannot hold {message.width}x{message.height} {message.encoding}."
        )
    return data[start : start + count * step].reshape(count, step)[:, :length]


def _as_yuyv(message: Message, down: int, across: int, order: str) -> np.ndarray:
    height, width, step = message.height, message.width, message.step
    check_size(width, height)
    if width % 2 or height % down:
        raise VmdeError(f"The image is corrupt: {message.encoding} cannot be {width}x{height}.")
    if len(message.data) == height * step:  # some drivers count the chroma into the step
        step = step * down * across // (down * across + 2)
    luma, rows, columns = _rows(message, 0, height, step, width), height // down, width // across
    if order[0] == order[1]:
        planes = _rows(message, height * step, 2 * rows, step // across, columns)
        chroma = np.dstack(np.split(planes, 2))
    else:
        pairs = _rows(message, height * step, rows, 2 * step // across, 2 * columns)
        chroma = pairs.reshape(rows, columns, 2)
    chroma = chroma[:, :: 2 // across, :: 1 if order[0] == "u" else -1]
    return np.dstack([luma, chroma.reshape(rows, width).repeat(down, axis=0)])


def _looks_like_uyvy(pixels: np.ndarray) -> bool:
    """Luma has a picture's detail; chroma has less, and alternates between U and V."""
    if pixels.shape[1] < 4:
        return False
    first, second = pixels[:: max(len(pixels) // 16, 1)].astype(np.float32).transpose(2, 0, 1)
    has_less_detail = 1.5 * _change(first, 2) < _change(second, 2)
    return has_less_detail and _change(first, 1) >= _change(first, 2)


def _looks_byte_swapped(samples: np.ndarray) -> bool:
    """In the wrong order the fast-changing byte leads, and neighbours differ as strangers do."""
    if samples.shape[1] < 4:
        return False
    rows = samples[:: max(len(samples) // 16, 1)]
    stated, swapped = (
        _change(each, 2) / max(float(np.abs(each - np.median(each)).mean()), 1.0)
        for each in (rows.astype(np.float32), rows.byteswap().astype(np.float32))
    )
    return stated > max(3 * swapped, 0.5)


def _change(rows: np.ndarray, distance: int) -> float:
    return float(np.abs(rows[:, distance:] - rows[:, :-distance]).mean())
