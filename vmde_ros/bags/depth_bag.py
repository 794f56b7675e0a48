"""What the node would have published, written to a bag."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Record
from vmde_ros.bags.writer import BUILDER, BagWriter
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Frame
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.outputs import OUTPUTS, outputs_of
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings


def choose_outputs(names: Sequence[str]) -> list[str]:
    """The keys of OUTPUTS that those topics, or groups of topics, stand for."""
    chosen = set()
    for name in " ".join(names).replace(",", " ").split() or [""]:
        short = name.strip("~/").removeprefix("vmde/")
        meant = {topic for topic in OUTPUTS if f"{topic}/".startswith(f"{short}/")}
        if not meant:
            raise VmdeError(f"There is no topic '{name}'. There are: {', '.join(OUTPUTS)}.")
        # An image is of little use without its calibration.
        chosen |= meant | {f"{topic.rpartition('/')[0]}/camera_info" for topic in meant}
    return [topic for topic in OUTPUTS if topic in chosen]


class ReplayRecorder:
    """Writes estimates, the odometry, and the transforms that place them in RViz."""

    def __init__(
        self, writer: BagWriter, playback: Playback, settings: Settings, topics: Sequence[str]
    ) -> None:
        self._writer, self._settings = writer, settings
        self._topics, self._now = topics, 0
        # The pipeline reads a few frames ahead. These wait, so that the bag keeps its timing.
        self._odometry: list[Record] = []
        self._frames: deque[tuple[int, list[Record]]] = deque()  # when, and after which odometry
        playback.on_record = self._note_record

    def record(self, pipeline: Pipeline, frames: Iterable[Frame]) -> None:
        """`frames` are the playback's."""
        for estimate in pipeline.process_frames(self._noting(frames)):
            received, odometry = self._frames.popleft()
            self._copy(odometry)
            self._write_transforms(estimate, received)
            for topic, output in outputs_of(estimate).items():
                if topic in self._topics:
                    message = output.build(BUILDER, estimate, self._settings)
                    self._writer.write(f"/vmde/{topic}", received, message)
        self._copy(self._odometry)

    def _noting(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._frames.append((self._now, self._odometry))
            self._odometry = []
            yield frame

    def _write_transforms(self, estimate: DepthEstimate, received: int) -> None:
        """At the image's own stamp, so that RViz places the cloud where the estimator did."""
        frame = estimate.frame
        odom, body, mount = frame.odom_frame or "odom", frame.body_frame, frame.body_from_camera
        edges = [(odom, frame.frame_id, frame.odom_from_camera)]
        if body not in (odom, frame.frame_id):
            odom_from_body = frame.odom_from_camera @ np.linalg.inv(mount)
            edges = [(odom, body, odom_from_body), (body, frame.frame_id, mount)]
        for edge in edges:
            self._writer.write("/tf", received, BUILDER.transform(frame.stamp, *edge))

    def _note_record(self, kind: Input, record: Record) -> None:
        self._now = record.received
        if kind is Input.ODOMETRY:
            self._odometry.append(record)

    def _copy(self, records: list[Record]) -> None:
        for record in records:
            self._writer.write(record.topic, record.received, record.message)
