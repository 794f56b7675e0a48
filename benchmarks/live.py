"""The live node between a 640x480 JPEG camera and a subscriber, each in a process of its own."""

import itertools
import multiprocessing
import os
import re
import time
from argparse import ArgumentParser
from dataclasses import replace
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import rclpy

from vmde_ros.cli import common
from vmde_ros.demo.client import NodeClient, isolate_from_other_robots, node_command
from vmde_ros.evaluation.timing import simulated_frames
from vmde_ros.geometry.pose import to_vector
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.node.middleware import allow_large_messages
from vmde_ros.node.ros_types import BUILDER
from vmde_ros.simulation.tour import room_tour

SECONDS_EACH_WAY = 4
TOPICS = {
    Input.ODOMETRY: "/odom",
    Input.CAMERA_INFO: "/camera_info",
    Input.IMAGE: "/image/compressed",
}


def publish(rate: float, ready: Event, done: Event) -> None:
    """Drives to and fro at 0.4 m/s."""
    allow_large_messages()
    rclpy.init(args=[])
    node = rclpy.create_node("camera")
    frames = simulated_frames(round(SECONDS_EACH_WAY * rate), BUILDER, rate, speed=0.4)
    publishers = {
        kind: node.create_publisher(type(message), TOPICS[kind], 10)
        for kind, message in frames[0].items()
    }
    ready.set()
    started = time.monotonic()
    for number, frame in enumerate(itertools.cycle(frames + frames[-2:0:-1])):
        time.sleep(max(started + number / rate - time.monotonic(), 0))
        if done.is_set():
            break
        stamp = BUILDER.header(time.time_ns(), "").stamp
        for kind, message in frame.items():
            message.header.stamp = stamp
            publishers[kind].publish(message)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=30.0, help="of the camera, in hertz")
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--one-core", action="store_true", help="for all of the node's threads")
    common.add_setting_arguments(parser)
    arguments = parser.parse_args()
    mount = tuple(to_vector(room_tour(2).body_from_camera))
    settings = replace(
        common.apply_settings(arguments),
        camera_mount=mount,
        camera_height=mount[2],
        image_transport="compressed",
    )
    isolate_from_other_robots()

    spawn = multiprocessing.get_context("spawn")
    ready, done = spawn.Event(), spawn.Event()
    camera = spawn.Process(target=publish, args=(arguments.rate, ready, done), daemon=True)
    camera.start()
    if not ready.wait(300):
        raise SystemExit("The camera did not start.")
    topics = [topic for topic, output in OUTPUTS.items() if not output.for_people]
    receipts = []  # when a frame's last message came, and its stamp
    started = time.time_ns()
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if arguments.one_core else []
    with NodeClient([*pinned, *node_command(settings)], topics) as client:
        inboxes = [client.received[topic] for topic in topics]
        while not receipts or receipts[-1][0] - receipts[0][0] < arguments.seconds * 1e9:
            client.wait_until(lambda: set.intersection(*map(set, inboxes)))
            for stamp in set.intersection(*map(set, inboxes)):
                receipts.append((time.time_ns(), stamp))
                for inbox in inboxes:
                    del inbox[stamp]
        status = Path(f"/proc/{client.process.pid}/status").read_text()
    done.set()
    camera.join()

    received, stamps = np.array(receipts).T
    median, worst = np.percentile((received - stamps)[10:] / 1e6, (50, 99))
    print(f"first output after  {(received[0] - started) / 1e9:.1f} s")
    print(f"delivered           {len(received[1:]) / np.ptp(received) * 1e9:.1f} Hz")
    print(f"stamp to receipt    {median:.0f} ms, 99th percentile {worst:.0f} ms")
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024
    print(f"the node's peak     {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
