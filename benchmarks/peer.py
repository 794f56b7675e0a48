"""Our whole path beside the forward pass of Depth Anything V2 Small. Needs `transformers`.

They take turns, so that both see the same machine. The peer has a process of its own, with
PyTorch's defaults and as many threads as we have.
"""

import functools
import multiprocessing
import timeit
from argparse import ArgumentParser

import numpy as np
import torch

from vmde_ros.cli import common
from vmde_ros.evaluation.timing import (
    ALL_WORK,
    WARM_UP_FRAMES,
    PathTimer,
    simulated_messages,
)
from vmde_ros.messages.assembler import FrameAssembler

ROUNDS, FRAMES_PER_ROUND = 8, 20


@functools.cache
def peer() -> torch.nn.Module:
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    # The default configuration is that architecture, and timing needs no weights.
    return DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval()


@torch.inference_mode()
def time_peer(threads: int) -> list[float]:
    torch.set_num_threads(threads)
    picture = torch.rand(1, 3, 238, 322)
    return timeit.repeat(lambda: peer()(picture), number=1, repeat=4)[1:]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    common.add_setting_arguments(parser)
    settings = common.apply_settings(parser.parse_args())
    messages = simulated_messages(WARM_UP_FRAMES + ROUNDS * FRAMES_PER_ROUND)
    timer, seconds = PathTimer(FrameAssembler(settings, "image"), settings), []
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for part in np.array_split(np.arange(len(messages)), ROUNDS):
            seconds += pool.apply(time_peer, [torch.get_num_threads()])
            timer.run(messages[index] for index in part)
    print(timer.table())
    theirs, ours = 1000 * np.median(seconds), timer.percentiles()
    print(f"the peer at 322x238     {theirs:7.1f} ms")
    for stage in (ALL_WORK,):
        print(f"the peer / {stage:13}{theirs / ours[stage][0]:7.1f}")


if __name__ == "__main__":
    main()
