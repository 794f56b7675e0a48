"""A recording, opened for reading."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.rosbag2 import ReaderError
from rosbags.typesys import Stores, get_typestore

from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.messages.header import Message

_REPAIR = "If the recording was cut short, run `mcap recover` or `ros2 bag reindex` on a copy."


@dataclass(frozen=True)
class Record:
    topic: str
    received: int  # when the recorder got it, nanoseconds
    message: Message


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.exists():
            raise VmdeError(f"There is no bag at {path}.")
        try:
            # Humble writes no type definitions.
            self._reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
            self._reader.open()
        except (AnyReaderError, OSError) as error:
            raise VmdeError(f"{path} cannot be read as a bag: {error} {_REPAIR}") from error
        used = [connection for connection in self._reader.connections if connection.msgcount]
        self.types = {connection.topic: connection.msgtype for connection in used}
        self.seconds = self._reader.duration / NANOSECONDS

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def count(self, topic: str) -> int:
        return self._reader.topics[topic].msgcount

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """The messages of those topics, in the order of recording. No other topic is decoded."""
        connections = [each for each in self._reader.connections if each.topic in topics]
        if not connections:
            return
        try:
            for connection, received, data in self._reader.messages(connections):
                message = self._reader.deserialize(data, connection.msgtype)
                yield Record(connection.topic, received, message)
        except (AnyReaderError, ReaderError) as error:
            raise VmdeError(f"{self.path} is damaged: {error} {_REPAIR}") from error

    def first(self, topic: str) -> Message:
        return next(self.records([topic])).message
