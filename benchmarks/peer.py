"""Our whole path beside the forward pass of Depth Anything V2 Small. Needs `transformers`.

The peer is timed before and after each drive, so that both see the same machine. It has a process
of its own, two threads, and the same allocator settings. `benchmarks/avx2.sh` runs this as on a CPU
without bfloat16 and AVX-512.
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

WARM_UP = 1  # seconds of a drive
DRIVES = ((10, 0.5, 8), (30, 0.4, 4))  # hertz, m/s, and the seconds that are timed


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
    return timeit.repeat(lambda: peer()(picture), number=1, repeat=6)[1:]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    common.add_setting_arguments(parser)
    settings = common.apply_settings(parser.parse_args())
    print(f"{'':18}{'ours':>8}{'of CPU':>9}{'the peer':>10}{'peer / ours':>13}")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for rate, speed, seconds in DRIVES:
            messages = simulated_messages((WARM_UP + seconds) * rate, rate=rate, speed=speed)
            assembler, pipeline = FrameAssembler(settings, "image"), Pipeline(settings=settings)
            theirs = pool.apply(time_peer)
            clock, cpu = time_per_frame(assembler, pipeline, messages, WARM_UP * rate)
            peers = np.median(theirs + pool.apply(time_peer))
            clock, cpu, peers = 1000 * np.array([clock, cpu, peers])
            name = f"{rate} Hz at {speed} m/s"
            print(f"{name:18}{clock:5.1f} ms{cpu:6.1f} ms{peers:7.0f} ms{peers / clock:13.1f}")


if __name__ == "__main__":
    main()
