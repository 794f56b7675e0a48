"""What the node would have published, written to a bag."""

import numpy as np

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Record
from vmde_ros.bags.writer import BUILDER, BagWriter
from vmde_ros.frame import DepthEstimate
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import frame_name, pose_of, stamp_of
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.settings import Settings


class ReplayRecorder:
    """Writes estimates, the odometry, and the two transforms that place them in RViz."""

    def __init__(self, writer: BagWriter, playback: Playback, settings: Settings) -> None:
        self._writer, self._playback, self._settings = writer, playback, settings
        self._now = 0
        self._mount: np.ndarray | None = None
        playback.on_record = self._copy_odometry

    def write(self, estimate: DepthEstimate) -> None:
        frame, assembler = estimate.frame, self._playback.assembler
        mount = assembler.body_from_camera(frame.frame_id)
        changed = self._mount is None or not np.array_equal(mount, self._mount)
        if changed and assembler.body_frame != frame.frame_id:
            edge = BUILDER.transform(frame.stamp, assembler.body_frame, frame.frame_id, mount)
            self._writer.write("/tf_static", self._now, edge)
            self._mount = mount
        for topic, output in OUTPUTS.items():
            message = output.build(BUILDER, estimate, self._settings)
            self._writer.write(f"/vmde/{topic}", self._now, message)

    def _copy_odometry(self, kind: Input, record: Record) -> None:
        self._now, message = record.received, record.message
        if kind is not Input.ODOMETRY:
            return
        self._writer.write(record.topic, self._now, message)
        pose = pose_of(message.pose.pose.position, message.pose.pose.orientation)
        if pose is not None:
            frames = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
            self._writer.write(
                "/tf", self._now, BUILDER.transform(stamp_of(message), *frames, pose)
            )
