"""Pairs a bag's estimates with its true depth."""

from collections.abc import Iterable, Iterator

import numpy as np

from vmde_ros.bags.playback import Playback
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.evaluation.truth import paired_with_images, true_points
from vmde_ros.frame import NANOSECONDS
from vmde_ros.messages.assembler import Input
from vmde_ros.messages.header import Message, stamp_of


def against_truth(
    playback: Playback, estimates: Iterable[DepthEstimate], truth_topic: str
) -> Iterator[tuple[DepthEstimate | None, np.ndarray]]:
    """Each truth message's points (N, 3) with its image's estimate, or None if that gave none."""
    truths = paired_with_images(playback.bag, truth_topic, playback.topics[Input.IMAGE])
    pending = next(truths, None)
    frame_id = ""

    def points(message: Message) -> np.ndarray:
        try:
            return true_points(message, frame_id, playback.assembler)
        except VmdeError as error:
            raise VmdeError(
                f"The true depth on {truth_topic}, stamped {stamp_of(message) / NANOSECONDS:.3f}, "
                f"cannot be used. {error} `--truth none` scores without it."
            ) from error

    for estimate in estimates:
        frame_id = estimate.frame.frame_id
        while pending and pending[0] <= estimate.frame.stamp:
            yield (estimate if pending[0] == estimate.frame.stamp else None), points(pending[1])
            pending = next(truths, None)
    while pending:
        yield None, points(pending[1])
        pending = next(truths, None)
