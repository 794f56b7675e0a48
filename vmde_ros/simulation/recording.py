"""An episode as the messages that a robot would send."""

from pathlib import Path

import numpy as np

from vmde_ros.bags.writer import BUILDER, new_bag
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message
from vmde_ros.simulation.episode import CAMERA_FRAME, Episode, Shot

TOPIC_TYPES = {
    "/tf_static": "tf2_msgs/msg/TFMessage",
    "/odom": "nav_msgs/msg/Odometry",
    "/camera_info": "sensor_msgs/msg/CameraInfo",
    "/image": "sensor_msgs/msg/Image",
}
TRUTH_TOPIC = "/truth/depth"
BODY_FRAME, FOOTPRINT_FRAME = "base_link", "base_footprint"


def robot_messages(builder: MessageBuilder, shot: Shot) -> dict[str, Message]:
    """By topic, in the order of sending."""
    frame = shot.frame
    odom_from_body = frame.odom_from_camera @ np.linalg.inv(frame.body_from_camera)
    return {
        "/odom": builder.odometry(frame.stamp, "odom", BODY_FRAME, odom_from_body),
        "/camera_info": builder.camera_info(frame),
        "/image": builder.image(frame, frame.image),
    }


def mount_message(builder: MessageBuilder, episode: Episode) -> Message:
    message = builder.transform(0, BODY_FRAME, CAMERA_FRAME, episode.body_from_camera)
    if episode.on_wheels:
        message.transforms += builder.transform(
            0, BODY_FRAME, FOOTPRINT_FRAME, np.eye(4)
        ).transforms
    return message


def record(episode: Episode, path: Path) -> None:
    """Write a bag, with the exact depth on TRUTH_TOPIC."""
    with new_bag(path) as bag:
        for number, shot in enumerate(episode.shots()):
            stamp = shot.frame.stamp
            if number == 0:
                bag.write("/tf_static", stamp, mount_message(BUILDER, episode))
            for topic, message in robot_messages(BUILDER, shot).items():
                bag.write(topic, stamp, message)
            bag.write(TRUTH_TOPIC, stamp, BUILDER.image(shot.frame, shot.depth))
