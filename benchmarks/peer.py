"""Our whole path beside the forward pass of Depth Anything V2 Small. Needs `transformers`.

They take turns, so that both see the same machine. The peer has a process of its own, two
threads, and the same allocator settings. To measure as on a CPU without bfloat16 and AVX-512,
set ONEDNN_MAX_CPU_ISA=AVX2 and ATEN_CPU_CAPABILITY=avx2.
"""

import functools
import multiprocessing
import timeit
from argparse import ArgumentParser

import numpy as np
import torch

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.cli import common
from vmde_ros.evaluation.timing import simulated_messages, time_per_frame
from vmde_ros.messages.assembler import FrameAssembler
from vmde_ros.pipeline import Pipeline

ROUNDS, FRAMES_PER_ROUND = 4, 30  # after one round to warm up
DRIVES = ({"rate": 10, "speed": 0.5}, {"rate": 30, "speed": 0.4})


@functools.cache
def peer() -> torch.nn.Module:
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

    # The default configuration is that architecture, and timing needs no weights.
    return DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval()


@torch.inference_mode()
def time_peer() -> list[float]:
    limit_threads(2)
    keep_freed_memory()
    picture = torch.rand(1, 3, 238, 322)
    return timeit.repeat(lambda: peer()(picture), number=1, repeat=4)[1:]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    common.add_setting_arguments(parser)
    settings = common.apply_settings(parser.parse_args())
    print(f"{'':18}{'ours':>8}{'of CPU':>9}{'the peer':>10}{'peer / ours':>13}")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for drive in DRIVES:
            mount, *messages = simulated_messages((1 + ROUNDS) * FRAMES_PER_ROUND, **drive)
            assembler, pipeline = FrameAssembler(settings, "image"), Pipeline(settings=settings)
            assembler.add(*mount)
            ours, theirs = [], []
            for part in np.array_split(np.arange(len(messages)), 1 + ROUNDS):
                ours.append(time_per_frame(assembler, pipeline, (messages[i] for i in part)))
                theirs += pool.apply(time_peer)
            (clock, cpu), peers = 1000 * np.mean(ours[1:], axis=0), 1000 * np.median(theirs)
            name = "{rate} Hz at {speed} m/s".format(**drive)
            print(f"{name:18}{clock:5.1f} ms{cpu:6.1f} ms{peers:7.0f} ms{peers / clock:13.1f}")


if __name__ == "__main__":
    main()
