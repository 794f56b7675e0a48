"""Publishes a simulated episode to the live node, and scores what comes back."""

from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from vmde_ros.demo.client import NodeClient, node_command
from vmde_ros.depth.reliability import within_tolerance
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.truth import depth_image_points
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import to_vector
from vmde_ros.messages.encodings import raw_pixels
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import decode_color
from vmde_ros.node.ros_types import BUILDER
from vmde_ros.settings import Settings
from vmde_ros.simulation.episode import Episode
from vmde_ros.simulation.recording import TOPIC_TYPES, robot_messages


def drive_through_node(episode: Episode, settings: Settings) -> RunRecord:
    """Each frame waits for the previous one's outputs, so a slow machine gives the same result."""
    mounted = replace(settings, camera_mount=tuple(to_vector(episode.body_from_camera)))
    record = RunRecord("The live node", mounted)
    # Its warnings are for a real robot: here it waits for images only while they are rendered.
    with NodeClient(node_command(mounted, "--log-level", "vmde:=error")) as client:
        client.connect(
            {topic: kind for topic, kind in TOPIC_TYPES.items() if topic != "/tf_static"}
        )
        frames = len(episode.times)
        for shot in tqdm(episode.shots(), total=frames, leave=False, unit="frame", disable=None):
            for topic, message in robot_messages(BUILDER, episode, shot).items():
                client.publish(topic, message)
            outputs = client.wait_for_outputs(shot.frame.stamp)
            client.received.clear()
            truth = depth_image_points(shot.depth, Lens(episode.camera))
            (estimate,) = record.counting(
                [received_estimate(outputs, shot.frame, settings.tolerance)]
            )
            record.add(estimate, truth)
    return record


def received_estimate(outputs: dict[str, Message], sent: Frame, tolerance: float) -> DepthEstimate:
    info = outputs["depth/camera_info"]
    camera = Pinhole.from_matrix(info.width, info.height, np.reshape(info.p, (3, 4)))
    frame = replace(sent, image=decode_color(outputs["depth/color"]), camera=camera)
    depth, stddev = (
        raw_pixels(outputs[f"depth/{name}"], "f4", 1)[..., 0] for name in ("image", "stddev")
    )
    reliability = within_tolerance(torch.from_numpy(stddev / depth), tolerance).nan_to_num().numpy()
    mask = raw_pixels(outputs["depth/mask"], "u1", 1)[..., 0] > 0
    return DepthEstimate(frame, depth, stddev, reliability, mask, sources=())
