"""The node's parameters file, for the commands that run without ROS."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from vmde_ros.errors import VmdeError

_NODE, _WILDCARDS = "vmde", ("*", "**")


def read_parameters(path: Path) -> dict[str, Any]:
    """What the file gives a node named vmde. Each value stays text, as from `-p`."""
    try:
        with path.open("rb") as file:
            sections = list(_sections(yaml.load(file, yaml.BaseLoader)))
    except (yaml.YAMLError, RecursionError) as error:
        raise VmdeError(f"{path} is not valid YAML: {error}") from error
    shared = [values for name, values in sections if name[-1] in _WILDCARDS]
    own = [(name, values) for name, values in sections if name[-1] == _NODE]
    if not shared and not own:
        raise VmdeError(f"{path} has no `ros__parameters` under `/**` or `{_NODE}`.")
    nodes = {"/".join(name) for name, _ in own if not set(name) & set(_WILDCARDS)}
    if len(nodes) > 1:
        raise VmdeError(f"{path} is for several nodes ({', '.join(sorted(nodes))}). Keep one.")
    merged: dict[str, Any] = {}
    for values in (*shared, *(values for _, values in own)):
        merged |= values
    return merged


def _sections(tree: Any, name: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each node's name, in parts, and its parameters. A namespace may be a key of its own."""
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _sections(branch, (*name, *filter(None, key.split("/"))))
        elif name and isinstance(branch, dict):
            yield name, branch
