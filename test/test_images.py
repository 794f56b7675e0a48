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
from vmde_ros.messages.count_range import CountRange
from vmde_ros.messages.depth_images import decode_depth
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


@pytest.mark.parametrize(("suffix", "within"), [(".png", 0), (".tiff", 0), (".jpg", 6)])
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


def yuv_planes(rgb):
    bt601 = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]])
    return (rgb @ bt601.T + (16, 128, 128)).round().astype(np.uint8).transpose(2, 0, 1)


@pytest.mark.parametrize("padding", [0, 16])
@pytest.mark.parametrize("encoding", ["NV12", "nv21", "nv16", "nv24", "nv42", "i420", "yv12"])
def test_planar_yuv(encoding, padding):
    y, u, v = yuv_planes(np.pad(RGB, [(0, 0), (0, padding), (0, 0)]))
    chroma = {
        "NV12": np.dstack([u, v])[::2, ::2],
        "nv21": np.dstack([v, u])[::2, ::2],
        "nv16": np.dstack([u, v])[:, ::2],
        "nv24": np.dstack([u, v]),
        "nv42": np.dstack([v, u]),
        "i420": np.stack([u, v])[:, ::2, ::2],
        "yv12": np.stack([v, u])[:, ::2, ::2],
    }[encoding]
    message = replace(raw(y, encoding), width=64, data=np.r_[y.ravel(), chroma.ravel()])
    assert_shows(message, RGB, 6)
    assert_shows(replace(message, step=len(message.data) // 48), RGB, 6)
    with pytest.raises(VmdeError, match="corrupt"):
        decode_color(replace(message, data=message.data[:-1]))


def test_opencv_types():
    assert_shows(raw(GREY.astype(np.uint16) << 2, "16UC1"), GREY, 0)
    assert_shows(raw(cv2.cvtColor(RGB, cv2.COLOR_RGB2BGRA), "8UC4"), RGB, 0)


def test_a_label_that_contradicts_the_bytes_is_named(shots):
    for shot in shots[::5]:
        y, u, v = yuv_planes(shot.frame.image)
        yuyv = np.dstack([y, np.where(np.arange(192) % 2, v, u)])
        for pixels, right, wrong in ((yuyv, "yuyv", "yuv422"), (yuyv[..., ::-1], "uyvy", "yuyv")):
            decoded = decode_color(raw(pixels, right)).astype(int)
            assert np.abs(decoded - shot.frame.image).mean() < 3
            with pytest.raises(VmdeError, match=f"encoding, '{wrong}'.*{right.upper()}"):
                decode_color(raw(pixels, wrong))
    with pytest.raises(VmdeError, match=r"'mono8'.*3 to a pixel"):
        decode_color(raw(shot.frame.image, "mono8"))
    counts = y.astype(np.uint16) * 16 + np.random.default_rng(0).integers(0, 64, y.shape, np.uint16)
    with pytest.raises(VmdeError, match="is_bigendian"):
        decode_color(replace(raw(counts, "mono16"), is_bigendian=1))


@pytest.mark.parametrize(("pedestal", "gain"), [(0, 4), (22_000, 2)])
def test_a_hot_pixel_does_not_change_a_16_bit_cameras_brightness(pedestal, gain):
    counts, samples = CountRange(), pedestal + gain * GREY.astype(np.uint16)
    first = counts.to_8_bits(samples)
    assert np.ptp(first) >= np.ptp(GREY)
    assert np.corrcoef(first.ravel(), GREY.ravel())[0, 1] > 0.999
    samples[0, :2] = 65535, 0
    assert np.array_equal(counts.to_8_bits(samples)[1:], first[1:])


def test_a_16_bit_cameras_range_glides_to_take_in_something_warm():
    counts, samples = CountRange(), 22_000 + 2 * GREY.astype(np.uint16)
    pictures = [counts.to_8_bits(samples)]
    samples[:10] += 600
    pictures += [counts.to_8_bits(samples) for _ in range(100)]
    assert np.abs(np.diff(np.array(pictures, int)[:, 10:], axis=0)).max() <= 6
    assert pictures[-1].max() < 255
    # After a thermal camera's shutter, all counts may lie elsewhere.
    assert np.ptp(counts.to_8_bits(samples + 5000)) > 150


@pytest.mark.parametrize("options", [[], [cv2.IMWRITE_JPEG_RST_INTERVAL, 4]])
@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
def test_a_torn_jpeg_is_refused_and_a_padded_one_is_not(shots, channels, options):
    jpeg = cv2.imencode(".jpg", shots[0].frame.image[..., channels], options)[1].tobytes()
    half, end = len(jpeg) // 2, b"\xff\xd9"
    for torn in (jpeg[:half] + end, jpeg[:-100] + end, jpeg[:half] + jpeg[half + 1024 :]):
        with pytest.raises(VmdeError, match="part of it was lost"):
            decode_color(compressed(torn))
    for padded in (jpeg + bytes(99), jpeg[:-2] + bytes(99) + end, jpeg[:-2]):
        assert_shows(compressed(padded), decode_color(compressed(jpeg)), 0)


@pytest.mark.parametrize("format_", ["h264", "H.264", ""])
def test_video_is_named(format_):
    with pytest.raises(VmdeError, match=r"H.264"):
        decode_color(compressed(b"\0\0\0\1\x67" + bytes(50), format_))


def test_rvl_depth():
    # 1 zero; 3 others, by +1000, -1 and +2; 2 zeros; no others. 2000 is 3720 in octal.
    nibbles = "13" + "8af3" + "1" + "4" + "20"
    words = [int(nibbles.ljust(16, "0")[start : start + 8], 16) for start in (0, 8)]
    data = struct.pack("<iff4I", 0, 2000, 0, 3, 2, *words)
    depth = decode_depth(compressed(data, "16UC1; compressedDepth rvl"))
    assert depth.tolist() == [[0, 1.0, 0.999], [1.001, 0, 0]]
    depth = decode_depth(compressed(data, "32FC1; compressedDepth rvl"))
    np.testing.assert_allclose(depth, [[0, 2, 2000 / 999], [2000 / 1001, 0, 0]], rtol=1e-6)
    for length in (0, 14, 20, 24):
        with pytest.raises(VmdeError, match="corrupt"):
            decode_depth(compressed(data[:length], "16UC1; compressedDepth rvl"))
