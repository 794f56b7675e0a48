"""Subscriptions that match what their publishers offer."""

from collections.abc import Callable
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from vmde_ros.errors import VmdeError
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import Message
from vmde_ros.messages.locator import POSE_TYPES
from vmde_ros.node.ros_types import HAS_TF, message_class
from vmde_ros.settings import Settings

_QUEUE_DEPTHS = {Input.IMAGE: 2, Input.CAMERA_INFO: 2, Input.SCAN: 10}


def input_topics(node: Node, settings: Settings) -> dict[Input, tuple[str, str]]:
    """Each input's resolved topic and type."""
    image = node.resolve_topic_name(Input.IMAGE.value)
    if settings.image_transport == "compressed" and not image.endswith("/compressed"):
        image = node.resolve_topic_name(f"{image}/compressed")
    image_type = "CompressedImage" if image.endswith("/compressed") else "Image"
    types = {Input.CAMERA_INFO: "sensor_msgs/msg/CameraInfo"}
    if not settings.odom_frame:
        types[Input.ODOMETRY] = POSE_TYPES[0]
    if settings.use_scan:
        types[Input.SCAN] = "sensor_msgs/msg/LaserScan"
    # Also beside camera_mount, for base_footprint.
    if HAS_TF:
        types[Input.STATIC_TRANSFORMS] = types[Input.TRANSFORMS] = "tf2_msgs/msg/TFMessage"
    elif settings.odom_frame or settings.use_scan:
        raise VmdeError("tf2_msgs is not installed, and odom_frame and use_scan need it.")
    elif not settings.camera_mount:
        raise VmdeError("tf2_msgs is not installed. Install it, or set camera_mount.")
    topics = {kind: (node.resolve_topic_name(kind.value), name) for kind, name in types.items()}
    return {Input.IMAGE: (image, f"sensor_msgs/msg/{image_type}"), **topics}


class Inputs:
    def __init__(
        self, node: Node, settings: Settings, receive: Callable[[Input, Message], None]
    ) -> None:
        self._node, self._settings, self._receive = node, settings, receive
        self.topics = input_topics(node, settings)
        self._subscriptions: dict[Input, tuple[tuple[str, QoSProfile], Subscription]] = {}

    def match_publishers(self, with_tf: bool) -> None:
        """Subscribe, or subscribe anew if the publishers have changed.

        /tf is busy on most robots, so it is only read once it is needed.
        """
        for kind, (topic, type_name) in self.topics.items():
            if kind is Input.TRANSFORMS and not (with_tf or self._settings.odom_frame):
                continue
            publishers = self._node.get_publishers_info_by_topic(topic)
            if kind is Input.ODOMETRY:
                offered = (each.topic_type for each in publishers if each.topic_type in POSE_TYPES)
                type_name = next(offered, "")
                # The type is not known until there is a publisher.
                if not type_name:
                    continue
                self.topics[kind] = (topic, type_name)
            wanted = (type_name, self._profile(kind, [each.qos_profile for each in publishers]))
            if kind in self._subscriptions:
                if not publishers or self._subscriptions[kind][0] == wanted:
                    continue
                self._node.destroy_subscription(self._subscriptions[kind][1])
            subscription = self._node.create_subscription(
                message_class(type_name), topic, partial(self._receive, kind), wanted[1]
            )
            self._subscriptions[kind] = (wanted, subscription)

    def unpublished(self) -> list[str]:
        """Needed topics that have no publisher of the right type."""
        return [
            f"{topic} ({type_name.rpartition('/')[2]})"
            for kind, (topic, type_name) in self.topics.items()
            if kind not in (Input.TRANSFORMS, Input.STATIC_TRANSFORMS)
            and all(
                each.topic_type != type_name
                for each in self._node.get_publishers_info_by_topic(topic)
            )
        ]

    def close(self) -> None:
        for _, subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)
        self._subscriptions.clear()

    def _profile(self, kind: Input, offers: list[QoSProfile]) -> QoSProfile:
        """A reliable subscription never matches a best-effort publisher, and a best-effort one
        loses most large images from a reliable publisher."""
        profile = QoSProfile(depth=_QUEUE_DEPTHS.get(kind, 200))
        if kind is Input.STATIC_TRANSFORMS:
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
            return profile
        asked = self._settings.input_reliability
        offered = any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers)
        if asked == "best_effort" or (asked == "auto" and offered):
            profile.reliability = ReliabilityPolicy.BEST_EFFORT
        durabilities = {offer.durability for offer in offers}
        if kind is Input.CAMERA_INFO and durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}:
            profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return profile
