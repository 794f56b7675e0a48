"""The network that turns matching costs and earlier estimates into depth and its σ."""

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
SOURCES, PRIORS = 3, 2
HINTS = 5 + 3 * SOURCES
PRIOR_MAPS = 2 * PRIORS + 1
PRIOR_WIDTH = 2.0  # planes from a prior, at which its cost is half the most
_KIND = "parallax network"
_WIDTHS = (48, 64, 96, 128)
_PICTURE_FEATURES, _PRIOR_FEATURES, _FINE_FEATURES = 21, 11, 16
_AROUND = 5  # planes about each prior, on which the network is shown the cost


class Evidence(NamedTuple):
    """For a frame of H x W pixels. A cell is 4 x 4 of them. `depth.evidence` makes it."""

    picture: Tensor  # (B, 3, H / 2, W / 2), RGB in 0 to 1
    costs: Tensor  # (B, SOURCES * PLANES, H / 4, W / 4), 0 to 1
    hints: Tensor  # (B, HINTS, H / 4, W / 4)
    # (B, PRIOR_MAPS, H / 2, W / 2): the plane by the memory and by the single image, how certain
    # each is, from 0 for unknown to 1, and the probability of floor.
    priors: Tensor


class ParallaxPrediction(NamedTuple):
    log_depth: Tensor  # (B, 1, H / 2, W / 2), in the planes' unit
    stddev: Tensor  # (B, 1, H / 2, W / 2), of log depth
    plane_scores: Tensor  # (B, PLANES, H / 4, W / 4), logits
    prior_shifts: Tensor  # (B, PRIORS, H / 4, W / 4): planes by which each prior is corrected


class Refinement(nn.Module):
    """Each half-size pixel weighs its matched plane against the priors, which have finer outlines
    and flatter walls, and gets its σ. Maps are (B, C, 4, h, w), for the four pixels of a cell."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.context = nn.Conv2d(features, PRIORS + _FINE_FEATURES, 1)
        self.detail = nn.Conv2d(3 * PRIORS + 2, _FINE_FEATURES, 1)
        self.choice = nn.Conv2d(_FINE_FEATURES, PRIORS + 1, 1)
        self.uncertainty = nn.Sequential(
            nn.Conv2d(features + 2, 32, 1), nn.ReLU(inplace=True), nn.Conv2d(32, 4, 1)
        )

    def forward(
        self, x: Tensor, matched: Tensor, spread: Tensor, priors: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log depth and σ at half size, and the priors' shifts. `matched` is (B, 4, h, w) planes,
        and `spread` the log of each cell's standard deviation of planes."""
        shifts, context = _mixed(x, self.context).split([PRIORS, _FINE_FEATURES], dim=1)
        shifts, matched = 2 * shifts.float(), matched[:, None]
        priors = functional.pixel_unshuffle(priors, 2).unflatten(1, (PRIOR_MAPS, 4))
        known = priors[:, PRIORS : 2 * PRIORS].sign()
        offsets = (priors[:, :PRIORS] + shifts[:, :, None] - matched) * known
        bounded = 2 * offsets.detach() / (offsets.detach().abs() + 1)
        detail = bounded, bounded.abs(), priors[:, PRIORS:], spread[:, None].expand_as(matched)
        hidden = _mixed(torch.cat(detail, dim=1).to(x.dtype), self.detail)
        outputs = _mixed(hidden.add_(context[:, :, None]).relu_(), self.choice).float()
        odds = outputs[:, :PRIORS].clamp(max=10).exp() * known
        plane = matched[:, 0] + (odds * offsets).sum(dim=1) / (1 + odds.sum(dim=1))
        log_depth = -inverse_depth_at(plane).clamp(min=FARTHEST).log()

        summary = torch.cat([spread, log_depth.detach().mean(dim=1, keepdim=True)], dim=1)
        first, _, last = list[Any](self.uncertainty)
        on_features, on_summary = first.weight.flatten(1).tensor_split([-2], dim=1)
        hidden = _product(on_features, first.bias, x)
        hidden = hidden.add_(_product(on_summary, None, summary.to(x.dtype)))
        logit = _mixed(hidden.relu_(), last).float() + outputs[:, PRIORS]
        stddev = 0.005 + 3 * torch.sigmoid(logit + (spread - 4))
        return functional.pixel_shuffle(log_depth, 2), functional.pixel_shuffle(stddev, 2), shifts


