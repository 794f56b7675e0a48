"""Gaussian depth from one picture: a small head on a frozen DINOv2."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.backends.device import mixed_precision
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.networks.dinov2 import WIDTH, Dinov2, load_encoder
from vmde_ros.networks.file import kind_of, read_file, write_file
from vmde_ros.networks.single_image_head import Head, Prediction, Viewpoint

BUNDLED = Path(__file__).with_name("single_image.safetensors")
KIND = "single-image head"
TAPS = (3, 6, 9, 12)
PATCHES = 300
GUESSED_SCALE = 0.3  # σ without a floor; real things vary more in size than simulated ones
_STRANGE = 5.0
# Nearly all of the work, and the parts that bear rounding to 8 bits.
HEAVY_PARTS = (
    "encoder.blocks",
    "head.project",
    "head.blocks",
    "head.quarter",
    "head.picture",
    "head.levels",
)


def patch_grid(image: Tensor, patches: int) -> tuple[int, int]:
    """The rows and columns of about that many square patches."""
    height, width = image.shape[2:]
    rows = max(2, round(math.sqrt(patches * height / width)))
    return rows, max(2, round(rows * width / height))


class Picture(NamedTuple):
    image: Tensor  # (H, W, 3) uint8
    rays: Tensor  # (3, H / 2, W / 2)
    known: Tensor  # (5,) up, tilt_stddev and camera_height

    @classmethod
    def of(
        cls,
        image: np.ndarray,
        camera: Pinhole,
        up: np.ndarray | None = None,
        tilt_stddev: float = 0.01,
        camera_height: float = 0.0,
    ) -> "Picture":
        rays = camera.resized(camera.width // 2, camera.height // 2).rays()
        known = [0, 0, 0, tilt_stddev, 0] if up is None else [*up, tilt_stddev, camera_height]
        return cls(torch.tensor(image), rays, torch.tensor(known, dtype=torch.float32))


class Site(nn.Module):
    """The places that a head was adapted to. There, and only there, it knows the scale well."""

    places: Tensor

    def __init__(self, places: Tensor, usual_novelty: float, scale_stddev: float) -> None:
        super().__init__()
        self.register_buffer("places", places.float())
        self.usual_novelty, self.scale_stddev = max(usual_novelty, 1e-3), scale_stddev

    @staticmethod
    def place(features: Tensor) -> Tensor:
        """(B, 384) unit vectors that sum up each picture."""
        return functional.normalize(features[..., -WIDTH:].float().mean((1, 2)), dim=1)

    def forward(self, features: Tensor, shared_stddev: Tensor) -> Tensor:
        """The head's own `shared_stddev` holds from `_STRANGE` times the usual novelty on."""
        novelty = 1 - (self.place(features)[:, None] * self.places).sum(dim=2).amax(dim=1)
        strangeness = (novelty / self.usual_novelty - 1) / (_STRANGE - 1)
        strangeness = strangeness.clamp(0, 1).view(-1, 1, 1, 1)
        elsewhere = shared_stddev.clamp(min=self.scale_stddev)
        return torch.lerp(torch.full_like(elsewhere, self.scale_stddev), elsewhere, strangeness)


class SingleImageNetwork(nn.Module):
    """`patches` sets the encoder's cost, whatever the picture's size."""

    def __init__(
        self, encoder: Dinov2, head: Head, taps: Sequence[int] = TAPS, patches: int = PATCHES
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.taps, self.patches = encoder, head, tuple(taps), patches
        self.site: Site | None = None

    def forward(
        self, image: Tensor, rays: Tensor, up: Tensor, tilt_stddev: Tensor, camera_height: Tensor
    ) -> Prediction:
        """`image` is (B, 3, H, W), from 0 to 1. The rest is as in `Viewpoint`."""
        features = self.encode(image)
        prediction = self.head(features, image, Viewpoint(rays, up, tilt_stddev, camera_height))
        least = GUESSED_SCALE * (camera_height == 0).view(-1, 1, 1, 1)
        shared = prediction.shared_stddev.maximum(least)
        return prediction._replace(
            shared_stddev=self.site(features, shared) if self.site else shared
        )

    def encode(self, image: Tensor) -> Tensor:
        return self.encoder(image, patch_grid(image, self.patches), self.taps)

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
        picture = Picture.of(image, camera, up, tilt_stddev, camera_height)
        return self.predict_one(Picture(*(part.to(device) for part in picture)))

    @torch.no_grad()
    def predict_one(self, picture: Picture) -> Prediction:
        """It is on the network's device."""
        pixels, known = picture.image.permute(2, 0, 1)[None] / 255, picture.known[None]
        with mixed_precision(pixels.device) if pixels.is_cuda else nullcontext():
            return self(pixels, picture.rays[None], known[:, :3], known[:, 3], known[:, 4])

    def save(self, path: Path, training: Mapping[str, Any]) -> None:
        """The head alone, in half precision."""
        tensors = {name: value.half() for name, value in self.head.state_dict().items()}
        metadata = {"taps": self.taps, "patches": self.patches, "training": dict(training)}
        if self.site is not None:
            tensors["places"] = self.site.places.half()
            metadata["site"] = [self.site.usual_novelty, self.site.scale_stddev]
        write_file(path, KIND, tensors, metadata)


def is_head(path: Path) -> bool:
    """Whether `load_single_image` is the way to open it, and not `TrainedModel.load`."""
    return kind_of(path) == KIND


def load_single_image(encoder: str = "", head: Path = BUNDLED) -> SingleImageNetwork:
    """Never downloads: raises `EncoderMissing` if the encoder's weights are not at hand."""
    with read_file(head, KIND) as (tensors, metadata):
        taps, patches = [int(tap) for tap in metadata["taps"]], int(metadata["patches"])
        site = Site(tensors.pop("places"), *metadata["site"]) if "site" in metadata else None
        module = Head(len(taps))
        module.load_state_dict(tensors)
    network = SingleImageNetwork(load_encoder(encoder, max(taps)), module, taps, patches)
    network.site = site
    return network.requires_grad_(False).eval()
