"""Gaussian depth from one picture: a small head on a frozen DINOv2."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vmde_ros.backends.device import mixed_precision
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.networks.dinov2 import Dinov2, load_encoder
from vmde_ros.networks.file import read_file, write_file
from vmde_ros.networks.single_image_head import Head, Prediction, Viewpoint

BUNDLED = Path(__file__).with_name("single_image.safetensors")
KIND = "single-image head"
TAPS = (3, 6, 9, 12)
PATCHES = 300


def patch_grid(image: Tensor, patches: int) -> tuple[int, int]:
    """The rows and columns of about that many square patches."""
    height, width = image.shape[2:]
    rows = max(2, round(math.sqrt(patches * height / width)))
    return rows, max(2, round(rows * width / height))


class SingleImageNetwork(nn.Module):
    """`patches` sets the encoder's cost, whatever the picture's size."""

    def __init__(
        self, encoder: Dinov2, head: Head, taps: Sequence[int] = TAPS, patches: int = PATCHES
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.taps, self.patches = encoder, head, tuple(taps), patches

    def forward(
        self, image: Tensor, rays: Tensor, up: Tensor, tilt_stddev: Tensor, camera_height: Tensor
    ) -> Prediction:
        """`image` is (B, 3, H, W), from 0 to 1. The rest is as in `Viewpoint`."""
        return self.head(self.encode(image), image, Viewpoint(rays, up, tilt_stddev, camera_height))

    def encode(self, image: Tensor) -> Tensor:
        return self.encoder(image, patch_grid(image, self.patches), self.taps)

    @torch.no_grad()
    def predict(
        self,
        image: np.ndarray,
        camera: Pinhole,
        up: np.ndarray | None = None,
        tilt_stddev: float = 0.01,
        camera_height: float = 0.0,
    ) -> Prediction:
        """For one (H, W, 3) uint8 RGB picture. `camera_height` counts only together with `up`."""
        device = self.encoder.positions.device
        pixels = torch.tensor(image, device=device).permute(2, 0, 1)[None] / 255
        rays = camera.resized(camera.width // 2, camera.height // 2).rays(device)[None]
        known = [0, 0, 0, tilt_stddev, 0] if up is None else [*up, tilt_stddev, camera_height]
        values = torch.tensor([known], dtype=torch.float32, device=device)
        with mixed_precision(device):
            return self(pixels, rays, values[:, :3], values[:, 3], values[:, 4])

    def save(self, path: Path, training: Mapping[str, Any]) -> None:
        """The head alone, in half precision."""
        tensors = {name: value.half() for name, value in self.head.state_dict().items()}
        metadata = {"taps": self.taps, "patches": self.patches, "training": dict(training)}
        write_file(path, KIND, tensors, metadata)


def load_single_image(encoder: str = "", head: Path = BUNDLED) -> SingleImageNetwork:
    """Never downloads: raises `EncoderMissing` if the encoder's weights are not at hand."""
    with read_file(head, KIND) as (tensors, metadata):
        taps, patches = [int(tap) for tap in metadata["taps"]], int(metadata["patches"])
        module = Head(len(taps))
        module.load_state_dict(tensors)
    network = SingleImageNetwork(load_encoder(encoder, max(taps)), module, taps, patches)
    return network.requires_grad_(False).eval()
