"""vmde eval's options, vmde bench and vmde convert."""

import json
from datetime import datetime, timezone

import cv2
import numpy as np
import pytest
from conftest import SMALL, vmde
from scipy.spatial.transform import Rotation

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_truth
from vmde_ros.evaluation.truth import depth_image_points, true_points
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import relative, rigid, to_vector, transform
from vmde_ros.settings import Settings


def evaluate(bag, folder, *options):
    outputs = ["--json", folder / "result.json", "--report", folder / "report.html", "--force"]
    assert vmde("eval", bag, *outputs, *SMALL, *options) == 0
    return json.loads((folder / "result.json").read_text()), (folder / "report.html").read_text()


def test_models_side_by_side(short_bag, model, tmp_path):
    result, page = evaluate(short_bag, tmp_path, "--model", model, "--compare", "none")
    # Only the trained model has depth for the first frame.
    assert result["coverage"] > result["compared"][0]["coverage"]
    assert "Run 2, The bundled network" in page


def test_without_true_depth_later_frames_stand_in(training_bag, tmp_path):
    result, page = evaluate(training_bag, tmp_path, "--truth", "none")
    assert "abs_rel" not in result and result["reliable_share"] > 0.1
    assert result["frames"] > 3 and result["agreement"]["precision"] > 0.6
    assert "cannot show" in page and "kept its promise" not in page


def test_the_literatures_conventions_are_labelled(short_bag, tmp_path):
    plain, _ = evaluate(short_bag, tmp_path)
    result, page = evaluate(short_bag, tmp_path, "--kitti-crop", "--median-scaling")
    assert result["conventions"] == ["kitti_crop", "median_scaling"] and "not metres" in page
    assert result["abs_rel"] < plain["abs_rel"]


def test_bench_times_every_frame(short_bag, capsys):
    assert vmde("bench", short_bag, *SMALL) == 0
    report = capsys.readouterr().out
    assert "16 frames" in report and "end to end" in report


def converted(folder, working_pixels):
    """Its frames, and the first true points."""
    assert vmde("convert", folder, "-o", folder / "bag") == 0
    with Bag(folder / "bag") as bag:
        playback = Playback(bag, TopicChoice(), Settings(working_pixels=working_pixels))
        frames = list(playback.frames())
        truth = bag.first(find_truth(bag, TopicChoice()))
    return frames, true_points(truth, frames[0].frame_id, playback.assembler)


def words(values):
    return " ".join(map(str, np.ravel(values)))


def test_convert_kitti(episode, shots, tmp_path):
    drive, camera = tmp_path / "drive_sync", episode.camera
    body_from_lidar = rigid(Rotation.from_euler("z", 0.3).as_matrix(), [0.8, -0.3, 0.8])
    camera_from_lidar = relative(episode.body_from_camera, body_from_lidar)
    straighten, offset = Rotation.from_euler("x", 0.02).as_matrix(), [0.06, 0, 0]
    projection = camera.matrix @ rigid(np.eye(3), offset)[:3]
    (tmp_path / "calib_cam_to_cam.txt").write_text(
        f"calib_time: 09-Jan-2012 13:57:47\nR_rect_00: {words(straighten)}\n"
        f"S_rect_02: {words(camera.size)}\nP_rect_02: {words(projection)}\n"
    )
    for name, pose in (
        ("velo_to_cam", relative(rigid(straighten, offset), camera_from_lidar)),
        ("imu_to_velo", np.linalg.inv(body_from_lidar)),
    ):
        (tmp_path / f"calib_{name}.txt").write_text(
            f"R: {words(pose[:3, :3])}\nT: {words(pose[:3, 3])}\n"
        )
    times = [datetime.fromtimestamp(shot.frame.stamp / 1e9, timezone.utc) for shot in shots]
    for sensor in ("oxts", "image_02", "velodyne_points"):
        (drive / sensor / "data").mkdir(parents=True)
        (drive / sensor / "timestamps.txt").write_text(
            "".join(f"{time:%Y-%m-%d %H:%M:%S.%f}000\n" for time in times)
        )
    for number, (shot, body) in enumerate(zip(shots, episode.world_from_body, strict=True)):
        east, north, up = body[:3, 3]
        place = [60 + north / 111_319.5, 8 + east / 55_659.7, up]
        angles = Rotation.from_matrix(body[:3, :3]).as_euler("xyz")
        (drive / f"oxts/data/{number:010}.txt").write_text(words([*place, *angles]))
        cv2.imwrite(str(drive / f"image_02/data/{number:010}.png"), shot.frame.image[..., ::-1])
    seen = depth_image_points(shots[0].depth, Lens(camera))[-50:]
    scan = np.pad(transform(np.linalg.inv(camera_from_lidar), seen), [(0, 0), (0, 1)])
    scan.astype("<f4").tofile(drive / "velodyne_points/data/0000000000.bin")

    frames, points = converted(drive, 192 * 144)
    assert np.array_equal(frames[-1].image, shots[-1].frame.image)
    travelled = relative(frames[0].odom_from_camera, frames[-1].odom_from_camera)
    np.testing.assert_allclose(
        travelled, relative(shots[0].world_from_camera, shots[-1].world_from_camera), atol=1e-4
    )
    np.testing.assert_allclose(points, seen, atol=1e-5)


def test_convert_tum(shots, tmp_path, capsys):
    folder = tmp_path / "rgbd_dataset_freiburg1_room"
    folder.mkdir()
    cv2.imwrite(str(folder / "rgb.png"), cv2.resize(shots[0].frame.image, (640, 480)))
    cv2.imwrite(str(folder / "depth.png"), np.full((480, 640), 7500, np.uint16))
    pose = shots[3].world_from_camera
    for name, row in (
        ("rgb", "rgb.png"),
        ("depth", "depth.png"),
        ("groundtruth", words(to_vector(pose))),
    ):
        (folder / f"{name}.txt").write_text(f"# a heading\n1305031102.175304 {row}\n")
    (frame,), points = converted(folder, 320 * 240)
    assert frame.stamp == 1305031102_175304000
    np.testing.assert_allclose(frame.odom_from_camera, pose, atol=1e-9)
    assert points[:, 2] == pytest.approx(1.5)
    assert vmde("convert", tmp_path, "-o", tmp_path / "other") == 1
    assert "neither KITTI" in capsys.readouterr().err
