"""The TF tree, static and moving."""

from collections.abc import Callable

import numpy as np

from vmde_ros.geometry.pose import from_vector
from vmde_ros.messages.header import Message, frame_name, pose_vector, stamp_of
from vmde_ros.messages.pose_history import NotYet, PoseHistory

MAX_FRAMES = 1000
Moment = Callable[[PoseHistory], np.ndarray]  # picks the pose, or poses, out of a history


class TransformTree:
    def __init__(self, max_gap: float) -> None:
        self._max_gap = max_gap
        self._edges: dict[str, tuple[str, np.ndarray | PoseHistory]] = {}  # by child
        self.was_incomplete = False  # a look-up has failed, so /tf is worth listening to
        self.latest_stamp = 0  # of the moving edge that arrived last

    def add(self, message: Message, static: bool) -> None:
        for edge in message.transforms:
            vector = pose_vector(edge.transform.translation, edge.transform.rotation)
            parent, child = frame_name(edge.header.frame_id), frame_name(edge.child_frame_id)
            if child not in self._edges and len(self._edges) >= MAX_FRAMES:
                continue
            known_parent, history = self._edges.get(child, ("", None))
            if vector is None:
                # An invalid edge replaces no valid one, but is named if there is no other.
                if history is None:
                    history = PoseHistory(f"TF from '{parent}' to '{child}'", self._max_gap)
                    self._edges[child] = (parent, history)
                if isinstance(history, PoseHistory):
                    history.add_invalid()
                continue
            if static:
                self._edges[child] = (parent, from_vector(vector))
                continue
            if known_parent != parent or not isinstance(history, PoseHistory):
                history = PoseHistory(f"/tf from '{parent}' to '{child}'", self._max_gap)
                self._edges[child] = (parent, history)
            self.latest_stamp = stamp_of(edge)
            history.add(self.latest_stamp, vector)

    def lookup(self, target: str, source: str, moment: Moment) -> np.ndarray:
        """`target_from_source`."""
        above_target, above_source = self._ancestors(target), self._ancestors(source)
        shared = next((frame for frame in above_source if frame in above_target), None)
        if shared is None:
            self.was_incomplete = True
            raise NotYet(
                f"No transform from '{target}' to '{source}' on /tf_static or /tf. "
                "Publish one, or set camera_mount."
            )

        def shared_from(chain: list[str]) -> np.ndarray:
            pose = np.eye(4)
            for child in chain[: chain.index(shared)]:
                edge = self._edges[child][1]
                pose = (moment(edge) if isinstance(edge, PoseHistory) else edge) @ pose
            return pose

        return np.linalg.inv(shared_from(above_target)) @ shared_from(above_source)

    def joins(self, first: str, second: str) -> bool:
        return not set(self._ancestors(first)).isdisjoint(self._ancestors(second))

    def is_above(self, upper: str, lower: str) -> bool:
        return upper in self._ancestors(lower)[1:]

    def rigid_neighbours(self, frame: str) -> np.ndarray:
        """(N, 3): the origins, in `frame`, of the frames that static edges join to it."""
        root, root_from_frame = self._static_root(frame)
        placed = map(self._static_root, {root, *self._edges})
        origins = np.array([pose[:, 3] for its_root, pose in placed if its_root == root])
        return (origins @ np.linalg.inv(root_from_frame).T)[:, :3]

    def _static_root(self, frame: str) -> tuple[str, np.ndarray]:
        chain, pose = self._ancestors(frame), np.eye(4)
        for child in chain[:-1]:
            edge = self._edges[child][1]
            if isinstance(edge, PoseHistory):
                return child, pose
            pose = edge @ pose
        return chain[-1], pose

    def _ancestors(self, frame: str) -> list[str]:
        chain = [frame]
        while chain[-1] in self._edges and self._edges[chain[-1]][0] not in chain:
            chain.append(self._edges[chain[-1]][0])
        return chain
