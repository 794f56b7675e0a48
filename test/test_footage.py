"""vmde convert on a video or pictures, with poses and a calibration as people save them."""

import cv2
import numpy as np
import pytest
from conftest import vmde

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice
from vmde_ros.datasets.calibration_file import CalibrationFile
from vmde_ros.datasets.trajectory import read_poses
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.camera_info import lens_for
from vmde_ros.settings import Settings

CAMERA = Pinhole(64, 48, 50.0, 51.0, 31.5, 23.5)
CALIBRATION = """image_width: 64
image_height: 48
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [50., 0., 31.5, 0., 51., 23.5, 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.1, 1e-02, 0., 0., 0.]
projection_matrix:
  rows: 3
  cols: 4
  data: [48., 0., 31., -5., 0., 48., 23., 0., 0., 0., 1., 0.]
"""
EPOCH = 1_700_000_000
COUNT = 12


def pictures(folder, name=lambda number: f"frame{number}.png"):
    """Picture n is 20 n bright, and belongs where the camera has gone n / 10 metres."""
    (folder / "in").mkdir()
    for number in range(COUNT):
        cv2.imwrite(str(folder / "in" / name(number)), np.full((48, 64, 3), 20 * number, np.uint8))
    return folder / "in"


def video(folder):
    path = folder / "drive #1.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, CAMERA.size)
    for number in range(COUNT):
        writer.write(np.full((48, 64, 3), 20 * number, np.uint8))
    writer.release()
    return path


def convert(source, times, *options, start=EPOCH, calibration=CALIBRATION):
    folder = source.parent
    (folder / "camera.yaml").write_text(calibration)
    (folder / "poses.txt").write_text("".join(f"{start + t:.3f} 0 0 {t} 0 0 0 1\n" for t in times))
    files = ["--poses", folder / "poses.txt", "--calibration", folder / "camera.yaml"]
    return vmde("convert", source, "-o", folder / "bag", *files, *options)


def assert_placed(folder, start=EPOCH, height=0.0):
    with Bag(folder / "bag") as bag:
        frames = list(Playback(bag, TopicChoice(), Settings(working_pixels=64 * 48)).frames())
    assert [frame.stamp for frame in frames] == [start * 10**9 + n * 10**8 for n in range(COUNT)]
    for number, frame in enumerate(frames):
        assert frame.image.mean() == pytest.approx(20 * number, abs=3)
        assert frame.odom_from_camera[:3, 3] == pytest.approx([0, height, number / 10])


ONE_EACH, SAME_SPAN, LONGER = np.arange(12) / 10, np.arange(23) / 20, np.arange(-20, 50) / 20


@pytest.mark.parametrize(
    ("name", "times", "options"),
    [
        (lambda n: f"frame{n}.png", ONE_EACH, []),
        (lambda n: f"{n:06}.JPG", SAME_SPAN, ["--fps", 10]),
        (lambda n: f"{n}.bmp", LONGER, ["--fps", 10, "--start", EPOCH]),
        (lambda n: f"{EPOCH + n / 10:.6f}.png", LONGER, []),
        (lambda n: f"{EPOCH * 10**9 + n * 10**8}.png", LONGER, []),
    ],
)
def test_a_folder_of_pictures(tmp_path, name, times, options):
    assert convert(pictures(tmp_path, name), times, *options) == 0
    assert_placed(tmp_path)


@pytest.mark.parametrize("line", ["{time}", "{time} rgb/frame{n}.png", "{time},frame{n}.png"])
def test_a_list_of_times(tmp_path, line):
    lines = (line.format(time=EPOCH + n / 10, n=n) for n in range(COUNT))
    (tmp_path / "times.txt").write_text("\n".join(["# timestamp filename", *lines]))
    assert convert(pictures(tmp_path), LONGER, "--times", tmp_path / "times.txt") == 0
    assert_placed(tmp_path)


@pytest.mark.parametrize(
    ("times", "start"), [(ONE_EACH, EPOCH), (SAME_SPAN, EPOCH), (np.arange(50) / 20, 0)]
)
def test_a_video_with_the_robots_poses(tmp_path, times, start):
    mount = ["--camera-mount", 0, -0.5, 0, 0, 0, 0, 1]
    assert convert(video(tmp_path), times, *mount, start=start) == 0
    assert_placed(tmp_path, start, height=-0.5)


