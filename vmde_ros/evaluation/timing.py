"""How long each stage of the path takes, from message in to all messages out."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.estimation.estimator import Estimator
from vmde_ros.frame import Frame
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.header import Message
from vmde_ros.messages.outputs import OUTPUTS
from vmde_ros.simulation.recording import mount_message, robot_messages
from vmde_ros.simulation.tour import CAMERA, room_tour

WARM_UP_FRAMES = 3


def simulated_messages(
    frames: int, size: tuple[int, int] = (640, 480)
) -> list[tuple[Input, Message]]:
    """The demo's drive with a JPEG camera, rendered beforehand."""
    episode = room_tour(frames, camera=CAMERA.resized(*size))
    messages = [(Input.STATIC_TRANSFORMS, mount_message(BUILDER, episode))]
    for shot in episode.shots():
        sent = robot_messages(BUILDER, episode, shot)
        jpeg = cv2.imencode(".jpg", shot.frame.image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])[
            1
        ].ravel()
        image = BUILDER.compressed_image(sent["/image"].header, "jpeg", jpeg)
        messages += [
            (Input.ODOMETRY, sent["/odom"]),
            (Input.CAMERA_INFO, sent["/camera_info"]),
            (Input.IMAGE, image),
        ]
    return messages


class PathTimer:
    def __init__(self, assembler: FrameAssembler, estimator: Estimator) -> None:
        self._assembler, self._estimator = assembler, estimator
        self._spent: dict[str, float] = defaultdict(float)
        self.frames: list[dict[str, float]] = []  # seconds by stage
        self.stamps: list[int] = []

    def run(self, messages: Iterable[tuple[Input, Message]]) -> None:
        for kind, message in messages:
            with self._stage("pairing and decoding"):
                self._assembler.add(kind, message)
                frames = [each for each in self._assembler.take() if isinstance(each, Frame)]
            for frame in frames:
                self._process(frame)

    def percentiles(self) -> dict[str, np.ndarray]:
        """Median and 99th percentile in milliseconds, by stage and then end to end."""
        timed = [
            {**each, "end to end": sum(each.values())} for each in self.frames[WARM_UP_FRAMES:]
        ]
        return {
            stage: 1000 * np.percentile([each[stage] for each in timed], (50, 99))
            for stage in timed[0]
        }

    def _process(self, frame: Frame) -> None:
        with self._stage("estimation"):
            estimate = self._estimator.estimate(frame)
        with self._stage("messages for machines"):
            for output in OUTPUTS.values():
                if not output.for_people:
                    output.build(BUILDER, estimate, self._estimator.settings)
        self.frames.append(dict(self._spent))
        self.stamps.append(frame.stamp)
        self._spent.clear()

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._spent[name] += time.perf_counter() - started