class ParallaxNetwork(nn.Module):
    """A U-Net scores the planes of each cell, and says how far to trust each view and prior."""

    def __init__(self) -> None:
        super().__init__()
        top = _WIDTHS[0]
        pairs = list(pairwise(_WIDTHS))
        self.look = nn.Conv2d(3, _PICTURE_FEATURES, 4, 2, 1)
        self.recall = nn.Conv2d(PRIOR_MAPS, _PRIOR_FEATURES, 2, 2)
        of_priors = _PRIOR_FEATURES + PRIORS * _AROUND
        self.mix = nn.Conv2d(SOURCES * PLANES + HINTS + _PICTURE_FEATURES + of_priors, top, 1)
        self.gather = nn.Conv2d(top, top, 3, padding=1)
        self.downs = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.ReLU(inplace=True), ResidualBlock(b, b))
            for a, b in pairs
        )
        self.narrows = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairs[::-1])
        self.ups = nn.ModuleList(ResidualBlock(a, a) for a, _ in pairs[::-1])
        self.scores = nn.Conv2d(top, PLANES, 1)
        self.trust = nn.Conv2d(top, SOURCES + PRIORS, 1)
        self.neighbours = nn.Conv2d(top, 9 * 4, 1)
        self.refine = Refinement(top)

    def forward(
        self, picture: Tensor, costs: Tensor, hints: Tensor, priors: Tensor
    ) -> ParallaxPrediction:
        of_cells = cell_priors(priors)
        inputs = self.inputs(Evidence(picture, costs, hints, priors), of_cells)
        x = torch.cat(inputs, dim=1).contiguous(memory_format=torch.channels_last)
        x = self.u_net(self.mix(x).relu_())

        # The costs also reach the scores directly, so that the layers need not carry their detail.
        planes = torch.arange(PLANES, device=x.device, dtype=torch.float32)[:, None, None]
        distance = (planes - of_cells[:, :PRIORS, None]) / PRIOR_WIDTH
        of_priors = (-4 * of_cells[:, PRIORS:, None] / (1 + distance**2)).to(x.dtype).unbind(1)
        scores, trust = _mixed(x, self.scores), functional.softplus(_mixed(x, self.trust))
        for source, cost in enumerate([*inputs[0].split(PLANES, dim=1), *of_priors]):
            scores = scores.addcmul(trust[:, source, None], cost, value=-1)
        scores = scores.float()
        weighted = scores.softmax(dim=1) * planes
        plane = weighted.sum(dim=1, keepdim=True)
        variance = (weighted * planes).sum(dim=1, keepdim=True) - plane * plane
        spread = variance.detach().clamp(min=0.01).log() / 2

        # Each of a cell's four pixels chooses among the nine cells around it, which keeps edges.
        batch, _, height, width = plane.shape
        weights = _mixed(x, self.neighbours).float().view(batch, 4, 9, height, width)
        padded = functional.pad(plane, (1, 1, 1, 1), mode="replicate")
        around = [padded[..., i : i + height, j : j + width] for i in range(3) for j in range(3)]
        matched = (weights.softmax(dim=2) * torch.stack(around, dim=2)).sum(dim=2)
        log_depth, stddev, shifts = self.refine(x, matched, spread, priors)
        return ParallaxPrediction(log_depth, stddev, scores, shifts)

    def inputs(self, evidence: Evidence, of_cells: Tensor) -> list[Tensor]:
        """What `mix` takes, each of about unit size. The costs come first."""
        (picture, costs, hints, priors), dtype = evidence, self.mix.weight.dtype
        seen = self.look(levelled(picture).to(dtype)).relu_()
        centred = costs.to(seen.dtype).mul(4).sub_(1)
        planes = (priors[:, :PRIORS] - PLANES / 2) * priors[:, PRIORS : 2 * PRIORS].sign() / 8
        recalled = self.recall(torch.cat([planes, priors[:, PRIORS:]], dim=1).to(dtype)).relu_()
        parts = centred, hints, seen, recalled, _costs_around(centred, of_cells)
        return [each.to(seen.dtype) for each in parts]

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


def levelled(picture: Tensor) -> Tensor:
    brightness = picture.mean(dim=(1, 2, 3), keepdim=True)
    return (picture - brightness) / (brightness + 0.1)


def cell_priors(priors: Tensor) -> Tensor:
    """(B, 2 PRIORS, H / 4, W / 4): each prior's plane, and then 1 where it knows the whole cell."""
    both = torch.cat([priors[:, :PRIORS], priors[:, PRIORS : 2 * PRIORS].sign()], dim=1)
    rows = both[:, :, ::2] + both[:, :, 1::2]
    planes, known = ((rows[..., ::2] + rows[..., 1::2]) / 4).split(PRIORS, dim=1)
    return torch.cat([planes, known.floor()], dim=1)


def _costs_around(costs: Tensor, of_cells: Tensor) -> Tensor:
    """They show on which side of a prior the views agree, in the same channel at any depth."""
    first, *others = costs.split(PLANES, dim=1)
    planes, known = of_cells[:, :, None].split(PRIORS, dim=1)
    steps = torch.arange(_AROUND + 1, device=costs.device)[:, None, None] - _AROUND // 2
    index = (planes.long() + steps).clamp_(0, PLANES - 1)
    found = sum(others, first).gather(1, index.flatten(1, 2)).view_as(index).float()
    around = torch.lerp(found[:, :, :-1], found[:, :, 1:], planes - planes.floor())
    return (around * known).flatten(1, 2)


def _mixed(x: Tensor, layer: Any) -> Tensor:
    return _product(layer.weight.flatten(1), layer.bias, x)


def _product(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    """A 1x1 convolution as a matrix product, which also puts the channels first at no cost.
    Convolutions are fastest with channels last, and the arithmetic after them is not."""
    result = torch.bmm(weight.expand(len(x), -1, -1), x.flatten(2))
    return (result if bias is None else result.add_(bias[:, None])).unflatten(2, x.shape[2:])
