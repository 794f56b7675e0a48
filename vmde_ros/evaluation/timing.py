"""How long each stage of the path takes, from message in to all messages out."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import cv2
import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Frame
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message
from vmde_ros.messages.outputs import outputs_of
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import mount_message, robot_messages
from vmde_ros.simulation.tour import CAMERA, room_tour

WARM_UP_FRAMES = 5
END_TO_END = "end to end"
_INPUT = "pairing and decoding"


def simulated_frames(
    count: int, builder: MessageBuilder, rate: float = 10.0, speed: float = 0.5
) -> list[dict[Input, Message]]:
    """A 640x480 JPEG camera at `rate` hertz, that circles a room at `speed` m/s."""
    episode, frames = room_tour(count, 0, CAMERA.resized(640, 480), rate, speed), []
    for shot in episode.shots():
        sent = robot_messages(builder, shot)
        _, jpeg = cv2.imencode(".jpg", shot.frame.image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 80])
        frames.append(
            {
                Input.ODOMETRY: sent["/odom"],
                Input.CAMERA_INFO: sent["/camera_info"],
                Input.IMAGE: builder.compressed_image(sent["/image"].header, "jpeg", jpeg.ravel()),
            }
        )
    return frames


def simulated_messages(count: int, **drive: float) -> list[tuple[Input, Message]]:
    """Those frames, after the camera's mount."""
    mount = Input.STATIC_TRANSFORMS, mount_message(BUILDER, room_tour(2))
    frames = simulated_frames(count, BUILDER, **drive)
    return [mount, *(each for frame in frames for each in frame.items())]


def build_outputs(estimate: DepthEstimate, settings: Settings) -> None:
    for output in outputs_of(estimate).values():
        if not output.for_people:
            output.build(BUILDER, estimate, settings)


def time_per_frame(
    assembler: FrameAssembler,
    pipeline: Pipeline,
    messages: Iterable[tuple[Input, Message]],
    warm_up: int,
) -> tuple[float, float]:
    """Mean seconds by the clock and of the CPU, over all threads, with the stages overlapping.

    The first `warm_up` frames do not count.
    """

    def frames() -> Iterator[Frame]:
        for kind, message in messages:
            assembler.add(kind, message)
            yield from (each for each in assembler.take() if isinstance(each, Frame))

    stream = frames()
    for frame in islice(stream, warm_up):
        pipeline.process_frame(frame)
    clock, cpu, count = time.perf_counter(), time.process_time(), 0
    for estimate in pipeline.process_frames(stream):
        build_outputs(estimate, pipeline.settings)
        count += 1
    return (time.perf_counter() - clock) / count, (time.process_time() - cpu) / count


class PathTimer:
    """Runs the stages one after another. The single-image network works beside them."""

    def __init__(self, assembler: FrameAssembler, settings: Settings) -> None:
        self._assembler = assembler
        self.pipeline = Pipeline(settings=settings, on_stage=self._ended)
        self._spent: dict[str, float] = defaultdict(float)
        self.frames: list[dict[str, float]] = []  # seconds by stage
        self.stamps: list[int] = []

    def run(self, messages: Iterable[tuple[Input, Message]]) -> None:
        for kind, message in messages:
            self._stage_start = time.perf_counter()
            self._assembler.add(kind, message)
            for each in self._assembler.take():
                self._ended(_INPUT)
                if isinstance(each, Frame):
                    self._process(each)
            self._ended(_INPUT)

    def percentiles(self) -> dict[str, np.ndarray]:
        """Median and 99th percentile in milliseconds, by stage and in sum."""
        timed = [{**each, END_TO_END: sum(each.values())} for each in self.frames[WARM_UP_FRAMES:]]
        return {
            stage: 1000 * np.percentile([each.get(stage, 0) for each in timed], (50, 99))
            for stage in max(timed, key=len)
        }

    def table(self) -> str:
        rows = [
            f"{len(self.frames)} frames on {self.pipeline.runs_on}",
            f"{'':24}{'median':>10}{'99th':>10}",
        ]
        for stage, (median, worst) in self.percentiles().items():
            rows.append(f"{stage:24}{median:7.1f} ms{worst:7.1f} ms")
        return "\n".join(rows)

    def _process(self, frame: Frame) -> None:
        build_outputs(self.pipeline.process_frame(frame), self.pipeline.settings)
        self._ended("messages for machines")
        self.frames.append(dict(self._spent))
        self.stamps.append(frame.stamp)
        self._spent.clear()

    def _ended(self, stage: str) -> None:
        now = time.perf_counter()
        self._spent[stage] += now - self._stage_start
        self._stage_start = now
