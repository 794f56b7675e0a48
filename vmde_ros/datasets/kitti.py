"""A synced KITTI raw drive: the left colour camera, the GPS/INS and the LiDAR."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.bags.writer import BUILDER
from vmde_ros.datasets.pictures import CAMERA_FRAME, picture_messages
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import rigid
from vmde_ros.messages.header import Message

_EARTH_RADIUS = 6378137.0


def is_drive(folder: Path) -> bool:
    return (folder / "oxts").is_dir()


def messages(drive: Path) -> Iterator[tuple[str, Message]]:
    cameras = _calibration(drive, "calib_cam_to_cam.txt")
    projection = cameras["P_rect_02"].reshape(3, 4)
    width, height = cameras["S_rect_02"].astype(int).tolist()
    lens = Lens(Pinhole.from_matrix(width, height, projection))
    # P's last column is this camera's offset from the rectified camera 0.
    offset = np.linalg.solve(projection[:, :3], projection[:, 3])
    camera_from_lidar = rigid(cameras["R_rect_00"].reshape(3, 3), offset) @ _pose(
        drive, "calib_velo_to_cam.txt"
    )
    body_from_lidar = np.linalg.inv(_pose(drive, "calib_imu_to_velo.txt"))

    odometry = _stamped_files(drive / "oxts", "txt")
    body_from_camera = body_from_lidar @ np.linalg.inv(camera_from_lidar)
    mounts = BUILDER.transform(odometry[0][0], "base_link", CAMERA_FRAME, body_from_camera)
    mounts.transforms += BUILDER.transform(
        odometry[0][0], "base_link", "velodyne", body_from_lidar
    ).transforms
    yield "/tf_static", mounts

    origin = np.loadtxt(odometry[0][1])
    for stamp, path in odometry:
        yield (
            "/odom",
            BUILDER.odometry(stamp, "odom", "base_link", _odom_from_body(np.loadtxt(path), origin)),
        )
    for stamp, path in _stamped_files(drive / "image_02", "png"):
        yield from picture_messages(
            "/camera/image_rect_color", stamp, np.fromfile(path, np.uint8), lens
        )
    if (drive / "velodyne_points").is_dir():
        for stamp, path in _stamped_files(drive / "velodyne_points", "bin"):
            points = np.fromfile(path, "<f4").reshape(-1, 4)
            ahead = points[points[:, 0] > 0]
            yield (
                "/velodyne_points",
                BUILDER.cloud(stamp, "velodyne", ("x", "y", "z", "intensity"), ahead),
            )


def _odom_from_body(packet: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Both begin with latitude, longitude, altitude, roll, pitch and yaw."""

    def mercator(place: np.ndarray) -> np.ndarray:
        latitude, longitude = np.radians(place[:2])
        radius = _EARTH_RADIUS * np.cos(np.radians(origin[0]))
        return np.array([radius * longitude, radius * np.arcsinh(np.tan(latitude)), place[2]])

    return rigid(
        Rotation.from_euler("xyz", packet[3:6]).as_matrix(), mercator(packet) - mercator(origin)
    )


def _stamped_files(sensor: Path, suffix: str) -> list[tuple[int, Path]]:
    """A file's name is its line in timestamps.txt, which is empty where a scan was lost."""
    lines = (sensor / "timestamps.txt").read_text().splitlines()
    files = sorted((sensor / "data").glob(f"[0-9]*.{suffix}"))
    if not files or int(files[-1].stem) >= len(lines):
        raise VmdeError(
            f"The .{suffix} files in {sensor / 'data'} do not match its timestamps.txt."
        )
    return [
        (int(np.datetime64(lines[int(path.stem)].strip(), "ns").astype(int)), path)
        for path in files
    ]


def _calibration(drive: Path, name: str) -> dict[str, np.ndarray]:
    for folder in (drive, drive.resolve().parent):
        if (folder / name).is_file():
            entries = (line.partition(":") for line in (folder / name).read_text().splitlines())
            return {
                key: np.array(text.split(), float)
                for key, _, text in entries
                if key != "calib_time"
            }
    raise VmdeError(
        f"{name} is neither in {drive} nor beside it. Unpack the day's calibration there."
    )


def _pose(drive: Path, name: str) -> np.ndarray:
    entries = _calibration(drive, name)
    return rigid(entries["R"].reshape(3, 3), entries["T"])
