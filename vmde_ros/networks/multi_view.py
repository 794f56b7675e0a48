"""The network that turns matching costs into depth and its σ."""

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.networks.file import read_file, write_file
from vmde_ros.networks.planes import FARTHEST, PLANES, inverse_depth_at
from vmde_ros.networks.resnet import ResidualBlock

BUNDLED = Path(__file__).with_name("parallax.safetensors")
SOURCES = 2
HINTS = 11
_KIND = "parallax network"
_WIDTHS = (48, 64, 96, 128)
_PICTURE_FEATURES = 21


class Evidence(NamedTuple):
    """For a frame of H x W pixels."""

    picture: Tensor  # (B, 3, H / 2, W / 2), RGB in 0 to 1
    costs: Tensor  # (B, SOURCES * PLANES, H / 4, W / 4), 0 to 1
    hints: Tensor  # (B, HINTS, H / 4, W / 4): see depth.evidence


class ParallaxPrediction(NamedTuple):
    log_depth: Tensor  # (B, 1, H / 2, W / 2), in the planes' unit
    stddev: Tensor  # (B, 1, H / 2, W / 2), of log depth
    plane_scores: Tensor  # (B, PLANES, H / 4, W / 4), logits


class ParallaxNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        top = _WIDTHS[0]
        pairs = list(pairwise(_WIDTHS))
        self.look = nn.Conv2d(3, _PICTURE_FEATURES, 4, 2, 1)
        self.mix = nn.Conv2d(SOURCES * PLANES + HINTS + _PICTURE_FEATURES, top, 1)
        self.gather = nn.Conv2d(top, top, 3, padding=1)
        self.downs = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.ReLU(inplace=True), ResidualBlock(b, b))
            for a, b in pairs
        )
        self.narrows = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairs[::-1])
        self.ups = nn.ModuleList(ResidualBlock(a, a) for a, _ in pairs[::-1])
        self.scores = nn.Conv2d(top, PLANES, 1)
        self.trust = nn.Conv2d(top, SOURCES, 1)
        self.neighbours = nn.Conv2d(top, 9 * 4, 1)
        self.uncertainty = nn.Sequential(
            nn.Conv2d(top + 2, 32, 1), nn.ReLU(inplace=True), nn.Conv2d(32, 4, 1)
        )

    def forward(self, picture: Tensor, costs: Tensor, hints: Tensor) -> ParallaxPrediction:
        dtype = self.mix.weight.dtype
        brightness = picture.mean(dim=(1, 2, 3), keepdim=True)
        seen = self.look(((picture - brightness) / (brightness + 0.1)).to(dtype)).relu_()
        centred = costs.to(seen.dtype).mul(4).sub_(1)
        x = torch.cat([centred, hints.to(seen.dtype), seen], dim=1)
        x = self.u_net(self.mix(x.contiguous(memory_format=torch.channels_last)).relu_())

        # The costs also reach the scores directly, so that the layers need not carry their detail.
        scores, trust, weights = _heads(x, self.scores, self.trust, self.neighbours)
        trust = functional.softplus(trust)
        short, long = centred.split(PLANES, dim=1)
        scores = scores.addcmul(trust[:, :1], short, value=-1)
        scores = scores.addcmul_(trust[:, 1:], long, value=-1).float()
        planes = torch.arange(PLANES, device=x.device, dtype=scores.dtype)[:, None, None]
        weighted = scores.softmax(dim=1) * planes
        plane = weighted.sum(dim=1, keepdim=True)
        variance = (weighted * planes).sum(dim=1, keepdim=True) - plane * plane
        spread = variance.detach().clamp(min=0.01).log() / 2

        # Each of a cell's four pixels chooses among the nine cells around it, which keeps edges.
        batch, _, height, width = plane.shape
        weights = weights.float().view(batch, 4, 9, height, width)
        padded = functional.pad(plane, (1, 1, 1, 1), mode="replicate")
        around = [padded[..., i : i + height, j : j + width] for i in range(3) for j in range(3)]
        fine = (weights.softmax(dim=2) * torch.stack(around, dim=2)).sum(dim=2)
        log_depth = -inverse_depth_at(fine).clamp(min=FARTHEST).log()

        summary = torch.stack([spread[:, 0], log_depth.detach().mean(dim=1)], dim=-1).to(x.dtype)
        logit = (
            self.uncertainty(torch.cat([x, summary.permute(0, 3, 1, 2)], dim=1))
            .float()
            .contiguous()
        )
        stddev = 0.005 + 3 * torch.sigmoid(logit + (spread - 4))
        return ParallaxPrediction(
            functional.pixel_shuffle(log_depth, 2), functional.pixel_shuffle(stddev, 2), scores
        )

    def u_net(self, x: Tensor) -> Tensor:
        skips = [self.gather(x).add_(x).relu_()]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for narrow, up in zip(self.narrows, self.ups, strict=True):
            skip = skips.pop()
            x = up(functional.interpolate(narrow(x), size=skip.shape[2:]).add_(skip))
        return x

    def save(self, path: Path, training: dict[str, Any]) -> None:
        halves = {name: value.half() for name, value in self.state_dict().items()}
        write_file(path, _KIND, halves, {"training": training})

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "ParallaxNetwork":
        network = cls()
        with read_file(path, _KIND) as (tensors, _):
            network.load_state_dict(tensors)
        return network.placed(device).eval()

    def placed(self, device: torch.device) -> "ParallaxNetwork":
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _heads(x: Tensor, *layers: Any) -> tuple[Tensor, ...]:
    """1x1 convolutions as one matrix product, which also puts the channels first at no cost.
    Convolutions are fastest with channels last, and the arithmetic after them is not."""
    weight = torch.cat([layer.weight.flatten(1) for layer in layers])
    bias = torch.cat([layer.bias for layer in layers])
    batch, _, height, width = x.shape
    planes = torch.addmm(bias[:, None], weight, x.transpose(0, 1).flatten(1))
    planes = planes.view(-1, batch, height, width).transpose(0, 1)
    return planes.split([layer.out_channels for layer in layers], dim=1)
