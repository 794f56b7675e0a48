"""rclpy's message classes, by name."""

import functools
import importlib
import importlib.util
from typing import Any

import numpy as np

from vmde_ros.messages.builder import MessageBuilder
from vmde_ros.messages.header import Message

# The rclpy wheels on PyPI come without it.
HAS_TF = importlib.util.find_spec("tf2_msgs") is not None


@functools.cache
def message_class(type_name: str) -> Any:
    package, _, name = type_name.split("/")
    return getattr(importlib.import_module(f"{package}.msg"), name)


def _make(type_name: str, /, **fields: Any) -> Message:
    message = message_class(type_name)()
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and value.dtype in (np.uint8, np.int8):
            # Assignment would check every byte in Python.
            getattr(message, name).frombytes(value.data)
        else:
            setattr(message, name, value.tolist() if isinstance(value, np.ndarray) else value)
    return message


BUILDER = MessageBuilder(_make)
