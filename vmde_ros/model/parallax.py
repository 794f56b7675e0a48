"""The network that turns matching costs into depth and its doubt."""

from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.model.file import read_file, write_file
from vmde_ros.model.planes import FARTHEST, PLANES, inverse_depth_at
from vmde_ros.model.resnet import ResidualBlock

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
    hints: Tensor  # (B, HINTS, H / 4, W / 4): see estimation.evidence


class ParallaxPrediction(NamedTuple):
    log_depth: Tensor  # (B, 1, H / 2, W / 2), in the planes' unit
    stddev: Tensor  # (B, 1, H / 2, W / 2), of log depth
    plane_scores: Tensor  # (B, PLANES, H / 4, W / 4), log probabilities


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
        self.doubt = nn.Sequential(
            nn.Conv2d(top + 2, 32, 1), nn.ReLU(inplace=True), nn.Conv2d(32, 4, 1)
        )

    def forward(self, picture: Tensor, costs: Tensor, hints: Tensor) -> ParallaxPrediction:
        brightness = picture.mean(dim=(1, 2, 3), keepdim=True)
        seen = self.look((picture - brightness) / (brightness + 0.1)).relu_()
        centred = (costs * 4 - 1).to(seen.dtype)
        x = self.mix(torch.cat([centred, hints.to(seen.dtype), seen], dim=1)).relu_()
        skips = [self.gather(x).add_(x).relu_()]
        for down in self.downs:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for narrow, up in zip(self.narrows, self.ups, strict=True):
            skip = skips.pop()
            x = up(skip + functional.interpolate(narrow(x), size=skip.shape[2:]))

        # The costs also reach the scores directly, so that the layers need not carry their detail.
        trust = functional.softplus(self.trust(x))
        short, long = centred.split(PLANES, dim=1)
        scores = (self.scores(x) - trust[:, :1] * short - trust[:, 1:] * long).float()
        log_chance = scores.permute(0, 2, 3, 1).log_softmax(dim=-1)
        planes = torch.arange(PLANES, device=x.device, dtype=scores.dtype)
        chance = log_chance.exp()
        plane = (chance * planes).sum(dim=-1)[:, None]
        spread = ((chance * planes**2).sum(dim=-1)[:, None] - plane**2).clamp(min=0.01).log() / 2

        # Each of a cell's four pixels chooses among the nine cells around it, which keeps edges.
        batch, _, height, width = plane.shape
        weights = self.neighbours(x).float().contiguous().view(batch, 4, 9, height, width)
        around = functional.unfold(functional.pad(plane, (1, 1, 1, 1), mode="replicate"), 3)
        fine = (weights.softmax(dim=2) * around.view(batch, 1, 9, height, width)).sum(dim=2)
        log_depth = -inverse_depth_at(fine).clamp(min=FARTHEST).log()

        summary = torch.cat([spread, log_depth.mean(dim=1, keepdim=True)], dim=1).detach()
        summary = summary.to(x.dtype).contiguous(memory_format=torch.channels_last)
        doubt = self.doubt(torch.cat([x, summary], dim=1)).float()
        stddev = 0.005 + 3 * torch.sigmoid(doubt + spread.detach() - 4)
        return ParallaxPrediction(
            functional.pixel_shuffle(log_depth, 2),
            functional.pixel_shuffle(stddev, 2),
            log_chance.permute(0, 3, 1, 2),
        )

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
