"""Writes a rosbag2 that every distribution from Humble on can play."""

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
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically
from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message

_TYPES = get_typestore(Stores.ROS2_HUMBLE)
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
        name: _zero(*kind) for name, kind in _TYPES.fielddefs[type_name][1] if name not in fields
    }
    return _TYPES.types[type_name](**fields, **missing)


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
    return bytes(_TYPES.serialize_cdr(message, message.__msgtype__))


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, time: int, message: Message) -> None:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic,
                message.__msgtype__,
                typestore=_TYPES,
                offered_qos_profiles=[_LATCHED] if topic == "/tf_static" else [],
            )
        self._writer.write(self._connections[topic], time, serialize(message))


@contextmanager
def new_bag(path: Path) -> Iterator[BagWriter]:
    if path.exists():
        raise VmdeError(f"{path} exists already. Remove it, or choose another name.")
    # Humble has no MCAP plug-in by default, and refuses version 9.
    with atomically(path) as draft, Writer(draft, version=8) as writer:
        yield BagWriter(writer)
