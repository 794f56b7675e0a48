import io
import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vmde_ros.bags.writer import BUILDER
from vmde_ros.errors import VmdeError
from vmde_ros.messages.images import decode_color

HEADER = BUILDER.header(0, "camera")
ROWS, COLUMNS = np.mgrid[:48, :64]
RGB = np.dstack([60 + 3 * COLUMNS, 20 + 2 * ROWS, 120 - COLUMNS]).astype(np.uint8)
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)


def raw(pixels, encoding, padding=0, big_endian=False):
    height, width = pixels.shape[:2]
    ordered = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<"), order="C")
    rows = np.pad(ordered.reshape(height, -1).view(np.uint8), [(0, 0), (0, padding)])
    return BUILDER.make(
        "sensor_msgs/msg/Image",
        header=HEADER,
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=rows.ravel(),
    )


def compressed(data, format_="jpeg"):
    data = np.frombuffer(data, np.uint8)
    return BUILDER.make("sensor_msgs/msg/CompressedImage", header=HEADER, format=format_, data=data)


def mosaic(pattern):
    channel = np.array(["rgb".index(letter) for letter in pattern]).reshape(2, 2)
    return RGB[ROWS, COLUMNS, channel[ROWS % 2, COLUMNS % 2]]


def assert_shows(message, expected, within):
    difference = decode_color(message).astype(int) - np.atleast_3d(expected)
    assert np.abs(difference[2:-2, 2:-2]).max() <= within


@given(
    layout=st.sampled_from(["rgb", "bgr", "rgba", "bgra"]),
    bits=st.sampled_from([8, 10, 12, 16]),
    padding=st.integers(0, 9),
    big_endian=st.booleans(),
)
def test_colour_layouts(layout, bits, padding, big_endian):
    planes = dict(zip("rgb", RGB.transpose(2, 0, 1), strict=True), a=np.full_like(GREY, 255))
    pixels = np.dstack([planes[letter] for letter in layout])
    if bits > 8:
        pixels = pixels.astype(np.uint16) << (bits - 8)
        pixels[..., 3:] = 65535
    assert_shows(raw(pixels, layout + ("8" if bits == 8 else "16"), padding, big_endian), RGB, 0)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_mono16_with_unused_bits(bits):
    assert_shows(raw(GREY.astype(np.uint16) << (bits - 8), "mono16"), GREY, 0)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer(pattern):
    assert_shows(raw(mosaic(pattern), f"bayer_{pattern}8"), RGB, 2)
    assert_shows(raw(mosaic(pattern).astype(np.uint16) << 8, f"bayer_{pattern}16"), RGB, 2)
    png = cv2.imencode(".png", mosaic(pattern))[1]
    assert_shows(compressed(png, f"bayer_{pattern}8; png compressed "), RGB, 2)


@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv"])
def test_yuv(encoding):
    bt601 = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]])
    y, u, v = (RGB @ bt601.T + (16, 128, 128)).round().transpose(2, 0, 1)
    chroma = np.where(COLUMNS % 2, v, u)
    planes = [chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma]
    assert_shows(raw(np.dstack(planes).astype(np.uint8), encoding), RGB, 5)


@pytest.mark.parametrize(("suffix", "within"), [(".png", 0), (".jpg", 6)])
def test_compressed(suffix, within):
    assert_shows(compressed(cv2.imencode(suffix, RGB[..., ::-1])[1]), RGB, within)
    assert_shows(compressed(cv2.imencode(suffix, GREY)[1]), GREY, within)


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_small_jpeg_that_claims_a_huge_size_is_refused(side):
    jpeg = bytearray(cv2.imencode(".jpg", RGB)[1])
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    with pytest.raises(VmdeError, match="50,000,000 pixels"):
        decode_color(compressed(bytes(jpeg)))


@given(length=st.integers(0, 600))
def test_a_truncated_jpeg_is_refused(length):
    with pytest.raises(VmdeError, match="corrupt"):
        decode_color(compressed(cv2.imencode(".jpg", RGB)[1].tobytes()[:length]))


def test_bad_raw_images_are_named():
    with pytest.raises(VmdeError, match="'32FC1' is not supported"):
        decode_color(raw(GREY.astype(np.float32), "32FC1"))
    with pytest.raises(VmdeError, match="cannot hold 64x480"):
        decode_color(replace(raw(RGB, "rgb8"), height=480))


@pytest.mark.parametrize(
    ("needed", "expected"), [((100, 75), 160), ((161, 75), 320), ((20, 9), 80)]
)
def test_a_large_jpeg_is_decoded_no_larger_than_needed_and_never_rotated(shots, needed, expected):
    picture, file = Image.fromarray(shots[0].frame.image).resize((640, 480)), io.BytesIO()
    upside_down = Image.Exif()
    upside_down[0x0112] = 3
    picture.save(file, "JPEG", quality=95, exif=upside_down)
    pixels = decode_color(compressed(file.getvalue()), lambda *_: needed)
    assert pixels.shape[1] == expected
    assert np.abs(pixels - np.array(picture.reduce(640 // expected), float)).mean() < 2
