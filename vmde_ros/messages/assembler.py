"""Pairs images with their calibration and pose. It has no clock and does no I/O."""

from collections import deque
from collections.abc import Iterator
from enum import Enum

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS, Frame, Skipped
from vmde_ros.messages.camera_info import first_camera_position
from vmde_ros.messages.header import Message, frame_name, stamp_of
from vmde_ros.messages.locator import Locator, at
from vmde_ros.messages.picture_maker import PictureMaker
from vmde_ros.messages.pose_history import NotYet
from vmde_ros.messages.scans import Scans
from vmde_ros.messages.stamps import RECENT_STAMPS, continues_from_jump, is_jump
from vmde_ros.settings import Settings

MAX_WAITING_IMAGES = 128
MAX_WAITING_BYTES = 256 * 2**20
_FROZEN_MOTION = 0.005  # metres or radians that must show in a picture
_OUT_OF_SEQUENCE = "The image's stamp is out of sequence with those before and after it."


class Input(Enum):
    IMAGE = "image"
    CAMERA_INFO = "camera_info"
    ODOMETRY = "odom"
    SCAN = "scan"
    STATIC_TRANSFORMS = "/tf_static"
    TRANSFORMS = "/tf"


class FrameAssembler:
    def __init__(
        self, settings: Settings, image_topic: str, ignore_mask: np.ndarray | None = None
    ) -> None:
        self._settings = settings
        self.locator = Locator(settings)
        self.scans = Scans(self.locator)
        self.pictures = PictureMaker(settings, image_topic, ignore_mask)
        # Nanoseconds from an image's stamp to the odometry's. With `auto`, the pipeline sets it.
        self._auto_offset = settings.time_offset == "auto"
        self.time_offset = 0 if self._auto_offset else round(float(settings.time_offset) * 1e9)
        self._info: Message | None = None
        self._waiting: deque[Message] = deque()
        self._skipped: deque[Skipped] = deque()
        self._stamps: list[int] = []  # of the latest images in sequence
        self._pose_stamp = 0  # the odometry's, when the last of those arrived
        self._jumped: Message | None = None  # an image held until its stamp is borne out
        self._due = 0  # the stamp from which max_rate admits an image
        self._previous: Frame | None = None
        self.waiting_for = "Waiting for images."

    def add(self, kind: Input, message: Message) -> None:
        if kind is Input.IMAGE:
            self._add_image(message)
        elif kind is Input.ODOMETRY:
            self.locator.add_pose(message)
        elif kind is Input.SCAN:
            self.scans.add(message)
        elif kind is Input.CAMERA_INFO:
            self._info = message
        else:
            self.locator.transforms.add(message, static=kind is Input.STATIC_TRANSFORMS)

    def take(self, newest_only: bool = False) -> Iterator[Frame | Skipped]:
        """Every image whose fate is now known. `newest_only` is for a driver that falls behind."""
        if self._jumped is not None and self._odometry_jumped_too(stamp_of(self._jumped)):
            self._settle_jump(borne_out=True)
        while self._waiting:
            image = self._waiting[0]
            result: Frame | Skipped
            try:
                odom_from_camera = self._locate(image)
                if newest_only and len(self._waiting) > 1 and self._can_locate(self._waiting[1]):
                    raise VmdeError("A newer image was ready.")
                result = self._frame(image, odom_from_camera)
            except NotYet as reason:
                self.waiting_for = str(reason)
                break
            except VmdeError as reason:
                result = Skipped(stamp_of(image), str(reason))
            self._waiting.popleft()
            self.waiting_for = "Waiting for images."
            yield result
        while self._skipped:
            yield self._skipped.popleft()

    def give_up(self) -> None:
        """Skip the images that still wait, because nothing more will come for them."""
        while self._waiting:
            self._skip(self._waiting.popleft(), self.waiting_for)
        if self._jumped is not None:
            self._settle_jump(borne_out=False)

    def _add_image(self, image: Message) -> None:
        stamp = stamp_of(image)
        if self._jumped is not None:
            self._settle_jump(continues_from_jump(self._stamps[-1], stamp_of(self._jumped), stamp))
        if self._stamps and stamp == self._stamps[-1]:
            self._skip(image, "The image's stamp is not later than the previous one's.")
        elif self._stamps and (stamp < self._stamps[-1] or is_jump(self._stamps, stamp)):
            self._jumped = image
        else:
            self._admit(image)

    def _odometry_jumped_too(self, stamp: int) -> bool:
        step = stamp - self._stamps[-1]
        return abs(self.locator.latest_stamp - self._pose_stamp - step) < abs(step) / 2

    def _settle_jump(self, borne_out: bool) -> None:
        image, self._jumped = self._jumped, None
        if not borne_out:
            self._skip(image, _OUT_OF_SEQUENCE)
            return
        if stamp_of(image) < self._stamps[-1]:
            while self._waiting and stamp_of(self._waiting[-1]) >= stamp_of(image):
                self._skip(self._waiting.pop(), _OUT_OF_SEQUENCE)
            self._stamps, self._due = [], 0
        self._admit(image)

    def _admit(self, image: Message) -> None:
        stamp = stamp_of(image)
        self._stamps = [*self._stamps, stamp][-RECENT_STAMPS:]
        self._pose_stamp = self.locator.latest_stamp
        if self._settings.max_rate:
            if stamp < self._due:
                self._skip(image, "The image is beyond max_rate.")
                return
            period = round(NANOSECONDS / self._settings.max_rate)
            self._due = max(self._due + period, stamp + period * 3 // 4)
        self._waiting.append(image)
        room = min(MAX_WAITING_IMAGES, MAX_WAITING_BYTES // max(len(image.data), 1))
        while len(self._waiting) > max(room, 1):
            self._skip(self._waiting.popleft(), self.waiting_for)

    def _locate(self, image: Message) -> np.ndarray:
        if self._info is None:
            raise NotYet("Waiting for camera_info.")
        moment = at(stamp_of(image) + self.time_offset)
        frame_id = frame_name(image.header.frame_id)
        odom_from_camera = self.locator.odom_from_camera(frame_id, moment)
        self.locator.require_own_frame(frame_id, first_camera_position(self._info, frame_id))
        return odom_from_camera

    def _can_locate(self, image: Message) -> bool:
        try:
            self._locate(image)
        except VmdeError:
            return False
        return True

    def _frame(self, image: Message, odom_from_camera: np.ndarray) -> Frame:
        picture, stamp = self.pictures.make(image, self._info), stamp_of(image)
        assert self.pictures.rectifier is not None
        previous, offset, variance = self._previous, self.time_offset, 0.0
        repeated = previous is not None and np.array_equal(picture, previous.image)
        if previous:
            if (
                repeated
                and np.abs(odom_from_camera - previous.odom_from_camera).max() > _FROZEN_MOTION
            ):
                raise VmdeError(
                    "The camera is frozen or covered: the robot moves, the picture does not."
                )
            variance = self.locator.travel_variance(previous.stamp + offset, stamp + offset)
            variance += previous.travel_variance
        frame_id, locator = frame_name(image.header.frame_id), self.locator
        body_frame, body_from_camera = locator.mount(frame_id, at(stamp + offset))
        frame = Frame(
            stamp,
            frame_id,
            picture,
            self.pictures.rectifier.camera,
            odom_from_camera,
            self.pictures.ignored,
            variance,
            offset,
            body_from_camera,
            locator.odom_frame,
            body_frame,
            locator.footprint_height(body_from_camera, at(stamp + offset)),
            self if self._auto_offset else None,
            locator.speed_variance(stamp + offset),
            locator.interpolation_stddev(frame_id, stamp + offset),
            locator.twist(frame_id, stamp + offset),
            scan=self.scans.seen_from(frame_id, stamp + offset),
        )
        if not repeated:
            self._previous = frame
        return frame

    def poses_at(self, frame_id: str, stamps: np.ndarray) -> np.ndarray:
        return self.locator.poses_at(frame_id, stamps)

    def _skip(self, image: Message, reason: str) -> None:
        self._skipped.append(Skipped(stamp_of(image), reason))
