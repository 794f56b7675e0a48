"""Writes a rosbag2 that every distribution from Humble on can play."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import (
    Connection,
    Nodetype,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from vmde_ros.bags.storage import TYPES
from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message

_UNLIMITED = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNLIMITED,
    _UNLIMITED,
    QosLiveliness.AUTOMATIC,
    _UNLIMITED,
    False,
)


def _make(type_name: str, /, **fields: Any) -> Message:
    missing = {
        name: _zero(*kind) for name, kind in TYPES.fielddefs[type_name][1] if name not in fields
    }
    return TYPES.types[type_name](**fields, **missing)


def _zero(node: Nodetype, details: Any) -> Any:
    """rosbags' classes have no defaults."""
    if node == Nodetype.NAME:
        return _make(details)
    if node == Nodetype.BASE:
        return "" if details[0] == "string" else 0
    (item_node, item), length = details
    return np.zeros(length, item[0]) if item_node == Nodetype.BASE else []


BUILDER = MessageBuilder(_make)


def serialize(message: Message) -> bytes:
    return bytes(TYPES.serialize_cdr(message, message.__msgtype__))


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, time: int, message: Message) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic,
                message.__msgtype__,
                typestore=TYPES,
                offered_qos_profiles=[_LATCHED] if topic == "/tf_static" else [],
            )
        self._writer.write(self._connections[topic], time, serialize(message))


class _SqliteFile(Sqlite3Writer):
    """rosbags opens its path as a URI, in which #, ? and % lead to another file."""

    def __init__(self, path: Path, compression: CompressionMode) -> None:
        self.path = path / f"{path.name}.db3"
        self.conn = sqlite3.connect(self.path)
        self.cursor = self.conn.executescript(self.SQLITE_SCHEMA)


@contextmanager
def new_bag(path: Path, compress: bool = False) -> Iterator[BagWriter]:
    if path.exists():
        raise VmdeError(f"{path} exists already. Remove it, or choose another name.")
    with atomically(path) as draft:
        # Humble has no MCAP plug-in by default, and refuses version 9.
        writer = Writer(draft, version=8)
        writer.STORAGE_PLUGINS = {StoragePlugin.SQLITE3: _SqliteFile}
        if compress:
            # A player unpacks a compressed file to disk first, but messages one by one.
            writer.set_compression(CompressionMode.MESSAGE, CompressionFormat.ZSTD)
        try:
            with writer:
                yield BagWriter(writer)
        except sqlite3.OperationalError as error:
            raise VmdeError(f"{path} was not written: {error}. Is the disk full?") from error