@pytest.mark.parametrize(
    ("source", "options", "complaint"),
    [
        (video, [], "Pass --start"),
        (video, ["--start", 5], "on one clock"),
        (pictures, [], "12 pictures and 70 poses"),
    ],
)
def test_times_are_not_guessed(tmp_path, capsys, source, options, complaint):
    assert convert(source(tmp_path), LONGER, *options) == 1
    assert complaint in capsys.readouterr().err
    assert not (tmp_path / "bag").exists()


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("plumb_bob", [], Lens(CAMERA, (-0.1, 0.01) + (0.0,) * 12)),
        ("equidistant", [], Lens(CAMERA, (-0.1, 0.01, 0.0, 0.0), fisheye=True)),
        ("plumb_bob", ["--rectified"], Lens(Pinhole(64, 48, 48, 48, 31, 23))),
    ],
)
def test_the_bag_holds_the_calibration(tmp_path, model, options, expected):
    calibration = "%YAML:1.0\n" + CALIBRATION.replace("plumb_bob", model)
    assert convert(pictures(tmp_path), ONE_EACH, *options, calibration=calibration) == 0
    with Bag(tmp_path / "bag") as bag:
        assert lens_for(bag.first("/camera/camera_info"), 64, 48, bool(options)) == expected


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("camera_matrix", "K", "has no camera_matrix"),
        ("-0.1, 1e-02", "-0,1, 0,01", "must hold 5 finite numbers"),
        ("31.5, 0., 51., 23.5, 0., 0.,", "0., 0., 51., 0., 31.5, 23.5,", "last row"),
        ("image_height: 48", "image_height: 36", "another shape"),
        ("  rows", "\trows", "not valid YAML"),
    ],
)
def test_a_faulty_calibration_is_named(tmp_path, old, new, complaint):
    (tmp_path / "camera.yaml").write_text(CALIBRATION.replace(old, new))
    with pytest.raises(VmdeError, match=complaint):
        CalibrationFile(tmp_path / "camera.yaml", rectified=False).lens(64, 48)


@pytest.mark.parametrize(
    "text",
    [
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n1700000000.25 1.5 -2 3 0 0.6 0 0.8\n",
        "\ufeff1700000000.25\t1.5\t-2\t3\t0\t0.6\t0\t0.8\r\n\r\n",
        "1.700000000250000000e+09 1.5e+00 -2.0e+00 3.0e+00 0.0e+00 6.0e-01 0.0e+00 8.0e-01",
        "Run 3\ntime,x,y,z,qx,qy,qz,qw\n1700000000.25,1.5,-2,3,0,0.6,0,0.8,\n,,,,,,,",
        '"1700000000.25", "1.5", "-2", "3", "0", "0.6", "0", "0.8"  # a remark',
        "t;x;y;z;qx;qy;qz;qw\n1700000000,25;1,5;-2;3;0;0,6;0;0,8",
        "1700000000,25 1,5 -2 3 0 0,6 0 0,8",
        "1700000000250000000.000000 1.5 -2 3 0 0.6 0 0.8\n" * 2,
        "# trajectory as time x y z qx qy qz qw in metres\n1700000000.25 1.5 -2 3 0 0.6 0 0.8",
        "# frame x y z qw qx qy qz\n1700000000.25 1.5 -2 3 0.8 0 0.6 0",
        ",stamp,x,y,z,qx,qy,qz,qw\n0,1700000000.25,1.5,-2,3,0,0.6,0,0.8",
        "#timestamp [ns], p_x [m], p_y [m], p_z [m], q_w [], q_x [], q_y [], q_z [], v_x [m s^-1]\n"
        "1700000000250000000,1.5,-2,3,0.8,0,0.6,0,9",
    ],
)
def test_pose_files_as_people_save_them(tmp_path, text):
    (tmp_path / "poses").write_text(text, encoding="utf-8")
    assert read_poses(tmp_path / "poses") == {1700000000_250000000: [1.5, -2, 3, 0, 0.6, 0, 0.8]}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("1 0 0 0 0 1 0 0 0 0 1 0", "line 1, has 12 values"),
        ("1 0 0 0 0 0 0 1\n2 0 0 0 0", "line 2, has 5 values"),
        ("1.7E+09 0 0 0 0 0 0 1\n1.7E+09 1 0 0 0 0 0 1", "rounded"),
        ("1 0 0 0 1 4 5 6", "quaternion of length"),
        ("0 0 0 0 0 0 0 1\n33 1 0 0 0 0 0 1", "in seconds"),
        ("12:00:01 0 0 0 0 0 0 1", "'12:00:01' where a time"),
        ("1 nan nan nan 0 0 0 1\n2 0 0 0 0 0 0 0", "holds no pose"),
    ],
)
def test_a_faulty_pose_file_is_named(tmp_path, text, complaint):
    (tmp_path / "poses").write_text(text)
    with pytest.raises(VmdeError, match=complaint):
        read_poses(tmp_path / "poses")
