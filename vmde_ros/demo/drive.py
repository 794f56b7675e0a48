"""Drives a simulated robot over a course by the live node's outputs, and scores them."""

from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from vmde_ros.demo.client import NodeClient, node_command
from vmde_ros.demo.received import received_estimate
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.course_drive import RATE, Drive, drive_course
from vmde_ros.evaluation.perception import exact_estimate
from vmde_ros.evaluation.record import RunRecord
from vmde_ros.evaluation.truth import depth_image_points
from vmde_ros.geometry.lens import Lens
from vmde_ros.geometry.pose import to_vector
from vmde_ros.mapping.obstacles import Obstacles
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.node.ros_types import BUILDER
from vmde_ros.settings import Settings
from vmde_ros.simulation.courses import Course
from vmde_ros.simulation.episode import Shot
from vmde_ros.simulation.recording import TOPIC_TYPES, robot_messages

_TOPICS = [topic for topic, output in OUTPUTS.items() if not output.for_people]


@dataclass(frozen=True)
class LiveDrive:
    drive: Drive
    record: RunRecord
    closest_call: DepthEstimate  # the frame with the most in the way


def drive_through_node(course: Course, settings: Settings, frames: int) -> LiveDrive:
    """Each frame waits for the previous one's outputs, so a slow machine gives the same result."""
    mount = course.body_from_camera
    settings = replace(
        settings, camera_mount=tuple(to_vector(mount)), camera_height=float(mount[2, 3])
    )
    record = RunRecord("The live node", settings)
    closest: list[DepthEstimate] = []
    # Its warnings are for a real robot: here it waits for images only while they are rendered.
    command = node_command(settings, "--log-level", "vmde:=error")
    with (
        NodeClient(command, _TOPICS) as client,
        tqdm(leave=False, unit=" frames", disable=None) as bar,
    ):
        client.connect({name: kind for name, kind in TOPIC_TYPES.items() if name != "/tf_static"})

        def perceive(shot: Shot) -> Obstacles | None:
            for topic, message in robot_messages(BUILDER, shot).items():
                client.publish(topic, message)
            outputs = client.wait_for_outputs(shot.frame.stamp)
            client.received.clear()
            estimate = received_estimate(outputs, shot.frame, settings.tolerance)
            # No topic has the floor. The pictures are drawn over the true one.
            (estimate,) = record.counting([replace(estimate, floor=exact_estimate(shot).floor)])
            record.add(estimate, depth_image_points(shot.depth, Lens(shot.frame.camera)))
            closest[:] = [max([*closest, estimate], key=_in_the_way)]
            bar.update()
            return estimate.obstacles

        drive = drive_course(course, perceive, frames / RATE)
    return LiveDrive(drive, record, closest[0])


def _in_the_way(estimate: DepthEstimate) -> int:
    assert estimate.obstacles is not None
    ahead = np.roll(estimate.obstacles.scan, 20 - len(estimate.obstacles.scan) // 2)[:41]
    return int(np.count_nonzero((ahead > 0.9) & (ahead < 1.4)))
