"""Depth images, raw or from compressed_depth_image_transport, to metres."""

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.messages.encodings import check_size, raw_pixels
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import decompress

# encoding: sample type. Whole numbers are millimetres (REP 118).
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_HEADER_BYTES = 12  # the format, and two floats that quantise inverse depth
_CORRUPT_RVL = "The RVL image is corrupt."


def encoding_of(message: Message) -> str:
    """Of an Image, or of a CompressedImage before it was compressed."""
    if hasattr(message, "format"):
        return str(message.format.partition(";")[0].strip())
    return str(message.encoding)


def decode_depth(message: Message) -> np.ndarray:
    """(H, W) in metres; 0 or NaN where it is unknown."""
    encoding = encoding_of(message)
    if not hasattr(message, "format"):
        if encoding not in DEPTH_ENCODINGS:
            raise VmdeError(f"Its encoding is {encoding}, not {', '.join(DEPTH_ENCODINGS)}.")
        stored = raw_pixels(message, DEPTH_ENCODINGS[encoding], 1)[..., 0]
    elif "compressedDepth" not in message.format:
        stored = decompress(message.data)
    else:
        data = bytes(message.data)
        stored = (_decode_rvl if "rvl" in message.format else decompress)(data[_HEADER_BYTES:])
        if encoding == "32FC1" and stored.ndim == 2:
            gain, offset = np.frombuffer(data[4:_HEADER_BYTES], "<f4")
            with np.errstate(divide="ignore"):
                stored = np.where(stored > 0, gain / (stored - offset), 0)
    if stored.ndim != 2 or stored.dtype == np.uint8:
        raise VmdeError("It holds a picture of 8 bits or in colour, not depth.")
    return stored / 1000 if stored.dtype == np.uint16 else stored


def _decode_rvl(data: bytes) -> np.ndarray:
    """The size, then runs: a count of zeros, a count of others, and the others' differences."""
    if len(data) < 12:
        raise VmdeError(_CORRUPT_RVL)
    words = np.frombuffer(data, "<u4", len(data) // 4)
    width, height = words[:2].tolist()
    check_size(width, height)
    numbers = _variable_length_numbers(words[2:])
    differences, known = np.zeros(width * height, np.int64), np.zeros(width * height, bool)
    pixel = position = 0
    while pixel < len(known):
        if position + 2 > len(numbers):
            raise VmdeError(_CORRUPT_RVL)
        zeros, others = numbers[position : position + 2].tolist()
        run = numbers[position + 2 : position + 2 + others]
        position, pixel = position + 2 + others, pixel + zeros + others
        if len(run) < others or pixel > len(known):
            raise VmdeError(_CORRUPT_RVL)
        differences[pixel - others : pixel], known[pixel - others : pixel] = run, True
    # The lowest bit is the sign.
    depth = np.cumsum((differences >> 1) ^ -(differences & 1))
    return (depth * known).astype(np.uint16).reshape(height, width)


def _variable_length_numbers(words: np.ndarray) -> np.ndarray:
    """Three bits a nibble, the lowest first; the fourth says that more follow."""
    nibbles = ((words[:, None].astype(np.int64) >> np.arange(28, -1, -4)) & 15).ravel()
    ends = np.flatnonzero(nibbles < 8) + 1
    lengths = np.diff(ends, prepend=0)
    if not len(ends) or lengths.max() > 11:
        raise VmdeError(_CORRUPT_RVL)
    places = np.arange(ends[-1]) - np.repeat(ends - lengths, lengths)
    return np.add.reduceat((nibbles[: ends[-1]] & 7) << (3 * places), ends - lengths)
