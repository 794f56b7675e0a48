"""What the node would have published, written to a bag."""

from contextlib import suppress

import numpy as np

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Record
from vmde_ros.bags.writer import BUILDER, BagWriter
from vmde_ros.estimate import DepthEstimate
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.locator import at
from vmde_ros.messages.outputs import outputs_of
from vmde_ros.messages.pose_history import NotYet
from vmde_ros.settings import Settings


class ReplayRecorder:
    """Writes estimates, the odometry, and the transforms that place them in RViz."""

    def __init__(self, writer: BagWriter, playback: Playback, settings: Settings) -> None:
        self._writer, self._playback, self._settings = writer, playback, settings
        self._now = 0
        playback.on_record = self._copy_odometry

    def write(self, estimate: DepthEstimate) -> None:
        self._write_transforms(estimate)
        for topic, output in outputs_of(estimate).items():
            message = output.build(BUILDER, estimate, self._settings)
            self._writer.write(f"/vmde/{topic}", self._now, message)

    def _write_transforms(self, estimate: DepthEstimate) -> None:
        """At the image's own stamp, so that RViz places the cloud where the estimator did."""
        frame, locator = estimate.frame, self._playback.assembler.locator
        odom, body = locator.odom_frame or "odom", locator.body_frame
        edges = [(odom, frame.frame_id, frame.odom_from_camera)]
        if body != frame.frame_id:
            with suppress(NotYet):  # with poses from /tf, there need not be a body frame
                mount = locator.body_from_camera(
                    frame.frame_id, at(frame.stamp + frame.time_offset)
                )
                odom_from_body = frame.odom_from_camera @ np.linalg.inv(mount)
                edges = [(odom, body, odom_from_body), (body, frame.frame_id, mount)]
        for edge in edges:
            self._writer.write("/tf", self._now, BUILDER.transform(frame.stamp, *edge))

    def _copy_odometry(self, kind: Input, record: Record) -> None:
        self._now = record.received
        if kind is Input.ODOMETRY:
            self._writer.write(record.topic, self._now, record.message)
