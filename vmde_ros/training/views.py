"""Keyframes with refined poses and triangulated corners: all that training learns from."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import cv2
import numpy as np

from vmde_ros.calibration.time_offset import TimeOffsetEstimator
from vmde_ros.depth.view_selection import select_views
from vmde_ros.errors import VmdeError
from vmde_ros.files import save_array
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.floor import Floor
from vmde_ros.tracking.tracker import MAX_VIEWS, Tracker
from vmde_ros.tracking.window import Window
from vmde_ros.training.process_group import ProcessGroup

PAIR_PARALLAX = (0.015, 0.12)  # radians
MIN_OVERLAP = 0.5
MAX_SCALE_STDDEV = 0.3
MAX_OFFSET_STDDEV = 0.2  # more is a robot that mostly turns
MAX_LANDMARK_ERROR = 0.25  # relative standard deviation
MIN_LANDMARKS = 20
MIN_VIEWS = 30
HELD_OUT_SHARE = 0.12
_NUMBERS_PER_RECORDING = 10**9


@dataclass(frozen=True)
class View:
    """What is known of one keyframe besides its picture."""

    partners: np.ndarray  # (P,) keyframes with useful parallax to this one
    partners_from_view: np.ndarray  # (P, 4, 4)
    landmarks: np.ndarray  # (N, 4): pixel x, pixel y, depth, relative standard deviation
    floor: np.ndarray  # (5,): up, the tilt's standard deviation and the height; zeros if unknown


# From a recording to each frame's window and floor, both in the odometry's metres.
Tracking = Callable[[Iterable[Frame]], Iterator[tuple[Window, Floor | None]]]


def without_floor(frames: Iterable[Frame]) -> Iterator[tuple[Window, None]]:
    tracker, time_offset = Tracker(), TimeOffsetEstimator()
    for frame in frames:
        window = tracker.track(frame)
        time_offset.observe(window)
        yield window, None


class ViewStore:
    """Keyframes by number, kept on disk so that memory does not grow with the bag."""

    def __init__(self, folder: Path, tracking: Tracking = without_floor) -> None:
        self._folder, self._tracking = folder, tracking
        self.checksums: dict[int, int] = {}  # of each recording's stamps, for a resumed run
        self.camera: Pinhole | None = None
        self.ignored: np.ndarray | None = None
        self.partners: dict[int, list[int]] = {}  # of every usable view
        self.held_out: list[int] = []
        self.median_depths: list[float] = []
        self.scale_stddevs: list[float] = []

    def read(self, recordings: Iterable[Iterable[Frame]], group: ProcessGroup) -> None:
        """Each rank reads its share, and then has them all."""
        for position, frames in enumerate(recordings):
            if position % group.size == group.rank:
                self.add_recording(position, frames)
        self.share_with(group)

    def add_recording(self, position: int, frames: Iterable[Frame]) -> None:
        """Store its keyframes, and hold a stretch from its middle out for calibration."""
        first = count = position * _NUMBERS_PER_RECORDING
        checksum = 0
        numbers: list[int] = []  # of the window's views
        floors: list[list[float]] = []
        for window, floor in self._tracking(frames):
            frame = window.frames[-1]
            self._check_camera(frame.camera)
            self.ignored = frame.ignored
            checksum = zlib.crc32(str(frame.stamp).encode(), checksum)
            if not window.is_keyframe:
                continue
            # All views share the stated camera, whatever has been learnt of the lens since.
            stated_from_learnt = frame.camera.matrix @ np.linalg.inv(window.camera.matrix)
            image = cv2.warpAffine(
                window.image(-1),
                stated_from_learnt[:2],
                frame.camera.size,
                borderMode=cv2.BORDER_REPLICATE,
            )
            save_array(self._folder / f"{count}.npy", image)
            numbers = [*numbers, count][-len(window.frames) :]
            stated = [*floor.up, floor.tilt_stddev, floor.height] if floor else [0.0] * 5
            floors = [*floors, stated][-len(window.frames) :]
            count += 1
            sweep = select_views(window)
            if sweep is None or sweep.offset_stddev > MAX_OFFSET_STDDEV:
                continue
            # A view is rewritten until it is in the middle of the window, where it is best known.
            for view in range(len(numbers))[-MAX_VIEWS // 2 - 1 :]:
                self._store(window, view, numbers, floors[view])
        usable = sorted(number for number in self.partners if number >= first)
        held = round(HELD_OUT_SHARE * len(usable))
        start = (len(usable) - held) // 2
        self.held_out += usable[start : start + held]
        self.checksums[position] = checksum

    def share_with(self, group: ProcessGroup) -> None:
        """Take in the recordings that the other ranks have stored in the same folder."""
        own = {
            "camera": astuple(self.camera) if self.camera else None,
            "partners": list(self.partners.items()),
            "checksums": list(self.checksums.items()),
            "lists": (self.held_out, self.median_depths, self.scale_stddevs),
        }
        (self._folder / f"rank-{group.rank}.json").write_text(json.dumps(own))
        if group.leads and self.ignored is not None:
            save_array(self._folder / "ignored.npy", self.ignored)
        # A rank that has read nothing does not know whether there is a mask.
        masked = group.greatest(self.ignored is not None)

        self.camera, self.held_out, self.median_depths, self.scale_stddevs = None, [], [], []
        for rank in range(group.size):
            path = self._folder / f"rank-{rank}.json"
            if not path.exists():
                raise VmdeError("All ranks must see the same output folder, on a shared disk.")
            index = json.loads(path.read_text())
            if index["camera"]:
                self._check_camera(Pinhole(*index["camera"]))
            self.partners.update(index["partners"])
            self.checksums.update(index["checksums"])
            held_out, median_depths, scale_stddevs = index["lists"]
            self.held_out = sorted(self.held_out + held_out)
            self.median_depths += median_depths
            self.scale_stddevs += scale_stddevs
        self.ignored = np.load(self._folder / "ignored.npy") if masked else None
        group.wait_for_all()  # before a failing leader can clear the folder

    def training_pairs(self) -> list[tuple[int, int]]:
        """Views that see each other with parallax, neither of them held out."""
        allowed = set(self.partners) - set(self.held_out)
        pairs = [(a, b) for a in sorted(allowed) for b in self.partners[a] if b in allowed]
        if len(self.partners) < MIN_VIEWS or not pairs or len(self.held_out) < 2:
            raise VmdeError(
                f"There is too little motion to learn depth from: {len(self.partners)} views have "
                f"parallax that agrees with the odometry, and {MIN_VIEWS} are needed. Record the "
                "robot driving through the scene; standing still or turning on the spot shows no "
                "depth. If it did drive, check the camera's mount and the odometry."
            )
        return pairs

    def image(self, number: int) -> np.ndarray:
        return np.load(self._folder / f"{number}.npy")

    def view(self, number: int) -> View:
        with np.load(self._folder / f"{number}.npz") as arrays:
            return View(**arrays)

    def _store(self, window: Window, view: int, numbers: list[int], floor: list[float]) -> None:
        parallax, overlap = window.parallax(view)
        suitable = (parallax > PAIR_PARALLAX[0]) & (parallax < PAIR_PARALLAX[1])
        others = [
            int(other)
            for other in np.flatnonzero(suitable & (overlap > MIN_OVERLAP))
            if window.scale_stddev(view, int(other)) < MAX_SCALE_STDDEV
        ]
        found = window.landmarks(view).within(MAX_LANDMARK_ERROR)
        if not others or len(found.pixels) < MIN_LANDMARKS:
            return
        depth = 1 / found.inverse_depth
        pixels = window.frames[-1].camera.project(window.camera.unproject(found.pixels))
        if numbers[view] not in self.partners:
            self.median_depths.append(float(np.median(depth)))
            self.scale_stddevs.append(window.scale_stddev(view, others[0]))
        self.partners[numbers[view]] = [numbers[other] for other in others]
        np.savez(
            self._folder / f"{numbers[view]}.npz",
            partners=self.partners[numbers[view]],
            partners_from_view=[window.relative_pose(other, view) for other in others],
            landmarks=np.column_stack([pixels, depth, found.stddev * depth]),
            floor=floor,
        )

    def _check_camera(self, camera: Pinhole) -> None:
        self.camera = self.camera or camera
        if not np.allclose(astuple(camera), astuple(self.camera), rtol=0, atol=0.005 * camera.fx):
            raise VmdeError(
                "The recordings do not all have the same camera calibration, "
                f"and a model is for one camera: {self.camera} and {camera}."
            )
