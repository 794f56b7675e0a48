"""The paper's network: one picture to a Gaussian depth per pixel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.warp import resample
from vmde_ros.networks.resnet import ResNet18

_IMAGENET_MEAN, _IMAGENET_STDDEV = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_MIN_RELATIVE_STDDEV, _MAX_RELATIVE_STDDEV = 0.002, 0.35


@dataclass(frozen=True)
class Architecture:
    focal: float  # pixels; what the network takes every picture's focal length to be
    typical_depth: float  # metres; where an untrained network starts
    width: int = 64


class Prediction(NamedTuple):
    depth: Tensor  # (B, 1, H, W) metres
    stddev: Tensor  # (B, 1, H, W) metres, uncalibrated
    features: Tensor  # (B, C, H / 16, W / 16)


def to_tensor(images: np.ndarray, device: torch.device) -> Tensor:
    """(B, H, W, 3) uint8 to (B, 3, H, W) in 0 to 1."""
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 255


class SingleImageNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.encoder = ResNet18(architecture.width)
        skips = self.encoder.channels[::-1]
        widths = [architecture.width * eighths // 8 for eighths in (16, 8, 4, 2)]
        self.laterals = nn.ModuleList(
            nn.Conv2d(skip, width, 1) for skip, width in zip(skips, widths, strict=True)
        )
        self.by_place = nn.ModuleList(nn.Conv2d(3, width, 1, bias=False) for width in widths)
        self.stages = nn.ModuleList(
            nn.Conv2d(a, b, 3, padding=1)
            for a, b in zip(widths, [*widths[1:], widths[-1]], strict=True)
        )
        self.context = nn.Conv2d(widths[0], widths[0], 3, padding=2, dilation=2)
        self.heads = nn.Conv2d(widths[-1], 2, 1)
        nn.init.zeros_(self.heads.weight)

    def features(self, images: Tensor) -> list[Tensor]:
        channels = zip(images.unbind(1), _IMAGENET_MEAN, _IMAGENET_STDDEV, strict=True)
        normalised = torch.stack([(each - mean) / stddev for each, mean, stddev in channels], -1)
        return self.encoder(normalised.permute(0, 3, 1, 2).to(self.heads.weight.dtype))

    def forward(self, images: Tensor, camera: Pinhole, mirrored: Tensor) -> Prediction:
        """`images` is (B, 3, H, W), RGB in 0 to 1. `mirrored` (B,) marks the flipped ones."""
        features = self.features(images)
        # A longer lens makes things look nearer, in their size and in their place alike.
        zoom = camera.fy / self.architecture.focal
        x_ray, y_ray, _ = camera.resized(*features[1].shape[:1:-1]).rays(images.device) * (4 * zoom)
        places = torch.stack([x_ray, x_ray.abs(), y_ray]).expand(len(images), -1, -1, -1)
        places = torch.where(mirrored[:, None, None, None], places.flip(-1), places)

        x = None
        for skip, lateral, by_place, stage in zip(
            features[::-1], self.laterals, self.by_place, self.stages, strict=True
        ):
            merged = lateral(skip) + by_place(resample(places, skip.shape[2:]).to(skip.dtype))
            if x is None:
                merged = merged + self.context(functional.elu(merged))
            else:
                merged = merged + functional.interpolate(x, size=skip.shape[2:])
            x = functional.elu(stage(functional.elu(merged)))
        log_depth, spread = resample(self.heads(x).float().contiguous(), images.shape[2:]).split(
            1, dim=1
        )

        depth = self.architecture.typical_depth * zoom * torch.exp(4 * torch.tanh(log_depth / 4))
        relative = _MIN_RELATIVE_STDDEV + _MAX_RELATIVE_STDDEV * torch.sigmoid(spread - 2)
        return Prediction(depth, depth * relative, features[-1])
