"""Whether memory stays level over many frames, and over a bag ten times as long."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.bags.writer import BUILDER, new_bag
from vmde_ros.evaluation.timing import build_outputs
from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.header import Message
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.simulation.recording import mount_message, robot_messages
from vmde_ros.simulation.tour import CAMERA, room_tour

EPISODE = room_tour(150, camera=CAMERA.resized(128, 96))
SETTINGS = Settings(working_pixels=128 * 96, threads=1)
KINDS = {
    "/tf_static": Input.STATIC_TRANSFORMS,
    "/odom": Input.ODOMETRY,
    "/camera_info": Input.CAMERA_INFO,
    "/image": Input.IMAGE,
}


def back_and_forth(frames: int) -> Iterator[tuple[str, int, Message]]:
    shots = list(EPISODE.shots())
    shots += shots[-2:0:-1]
    yield "/tf_static", 0, mount_message(BUILDER, EPISODE)
    for number in range(frames):
        shot, stamp = shots[number % len(shots)], number * NANOSECONDS // 8
        restamped = replace(shot, frame=replace(shot.frame, stamp=stamp))
        for topic, message in robot_messages(BUILDER, restamped).items():
            yield topic, stamp, message


def long_run(frames: int) -> None:
    assembler, pipeline, resident = (
        FrameAssembler(SETTINGS, "/image"),
        Pipeline(settings=SETTINGS),
        [],
    )
    mapped = 0
    for topic, _, message in back_and_forth(frames):
        assembler.add(KINDS[topic], message)
        for frame in assembler.take():
            assert isinstance(frame, Frame), frame
            estimate = pipeline.process_frame(frame)
            build_outputs(estimate, SETTINGS)
            mapped += estimate.obstacles is not None
            resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6)
    warm, last = resident[frames // 20], resident[-1]
    print(f"{frames} frames, {mapped} with the map")
    print(f"{warm:.0f} MB after the first 5 %, {last:.0f} MB at the end")


def peak_megabytes(*arguments: object) -> float:
    small = ["-p", f"working_pixels:={SETTINGS.working_pixels}", "-p", "threads:=1"]
    command = [sys.executable, "-m", "vmde_ros", *map(str, arguments), *small]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1000


def long_bags(frames: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in (frames, 10 * frames):
            path = Path(folder, str(count))
            with new_bag(path) as bag:
                for entry in back_and_forth(count):
                    bag.write(*entry)
            replay = peak_megabytes("replay", path, "-o", f"{path}-out")
            train = peak_megabytes(
                "train", path, "-o", f"{path}-model", "--steps", 5, "--encoder", "random"
            )
            print(f"a bag of {count} frames: replay {replay:.0f} MB, train {train:.0f} MB")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--bag-frames", type=int, default=200, help="0 leaves the bags out")
    arguments = parser.parse_args()
    limit_threads(1)
    keep_freed_memory()
    if arguments.bag_frames:
        long_bags(arguments.bag_frames)
    long_run(arguments.frames)
