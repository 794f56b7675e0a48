"""The TF tree, as far as the camera's mount needs it."""

import numpy as np

from vmde_ros.geometry.pose import relative
from vmde_ros.messages.header import Message, frame_name, pose_of
from vmde_ros.messages.pose_history import NotYet


class TransformTree:
    def __init__(self) -> None:
        self._edges: dict[str, tuple[str, np.ndarray]] = {}  # child: (parent, parent_from_child)

    def add(self, message: Message) -> None:
        for edge in message.transforms:
            pose = pose_of(edge.transform.translation, edge.transform.rotation)
            if pose is not None:
                parent = frame_name(edge.header.frame_id)
                self._edges[frame_name(edge.child_frame_id)] = (parent, pose)

    def lookup(self, target: str, source: str) -> np.ndarray:
        """`target_from_source`."""
        above_target = self._ancestors(target)
        for name, ancestor_from_source in self._ancestors(source).items():
            if name in above_target:
                return relative(above_target[name], ancestor_from_source)
        raise NotYet(
            f"No transform from '{target}' to '{source}' on /tf_static. "
            "Publish one, or set camera_mount."
        )

    def _ancestors(self, frame: str) -> dict[str, np.ndarray]:
        found = {frame: np.eye(4)}
        while frame in self._edges and self._edges[frame][0] not in found:
            parent, parent_from_child = self._edges[frame]
            found[parent] = parent_from_child @ found[frame]
            frame = parent
        return found
