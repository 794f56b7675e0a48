"""True depth from a depth camera or a LiDAR, seen through the published camera."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vmde_ros.bags.reader import Bag
from vmde_ros.errors import VmdeError
from vmde_ros.frame import Frame
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import relative, transform
from vmde_ros.messages.assembler import FrameAssembler
from vmde_ros.messages.depth_images import decode_depth
from vmde_ros.messages.header import Message, frame_name, stamp_of
from vmde_ros.messages.locator import at
from vmde_ros.messages.scans import scan_points

MIN_DEPTH, MAX_DEPTH = 0.1, 80.0
MAX_PAIRING_DISTANCE = 50_000_000  # nanoseconds
_POINT_FIELD_TYPES = {7: "f4", 8: "f8"}


def paired_with_images(bag: Bag, topic: str, image_topic: str) -> Iterator[tuple[int, Message]]:
    """Each truth message that has an image within 50 ms, with that image's stamp."""
    stamps = np.array([stamp_of(record.message) for record in bag.records([image_topic])])
    for record in bag.records([topic]):
        distance = np.abs(stamps - stamp_of(record.message))
        if distance.min() <= MAX_PAIRING_DISTANCE:
            yield int(stamps[distance.argmin()]), record.message


def true_points(message: Message, frame_id: str, assembler: FrameAssembler) -> np.ndarray:
    """(N, 3) in the optical frame: all that the camera recorded within the scored range."""
    assert assembler.pictures.rectifier is not None
    lens = assembler.pictures.rectifier.lens
    truth_frame = frame_name(message.header.frame_id)
    if hasattr(message, "fields") or hasattr(message, "ranges"):
        points = cloud_points(message) if hasattr(message, "fields") else scan_points(message)
        if truth_frame != frame_id:
            locator, moment = assembler.locator, at(stamp_of(message))
            try:
                body_from_sensor = locator.transforms.lookup(
                    locator.body_frame, truth_frame, moment
                )
            except VmdeError as error:
                raise VmdeError(
                    f"The bag has no transform from '{locator.body_frame}' to the LiDAR's frame "
                    f"'{truth_frame}' at that time. Record it on /tf_static."
                ) from error
            camera_from_sensor = relative(
                locator.body_from_camera(frame_id, moment), body_from_sensor
            )
            points = transform(camera_from_sensor, points)
        points = points[lens.camera.contains(lens.camera.project(points))]
    elif truth_frame not in ("", frame_id):
        raise VmdeError(
            f"The true depth is in frame '{truth_frame}' and the image in '{frame_id}'. "
            "Record depth that is aligned with the image, or the sensor's point cloud."
        )
    else:
        points = depth_image_points(decode_depth(message), lens)
    return points[(points[:, 2] >= MIN_DEPTH) & (points[:, 2] <= MAX_DEPTH)]


def true_depth_map(points: np.ndarray, frame: Frame) -> np.ndarray:
    """(H, W) for pictures: the nearest point on each pixel, NaN where there is none."""
    pixels = frame.camera.project(points)
    inside = frame.camera.contains(pixels)
    column, row = np.rint(pixels[inside]).astype(int).T
    depth = np.full(frame.image.shape[:2], np.nan)
    np.fmin.at(depth, (row, column), points[inside, 2])
    return depth


def cloud_points(cloud: Message) -> np.ndarray:
    """The finite points of a PointCloud2, (N, 3)."""
    fields = {field.name: field for field in cloud.fields}
    if not all(axis in fields and fields[axis].datatype in _POINT_FIELD_TYPES for axis in "xyz"):
        raise VmdeError("The point cloud has no floating-point x, y and z fields.")
    if not cloud.height * cloud.width:
        return np.empty((0, 3))
    order = ">" if cloud.is_bigendian else "<"
    try:
        axes = [
            np.ndarray(
                (cloud.height, cloud.width),
                order + _POINT_FIELD_TYPES[fields[axis].datatype],
                cloud.data,
                fields[axis].offset,
                (cloud.row_step, cloud.point_step),
            ).ravel()
            for axis in "xyz"
        ]
    except (TypeError, ValueError) as error:
        raise VmdeError("The point cloud is corrupt: its data is shorter than stated.") from error
    points = np.stack(axes, axis=1).astype(float)
    return points[np.isfinite(points).all(axis=1)]


def depth_image_points(depth: np.ndarray, lens: Lens) -> np.ndarray:
    row, column = np.nonzero((depth >= MIN_DEPTH) & (depth <= MAX_DEPTH))
    camera = lens.camera.resized(depth.shape[1], depth.shape[0])
    pixels = np.stack([column, row], axis=1).astype(float)
    return replace(lens, camera=camera).points(pixels, depth[row, column])
