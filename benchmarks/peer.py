"""Our whole path beside the forward pass of Depth Anything V2 Small. Needs `transformers`."""

import sys
import timeit

import numpy as np
import torch
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation

from vmde_ros.cli.main import main

if __name__ == "__main__":
    status = main(["bench", *sys.argv[1:]])
    # The default configuration is that architecture, and timing needs no weights.
    peer = DepthAnythingForDepthEstimation(DepthAnythingConfig()).eval()
    picture = torch.rand(1, 3, 238, 322)
    with torch.inference_mode():
        seconds = timeit.repeat(lambda: peer(picture), number=1, repeat=13)[3:]
    print(f"the peer at 322x238     {1000 * np.median(seconds):7.1f} ms")
    sys.exit(status)
