"""Quarter turns of a frame. The networks know a world whose floor is at the bottom."""

from dataclasses import replace

import numpy as np

from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import rigid

# `np.rot90` turns a picture counter-clockwise, which takes its right side to the top.
_TURNED_FROM_OPTICAL = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
_LEAST_HORIZON = 0.5  # a camera that looks almost straight up or down has no upright


def turns_to_upright(frame: Frame) -> int:
    """0 unless the body's z axis and the odometry's agree on where up is."""
    answers = set()
    for x, y, _ in (frame.body_from_camera[2, :3], frame.odom_from_camera[2, :3]):
        upward = np.array([-y, x, y, -x])
        answers.add(int(upward.argmax()) if upward.max() > _LEAST_HORIZON else 0)
    return answers.pop() if len(answers) == 1 else 0


def turning(turns: int) -> np.ndarray:
    """(3, 3) `turned_from_optical`."""
    return np.linalg.matrix_power(_TURNED_FROM_OPTICAL, turns % 4)


def turned_map(values: np.ndarray, turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(values, turns))


def turned(frame: Frame, turns: int) -> Frame:
    if not turns:
        return frame
    camera, rotation = frame.camera, turning(turns)
    for _ in range(turns % 4):
        last = camera.width - 1
        camera = Pinhole(*camera.size[::-1], camera.fy, camera.fx, camera.cy, last - camera.cx)
    optical_from_turned = rigid(rotation.T, (0, 0, 0))
    return replace(
        frame,
        image=turned_map(frame.image, turns),
        camera=camera,
        odom_from_camera=frame.odom_from_camera @ optical_from_turned,
        body_from_camera=frame.body_from_camera @ optical_from_turned,
        ignored=None if frame.ignored is None else turned_map(frame.ignored, turns),
        twist=(frame.twist.reshape(2, 3) @ rotation.T).ravel(),
        readout_direction=rotation[:2, :2] @ frame.readout_direction,
        scan=None if frame.scan is None else frame.scan @ rotation.T,
    )
