"""The local map as three LaserScans, a PointCloud2 and an OccupancyGrid."""

from vmde_ros.frame import Frame
from vmde_ros.mapping.obstacles import BEARINGS, Obstacles
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message

POINT_FIELDS = ("x", "y", "z", "stddev")


def scan_message(builder: MessageBuilder, frame: Frame, obstacles: Obstacles) -> Message:
    return builder.scan(
        frame.stamp, frame.body_frame, BEARINGS, obstacles.scan, obstacles.max_range
    )


def free_message(builder: MessageBuilder, frame: Frame, obstacles: Obstacles) -> Message:
    return builder.scan(
        frame.stamp, frame.body_frame, BEARINGS, obstacles.free, obstacles.max_range
    )


def seen_free_message(builder: MessageBuilder, frame: Frame, obstacles: Obstacles) -> Message:
    return builder.scan(
        frame.stamp, frame.body_frame, BEARINGS, obstacles.seen_free, obstacles.max_range
    )


def points_message(builder: MessageBuilder, frame: Frame, obstacles: Obstacles) -> Message:
    return builder.cloud(frame.stamp, frame.body_frame, POINT_FIELDS, obstacles.points)


def grid_message(builder: MessageBuilder, frame: Frame, obstacles: Obstacles) -> Message:
    grid, header = obstacles.grid, builder.header(frame.stamp, frame.odom_frame)
    (height, width), (x, _, y, _) = grid.cells.shape, grid.extent
    info = builder.make(
        "nav_msgs/msg/MapMetaData",
        map_load_time=header.stamp,
        resolution=grid.resolution,
        width=width,
        height=height,
        origin=builder.make(
            "geometry_msgs/msg/Pose",
            position=builder.geometry("Point", [float(x), float(y), grid.floor_z]),
            orientation=builder.geometry("Quaternion", [0.0, 0.0, 0.0, 1.0]),
        ),
    )
    return builder.make(
        "nav_msgs/msg/OccupancyGrid", header=header, info=info, data=grid.cells.ravel()
    )
