"""A video or a folder of pictures, with a pose file and a calibration."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.datasets.calibration_file import CalibrationFile
from vmde_ros.datasets.pictures import CAMERA_FRAME, picture_messages
from vmde_ros.datasets.trajectory import parse_stamp, read_times
from vmde_ros.errors import VmdeError
from vmde_ros.files import in_natural_order
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.encodings import check_size
from vmde_ros.messages.header import Message
from vmde_ros.messages.images import open_picture

_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
_JPEG_QUALITY = 95


@dataclass(frozen=True)
class Timing:
    """What the user says about when the pictures were taken."""

    times: Path | None = None
    fps: float | None = None
    start: float | None = None  # seconds on the poses' clock

    def __post_init__(self) -> None:
        if self.fps is not None and not 0.01 <= self.fps <= 10_000:
            raise VmdeError("--fps must be from 0.01 to 10,000.")
        if self.start is not None and not 0 <= self.start < 2**31:
            raise VmdeError("--start must be a time in seconds, from 0 up.")
        if self.times and (self.fps or self.start is not None):
            raise VmdeError("--times leaves nothing for --fps or --start to say.")


class PictureFolder:
    def __init__(self, path: Path) -> None:
        self._files = in_natural_order(
            file
            for file in path.iterdir()
            if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
        )
        if not self._files:
            raise VmdeError(f"{path} holds no pictures ({', '.join(_SUFFIXES)}).")
        self.names = [file.name for file in self._files]
        self.elapsed: list[int] = []  # files do not say

    def pictures(self) -> Iterator[np.ndarray]:
        """Each file's bytes."""
        return (np.fromfile(file, np.uint8) for file in self._files)


class Video:
    def __init__(self, path: Path) -> None:
        self._path = path
        # Each frame's own time, since a phone's rate varies.
        self.elapsed = [round(each.get(cv2.CAP_PROP_POS_MSEC) * 1e6) for each in self._frames()]
        if not self.elapsed:
            raise VmdeError(f"{path} is not a video that OpenCV can read.")
        self.names = [f"frame {number}" for number in range(len(self.elapsed))]

    def pictures(self) -> Iterator[np.ndarray]:
        """Each frame as a JPEG."""
        for name, capture in zip(self.names, self._frames(), strict=False):
            decoded, picture = capture.retrieve()
            if not decoded:
                raise VmdeError(f"{self._path} is damaged at {name}.")
            yield cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[
                1
            ].ravel()

    def _frames(self) -> Iterator[cv2.VideoCapture]:
        capture = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
        try:
            if capture.isOpened():
                sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
                check_size(*(int(capture.get(side)) for side in sides))
            while capture.grab():
                yield capture
        finally:
            capture.release()


Footage = PictureFolder | Video


def picture_stamps(footage: Footage, timing: Timing, poses: list[int]) -> tuple[list[int], str]:
    """Each picture's stamp, and where they come from. `poses` are the poses' stamps, in order."""
    stamps, origin = _stamps(footage, timing, poses)
    if len(set(stamps)) < len(stamps):
        raise VmdeError(f"Stamped {origin}, some pictures have one time. Pass --times or --fps.")
    if not any(poses[0] <= stamp <= poses[-1] for stamp in stamps):
        raise VmdeError(
            f"Stamped {origin}, the pictures span {_span(stamps)}, but the poses {_span(poses)}. "
            "Put them on one clock with --times, or --fps and --start."
        )
    return stamps, origin


def messages(
    footage: Footage,
    stamps: list[int],
    poses: dict[int, list[float] | None],
    calibration: CalibrationFile,
    camera_mount: tuple[float, ...],
) -> Iterator[tuple[str, Message]]:
    body = "base_link" if camera_mount else CAMERA_FRAME
    if camera_mount:
        first = min(*stamps, *poses)
        yield "/tf_static", BUILDER.transform(first, body, CAMERA_FRAME, from_vector(camera_mount))
    for stamp, vector in poses.items():
        if vector:
            yield "/odom", BUILDER.odometry(stamp, "odom", body, from_vector(vector))
    topic = "/camera/image_rect" if calibration.rectified else "/camera/image_raw"
    for name, stamp, data in zip(footage.names, stamps, footage.pictures(), strict=True):
        try:
            lens = calibration.lens(*open_picture(data).size)
        except VmdeError as error:
            raise VmdeError(f"{name}: {error}") from error
        yield from picture_messages(topic, stamp, data, lens)


def _stamps(footage: Footage, timing: Timing, poses: list[int]) -> tuple[list[int], str]:
    count, elapsed = len(footage.names), footage.elapsed
    if timing.times:
        return _listed_stamps(timing.times, footage.names), f"by {timing.times}"
    if timing.fps:
        elapsed = [round(number * NANOSECONDS / timing.fps) for number in range(count)]
    elif timing.start is None:
        named = [_stamp_in(name) for name in footage.names]
        if None not in named:
            return [stamp or 0 for stamp in named], "by their names"
        if count == len(poses):
            return poses, "one to each pose"
    if not elapsed:
        raise VmdeError(
            f"There are {count} pictures and {len(poses)} poses, and the pictures are not named "
            "by their times. Pass --times FILE, or --fps."
        )
    start = _start(elapsed, poses) if timing.start is None else parse_stamp(repr(timing.start)) or 0
    rate = f"at {timing.fps:g} Hz" if timing.fps else "by the video's clock"
    return [start + each for each in elapsed], f"{rate} from {start / NANOSECONDS:.3f} s"


def _stamp_in(name: str) -> int | None:
    """A whole number is a frame's number, unless it is as large as a time since 1970."""
    stem = Path(name).stem
    stamp = parse_stamp(stem)
    return stamp if stamp is not None and ("." in stem or stamp > 10**8 * NANOSECONDS) else None


def _listed_stamps(path: Path, names: list[str]) -> list[int]:
    rows = read_times(path)
    by_name = {name: stamp for stamp, name in rows}
    if by_name.keys() >= set(names):
        return [by_name[name] for name in names]
    if len(rows) != len(names) or by_name.keys() & names:
        raise VmdeError(f"The {len(rows)} times in {path} are not of the {len(names)} pictures.")
    return [stamp for stamp, _ in rows]


def _start(elapsed: list[int], poses: list[int]) -> int:
    """The first picture's stamp, if the poses leave no doubt about it."""
    period = elapsed[-1] / max(len(elapsed) - 1, 1)
    if math.isclose(poses[-1] - poses[0], elapsed[-1], abs_tol=period):
        return poses[0]
    if poses[0] < elapsed[-1]:  # they count from the start of the footage
        return 0
    raise VmdeError(
        f"The pictures last {elapsed[-1] / NANOSECONDS:.3f} s, and the poses span {_span(poses)}. "
        "Pass --start with the first picture's time."
    )


def _span(stamps: list[int]) -> str:
    return f"{min(stamps) / NANOSECONDS:.3f} to {max(stamps) / NANOSECONDS:.3f} s"
