"""The single-image network alone, on 16 pictures of each bag that has true depth."""

import time
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from vmde_ros.backends.threads import keep_freed_memory, limit_threads
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.bags.topics import TopicChoice, find_truth
from vmde_ros.evaluation.truth import paired_with_images, true_depth_map, true_points
from vmde_ros.frame import Frame
from vmde_ros.kernels.int8 import quantise
from vmde_ros.messages.assembler import Input
from vmde_ros.networks.single_image import (
    BUNDLED,
    HEAVY_PARTS,
    SingleImageNetwork,
    load_single_image,
)
from vmde_ros.settings import Settings

PICTURES = 16
TILT_STDDEV = 0.01  # radians


def with_truth(path: Path) -> Iterator[tuple[Frame, np.ndarray]]:
    with Bag(path) as bag:
        choice = TopicChoice(None, None, None, None)
        playback = Playback(bag, choice, Settings())
        pairs = list(paired_with_images(bag, find_truth(bag, choice), playback.topics[Input.IMAGE]))
        chosen = dict(pairs[i] for i in np.linspace(0, len(pairs) - 1, PICTURES).astype(int))
        for frame in playback.frames():
            if frame.stamp in chosen:
                points = true_points(chosen[frame.stamp], frame.frame_id, playback.assembler)
                yield frame, true_depth_map(points, frame)


def measure(network: SingleImageNetwork, path: Path, height: float, rescale: bool) -> str:
    rows, seconds = [], []
    for frame, truth in with_truth(path):
        up, start = frame.body_from_camera[2, :3] if height else None, time.process_time()
        prediction = network.predict(frame.image, frame.camera, up, TILT_STDDEV, height)
        seconds.append(time.process_time() - start)
        shared = 0 * prediction.shared_stddev if rescale else prediction.shared_stddev
        log_depth, stddev = (
            cv2.resize(each[0, 0].numpy(), frame.camera.size)
            for each in (prediction.log_depth, prediction.stddev.hypot(shared))
        )
        error = log_depth - np.log(truth)
        error -= np.nanmedian(error) * rescale
        reach = 2 * round(0.04 * frame.camera.width) + 1
        outline = truth < 0.8 * cv2.dilate(np.nan_to_num(truth), np.ones((1, reach)))
        rows.append(np.stack([error, stddev, outline])[:, np.isfinite(truth)])
    error, stddev, outline = np.hstack(rows)
    relative = np.abs(np.expm1(error))
    return (
        f"abs_rel {relative.mean():.3f}  at outlines {relative[outline > 0].mean():.3f}  "
        f"band95 {(np.abs(error) < 1.96 * stddev).mean():.3f}  {1000 * np.median(seconds):.0f} ms"
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("bags", metavar="BAG[:CAMERA_HEIGHT]", nargs="+")
    parser.add_argument("--head", type=Path, default=BUNDLED)
    parser.add_argument("--patches", type=int)
    parser.add_argument("--rescale", action="store_true", help="each picture, by the true median")
    parser.add_argument("--int8", action="store_true", help="as the node runs it on a CPU")
    arguments = parser.parse_args()
    limit_threads(1)
    keep_freed_memory()
    loaded = load_single_image(head=arguments.head)
    if arguments.int8:
        quantise(loaded, HEAVY_PARTS)
    loaded.patches = arguments.patches or loaded.patches
    for argument in arguments.bags:
        name, _, stated = argument.partition(":")
        print(Path(name).name, measure(loaded, Path(name), float(stated or 0), arguments.rescale))
