"""Subscriptions that match what their publishers offer."""

from collections.abc import Callable
from functools import partial

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from vmde_ros.errors import VmdeError
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import Message
from vmde_ros.node.ros_types import HAS_TF, message_class
from vmde_ros.settings import Settings

_QUEUE_DEPTHS = {Input.IMAGE: 2, Input.CAMERA_INFO: 2}


def input_topics(node: Node, settings: Settings) -> dict[Input, tuple[str, str]]:
    """Each input's resolved topic and type."""
    image = node.resolve_topic_name(Input.IMAGE.value)
    if settings.image_transport == "compressed" and not image.endswith("/compressed"):
        image = node.resolve_topic_name(f"{image}/compressed")
    image_type = "CompressedImage" if image.endswith("/compressed") else "Image"
    types = {
        Input.CAMERA_INFO: "sensor_msgs/msg/CameraInfo",
        Input.ODOMETRY: "nav_msgs/msg/Odometry",
    }
    if not settings.camera_mount:
        if not HAS_TF:
            raise VmdeError("tf2_msgs is not installed. Install it, or set camera_mount.")
        types[Input.STATIC_TRANSFORMS] = "tf2_msgs/msg/TFMessage"
    topics = {kind: (node.resolve_topic_name(kind.value), name) for kind, name in types.items()}
    return {Input.IMAGE: (image, f"sensor_msgs/msg/{image_type}"), **topics}


class Inputs:
    def __init__(
        self, node: Node, settings: Settings, receive: Callable[[Input, Message], None]
    ) -> None:
        self._node, self._receive = node, receive
        self.topics = input_topics(node, settings)
        self._subscriptions: dict[Input, tuple[QoSProfile, Subscription]] = {}

    def match_publishers(self) -> None:
        """Subscribe, or subscribe anew if the publishers have changed.

        A reliable subscription never matches a best-effort publisher, and a best-effort one
        loses most large images from a reliable publisher.
        """
        for kind, (topic, type_name) in self.topics.items():
            offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(topic)]
            profile = QoSProfile(depth=_QUEUE_DEPTHS.get(kind, 200))
            if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
                profile.reliability = ReliabilityPolicy.BEST_EFFORT
            latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
            if kind is Input.STATIC_TRANSFORMS or (
                kind is Input.CAMERA_INFO and offers and latched
            ):
                profile.durability = DurabilityPolicy.TRANSIENT_LOCAL
            if kind in self._subscriptions:
                if not offers or self._subscriptions[kind][0] == profile:
                    continue
                self._node.destroy_subscription(self._subscriptions[kind][1])
            subscription = self._node.create_subscription(
                message_class(type_name), topic, partial(self._receive, kind), profile
            )
            self._subscriptions[kind] = (profile, subscription)

    def unpublished(self) -> list[str]:
        """Topics that have no publisher of the right type."""
        return [
            f"{topic} ({type_name.rpartition('/')[2]})"
            for topic, type_name in self.topics.values()
            if not any(
                info.topic_type == type_name
                for info in self._node.get_publishers_info_by_topic(topic)
            )
        ]

    def close(self) -> None:
        for _, subscription in self._subscriptions.values():
            self._node.destroy_subscription(subscription)
        self._subscriptions.clear()
