"""The files of a bag. Nothing is read about a topic but its name and type until it is asked for."""

import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, Protocol

import zstandard
from mcap.reader import SeekingReader
from mcap.records import Channel, Schema
from rosbags import rosbag1
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from vmde_ros.messages.header import Message

# The types that are read are the same in every later distribution.
TYPES = get_typestore(Stores.ROS2_HUMBLE)


class Topic(NamedTuple):
    name: str
    type: str


class Storage(Protocol):
    counts: Counter[Topic]
    span: tuple[int, int]  # the first and last times of recording, nanoseconds

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[str, int, Message]]:
        """Each one's topic and time too, in the order of recording."""


def _deserialize(data: bytes, type_name: str) -> Message:
    if data.startswith(zstandard.FRAME_HEADER):  # CDR starts with a zero
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return TYPES.deserialize_cdr(data, type_name)


class McapStorage:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.counts: Counter[Topic] = Counter()
        with path.open("rb") as file:
            reader = SeekingReader(file)
            summary = reader.get_summary()
            if summary and summary.channels and (totals := summary.statistics):
                for number, channel in summary.channels.items():
                    topic = self._topic(summary.schemas.get(channel.schema_id), channel)
                    self.counts[topic] += totals.channel_message_counts.get(number, 0)
                self.span = (totals.message_start_time, totals.message_end_time)
                return
            times = []
            for schema, channel, message in reader.iter_messages(log_time_order=False):
                self.counts[self._topic(schema, channel)] += 1
                times.append(message.log_time)
            self.span = (min(times, default=0), max(times, default=0))

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[str, int, Message]]:
        with self._path.open("rb") as file:
            reader = SeekingReader(file, validate_crcs=True)
            for schema, channel, message in reader.iter_messages([each.name for each in topics]):
                if (topic := self._topic(schema, channel)) in topics:
                    yield topic.name, message.log_time, _deserialize(message.data, topic.type)

    @staticmethod
    def _topic(schema: Schema | None, channel: Channel) -> Topic:
        encoding = channel.message_encoding
        return Topic(channel.topic, schema.name if schema and encoding == "cdr" else encoding)


class SqliteStorage:
    def __init__(self, path: Path) -> None:
        # A recorder that was cut off in its resilient mode leaves its last messages in a log.
        options = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        self._uri = f"{path.resolve().as_uri()}?{options}"
        self._topics: dict[int, Topic] = {}
        self.counts: Counter[Topic] = Counter()
        for number, name, type_name, encoding in self._rows(
            "SELECT id, name, type, serialization_format FROM topics"
        ):
            self._topics[number] = Topic(name, type_name if encoding == "cdr" else encoding)
        for number, count in self._rows("SELECT topic_id, count(*) FROM messages GROUP BY 1"):
            self.counts[self._topics[number]] += count
        (self.span,) = self._rows("SELECT min(timestamp), max(timestamp) FROM messages")

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[str, int, Message]]:
        numbers = ", ".join(str(int(n)) for n, topic in self._topics.items() if topic in topics)
        for number, time, data in self._rows(
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({numbers}) ORDER BY timestamp, id"
        ):
            topic = self._topics[number]
            yield topic.name, time, _deserialize(data, topic.type)

    def _rows(self, query: str) -> Iterator[tuple]:
        with closing(sqlite3.connect(self._uri, uri=True)) as database:
            yield from database.execute(query)


class Ros1Storage:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.counts: Counter[Topic] = Counter()
        with rosbag1.Reader(path) as reader:
            for each in reader.connections:
                self.counts[Topic(each.topic, each.msgtype)] += each.msgcount
            self.span = (reader.start_time, reader.end_time)

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[str, int, Message]]:
        types = get_typestore(Stores.EMPTY)
        with rosbag1.Reader(self._path) as reader:
            wanted = [each for each in reader.connections if (each.topic, each.msgtype) in topics]
            for each in wanted:
                types.register(get_types_from_msg(each.msgdef.data, each.msgtype))
            for each, time, data in reader.messages(wanted):
                yield each.topic, time, types.deserialize_ros1(data, each.msgtype)


BY_SUFFIX: dict[str, type[McapStorage | SqliteStorage | Ros1Storage]] = {
    ".mcap": McapStorage,
    ".db3": SqliteStorage,
    ".bag": Ros1Storage,
}
