"""Pairs images with their calibration and pose. It has no clock and does no I/O."""

from collections import deque
from collections.abc import Iterator
from enum import Enum

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import Frame, Skipped
from vmde_ros.geometry.lens import Rectifier
from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.calibration import is_rectified, lens_for
from vmde_ros.messages.header import Message, frame_name, pose_of, stamp_of
from vmde_ros.messages.images import decode_color
from vmde_ros.messages.pose_history import CLOCK_RESTART, NotYet, PoseHistory
from vmde_ros.messages.transforms import TransformTree
from vmde_ros.settings import Settings

MAX_WAITING_IMAGES = 64


class Input(Enum):
    IMAGE = "image"
    CAMERA_INFO = "camera_info"
    ODOMETRY = "odom"
    STATIC_TRANSFORMS = "/tf_static"


class FrameAssembler:
    def __init__(self, settings: Settings, image_topic: str) -> None:
        self._settings = settings
        self._rectified = is_rectified(settings.image_geometry, image_topic)
        self.transforms = TransformTree()
        self.rectifier: Rectifier | None = None
        self.body_frame = ""
        self._odom_frame = ""
        self._odometry = PoseHistory("odometry", settings.max_odometry_gap)
        self._info: Message | None = None
        self._waiting: deque[Message] = deque()
        self._skipped: deque[Skipped] = deque(maxlen=MAX_WAITING_IMAGES)
        self._newest_stamp: int | None = None
        self.waiting_for = "Waiting for images."

    def add(self, kind: Input, message: Message) -> None:
        if kind is Input.IMAGE:
            self._add_image(message)
        elif kind is Input.ODOMETRY:
            self._add_odometry(message)
        elif kind is Input.CAMERA_INFO:
            self._info = message
        else:
            self.transforms.add(message)

    def take(self, newest_only: bool = False) -> Iterator[Frame | Skipped]:
        """Every image whose fate is now known. `newest_only` is for a driver that falls behind."""
        ready = []
        while self._waiting:
            try:
                ready.append((self._waiting[0], self._locate(self._waiting[0])))
                self._waiting.popleft()
                self.waiting_for = "Waiting for images."
            except NotYet as reason:
                self.waiting_for = str(reason)
                break
            except VmdeError as reason:
                self._skip(self._waiting.popleft(), str(reason))
        while newest_only and len(ready) > 1:
            self._skip(ready.pop(0)[0], "A newer image was ready.")
        while self._skipped:
            yield self._skipped.popleft()
        for image, odom_from_camera in ready:
            try:
                yield self._frame(image, odom_from_camera)
            except VmdeError as reason:
                yield Skipped(stamp_of(image), str(reason))

    def give_up(self) -> None:
        """Skip the images that still wait, because nothing more will come for them."""
        while self._waiting:
            self._skip(self._waiting.popleft(), self.waiting_for)

    def body_from_camera(self, camera_frame: str) -> np.ndarray:
        if self._settings.camera_mount:
            return from_vector(self._settings.camera_mount)
        if not (self.body_frame and camera_frame):
            nameless = "image's frame_id" if self.body_frame else "odometry's child_frame_id"
            raise VmdeError(f"The {nameless} is empty. Fill it in, or set camera_mount.")
        return self.transforms.lookup(self.body_frame, camera_frame)

    def _add_image(self, image: Message) -> None:
        stamp = stamp_of(image)
        if self._newest_stamp is not None and stamp <= self._newest_stamp:
            if stamp >= self._newest_stamp - CLOCK_RESTART:
                self._skip(image, "The image's stamp is not later than the previous one's.")
                return
            self.give_up()
        self._newest_stamp = stamp
        self._waiting.append(image)
        if len(self._waiting) > MAX_WAITING_IMAGES:
            self._skip(self._waiting.popleft(), self.waiting_for)

    def _add_odometry(self, message: Message) -> None:
        pose = pose_of(message.pose.pose.position, message.pose.pose.orientation)
        if pose is None:
            return
        frames = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        if frames != (self._odom_frame, self.body_frame):
            self._odom_frame, self.body_frame = frames
            self._odometry = PoseHistory("odometry", self._settings.max_odometry_gap)
        self._odometry.add(stamp_of(message), pose)

    def _locate(self, image: Message) -> np.ndarray:
        if self._info is None:
            raise NotYet("Waiting for camera_info.")
        odom_from_body = self._odometry.at(stamp_of(image))
        return odom_from_body @ self.body_from_camera(frame_name(image.header.frame_id))

    def _frame(self, image: Message, odom_from_camera: np.ndarray) -> Frame:
        pixels = decode_color(image)
        lens = lens_for(self._info, pixels.shape[1], pixels.shape[0], self._rectified)
        if self.rectifier is None or self.rectifier.lens != lens:
            self.rectifier = Rectifier(lens, self._settings.working_pixels)
        return Frame(
            stamp_of(image),
            frame_name(image.header.frame_id),
            self.rectifier(pixels),
            self.rectifier.camera,
            odom_from_camera,
        )

    def _skip(self, image: Message, reason: str) -> None:
        self._skipped.append(Skipped(stamp_of(image), reason))
