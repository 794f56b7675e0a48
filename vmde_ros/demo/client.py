"""Starts the node in a process of its own and talks to it over DDS, on this host only."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from vmde_ros.errors import VmdeError
from vmde_ros.messages.header import Message, stamp_of
from vmde_ros.messages.outputs import DEPTH_OUTPUTS, OUTPUTS
from vmde_ros.node.middleware import allow_large_messages
from vmde_ros.node.ros_types import message_class
from vmde_ros.settings import Settings

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def isolate_from_other_robots() -> None:
    """For this process and its children, so that simulated data never reaches a real robot."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ["ROS_DOMAIN_ID"] = _own_domain()
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    # The rclpy wheels need it, and no setup script sets it for them.
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)


@functools.cache
def _own_domain() -> str:
    domains = [str(n) for n in range(50, 100) if str(n) != os.environ.get("ROS_DOMAIN_ID")]
    return domains[os.getpid() % len(domains)]


def node_command(settings: Settings, *ros_arguments: str) -> list[str]:
    command = [sys.executable, "-m", "vmde_ros.node.main", "--ros-args", *ros_arguments]
    for name, value in asdict(settings).items():
        if value != getattr(Settings, name):
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return command


class NodeClient:
    """A context manager. `received` holds what the node published, by topic and stamp."""

    def __init__(
        self, command: Sequence[str], topics: Iterable[str] = DEPTH_OUTPUTS, name: str = "/vmde"
    ) -> None:
        isolate_from_other_robots()
        self.process = subprocess.Popen(command)
        allow_large_messages()
        self._context = Context()
        rclpy.init(args=[], context=self._context)
        self.node = rclpy.create_node("vmde_client", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._publishers: dict[str, Publisher] = {}
        self.received: dict[str, dict[int, Message]] = defaultdict(dict)
        self.status: Message | None = None
        self._subscriptions = [
            self.node.create_subscription(
                message_class(OUTPUTS[topic].type), f"{name}/{topic}", self._keeper(topic), 10
            )
            for topic in topics
        ]
        self._topics = list(topics)
        diagnostics = message_class("diagnostic_msgs/msg/DiagnosticArray")
        self.node.create_subscription(diagnostics, "/diagnostics", self._keep_status, 10)

    def __enter__(self) -> "NodeClient":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self._executor.shutdown()
            self.node.destroy_node()
            rclpy.shutdown(context=self._context)

    def connect(self, types: dict[str, str], qos: QoSProfile | int = 100) -> None:
        """Offer these topics, and wait until the node listens to them."""
        for topic, type_name in types.items():
            profile = LATCHED if topic == "/tf_static" else qos
            self._publishers[topic] = self.node.create_publisher(
                message_class(type_name), topic, profile
            )
        self.wait_until(
            lambda: all(each.get_subscription_count() for each in self._publishers.values())
        )
        # Matching is not mutual at once; a message from the node shows that both sides are ready.
        self.status = None
        self.wait_until(lambda: self.status is not None)

    def publish(self, topic: str, message: Message | bytes) -> None:
        self._publishers[topic].publish(message)

    def wait_for_outputs(self, stamp: int) -> dict[str, Message]:
        self.wait_until(lambda: all(stamp in self.received[topic] for topic in self._topics))
        return {topic: self.received[topic][stamp] for topic in self._topics}

    def wait_until(self, condition: Callable[[], Any], timeout: float = 60.0) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if self.process.poll() is not None:
                raise VmdeError(f"The node exited with status {self.process.returncode}.")
            if time.monotonic() > deadline:
                said = self.status.message if self.status else "nothing"
                raise VmdeError(f"The node did not answer within {timeout:.0f} s. It said: {said}")
            self._executor.spin_once(timeout_sec=0.005)

    def _keeper(self, topic: str) -> Callable[[Message], None]:
        return lambda message: self.received[topic].update({stamp_of(message): message})

    def _keep_status(self, message: Message) -> None:
        self.status = message.status[0]
