"""From an encoder's patches, the picture and the camera's geometry to Gaussian depth."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.networks.dinov2 import WIDTH, TransformerBlock

TILT_STDDEV_RANGE = (0.002, 0.04)  # radians; what it was trained with
_FARTHEST_FLOOR = 100.0  # camera heights
_LEAST_STDDEV = 0.005
_GEOMETRY = 8
_FREQUENCIES = (2.0, 5.0, 12.0, 30.0)
_TOKEN_WIDTH, _BLOCKS = 192, 4


class Viewpoint(NamedTuple):
    rays: Tensor  # (B, 3, H/2, W/2) the point at depth 1 behind each pixel of the output
    up: Tensor  # (B, 3) unit vector in the optical frame; zero if unknown
    tilt_stddev: Tensor  # (B,) radians by which `up` may be wrong
    camera_height: Tensor  # (B,) metres above the floor; 0 if no floor is known


class Prediction(NamedTuple):
    """The variances add up. Neither holds the error of `camera_height`, which scales the depth."""

    log_depth: Tensor  # (B, 1, H/2, W/2) log metres
    stddev: Tensor  # the same shape; each pixel's own error of log depth
    shared_stddev: Tensor  # (B, 1, 1, 1) the error that the whole picture shares
    floor: Tensor  # (B, 1, H/2, W/2) probability of drivable floor


class _Plane(NamedTuple):
    """The floor behind each pixel, (B, 1, H/2, W/2) each."""

    log_depth: Tensor  # in camera heights; 0 if no floor is known
    log_ahead: Tensor  # of the level distance ahead, per unit of depth
    unreached: Tensor  # 1 where the ray does not meet it


def _convolutions(channels_in: int, channels: int, stride: int = 1) -> nn.Sequential:
    layers = nn.Conv2d(channels_in, channels, 3, stride, 1), nn.Conv2d(channels, channels, 3, 1, 1)
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(layers[0], nn.ReLU(inplace=True), layers[1], nn.ReLU(inplace=True))


def _resized(values: Tensor, size: tuple[int, ...]) -> Tensor:
    # Autocast would go up to float32 here, for nothing.
    with torch.autocast(values.device.type, enabled=False):
        return functional.interpolate(values, size, mode="bilinear")


class _Refinement(nn.Module):
    """Features at the next finer level, with that level's view of the picture."""

    def __init__(self, coarse: int, picture: int, channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(coarse, channels, 1)
        self.refine = _convolutions(channels + picture + _GEOMETRY, channels)

    def forward(self, coarse: Tensor, picture: Tensor, geometry: Tensor) -> Tensor:
        coarse = _resized(self.narrow(coarse), picture.shape[2:])
        geometry = _resized(geometry, picture.shape[2:]).to(coarse.dtype)
        return coarse + self.refine(torch.cat([coarse, picture, geometry], dim=1))


class _Footing(nn.Module):
    """What stands on the floor is as far away as the floor at its foot, and geometry gives that.

    This learns where to believe it, and passes the correction on to patches of the same thing.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Linear(channels + 8, 32), nn.ReLU(), nn.Linear(32, 4))
        self.likeness = nn.Linear(2 * _TOKEN_WIDTH, 48)

    def forward(
        self, features: Tensor, patches: Tensor, own: Tensor, floor: Tensor, plane: _Plane
    ) -> tuple[Tensor, Tensor]:
        """Log depth and its raw stddev, from the network's `own` depth and its `floor` logit."""
        floor = floor.detach()
        # Going up a column, the farthest floor so far is the foot of what comes next.
        ahead = plane.log_depth + plane.log_ahead - 2 * (-floor).relu() - 10 * plane.unreached
        foot = ahead.flip(2).cummax(dim=2).values.flip(2) - plane.log_ahead
        seen = ((floor > 0) & (plane.unreached == 0)).flip(2).cumsum(dim=2).flip(2).clamp(max=1)
        gap, above = (foot - own).clamp(-1.5, 1.5) * seen, (plane.log_depth - foot).tanh() * seen
        probability, beyond = floor.sigmoid(), (own - plane.log_depth).tanh()
        cues = [2 * gap, 3 * gap.abs(), seen, above, foot * seen / 2, probability, beyond, own / 2]
        known = torch.cat([features, torch.cat(cues, dim=1).detach().to(features.dtype)], dim=1)
        verdicts = self.judge(known.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).float()
        trust, on_foot, on_plane, stddev = verdicts.split(1, dim=1)

        grid = patches.shape[1], patches.shape[2]
        weight = trust.sigmoid() * seen * (1 - probability)
        votes = functional.adaptive_avg_pool2d(torch.cat([weight * gap, weight], dim=1), grid)
        keys = functional.normalize(self.likeness(patches).flatten(1, 2), dim=2)
        shares = (12 * keys @ keys.mT).softmax(dim=2)
        votes = (shares @ votes.flatten(2).mT).mT.unflatten(2, grid).float()
        corrected = own + _resized(votes[:, :1] / (votes[:, 1:] + 0.05), own.shape[2:])

        log_depth = torch.lerp(corrected, own + gap, (on_foot - 1).sigmoid() * seen)
        on_plane = (on_plane + floor).sigmoid() * (1 - plane.unreached)
        return torch.lerp(log_depth, plane.log_depth, on_plane), stddev


class Head(nn.Module):
    """Attention among the patches finds the layout; convolutions on the picture find outlines."""

    def __init__(self, taps: int) -> None:
        super().__init__()
        self.project = nn.Linear(taps * WIDTH, _TOKEN_WIDTH)
        self.locate = nn.Sequential(
            nn.Linear(_GEOMETRY + 4 + 8 * len(_FREQUENCIES), _TOKEN_WIDTH),
            nn.GELU(),
            nn.Linear(_TOKEN_WIDTH, _TOKEN_WIDTH),
        )
        self.neighbours = nn.Conv2d(_TOKEN_WIDTH, _TOKEN_WIDTH, 3, padding=1, groups=_TOKEN_WIDTH)
        self.blocks = nn.Sequential(
            *(TransformerBlock(_TOKEN_WIDTH) for _ in range(_BLOCKS)), nn.LayerNorm(_TOKEN_WIDTH)
        )
        self.quarter = nn.Linear(2 * _TOKEN_WIDTH, 4 * 96)
        self.picture = nn.ModuleList(
            [_convolutions(3, 16, 2), _convolutions(16, 24, 2), _convolutions(24, 40, 2)]
        )
        self.levels = nn.ModuleList(
            [_Refinement(96, 40, 96), _Refinement(96, 24, 48), _Refinement(48, 16, 24)]
        )
        self.per_pixel, self.per_picture = nn.Conv2d(24, 3, 1), nn.Linear(_TOKEN_WIDTH, 1)
        self.footing = _Footing(24)
        nn.init.normal_(self.per_pixel.weight, std=0.01)

    def forward(self, patches: Tensor, image: Tensor, viewpoint: Viewpoint) -> Prediction:
        grid, has_floor = patches.shape[1:3], _per_picture(viewpoint.camera_height > 0)
        log_height = _per_picture(viewpoint.camera_height).clamp(min=1e-3).log() * has_floor
        rise = (viewpoint.rays * viewpoint.up[..., None, None]).sum(1, keepdim=True)
        plane = _Plane(
            -(-rise).clamp(min=1 / _FARTHEST_FLOOR).log() * has_floor,
            (1 - rise * _per_picture(viewpoint.up[:, 2])).clamp(min=0.05).log(),
            1 - (-rise > 1 / _FARTHEST_FLOOR) * has_floor,
        )
        geometry = _geometry(viewpoint, rise, plane.log_depth, has_floor, log_height)

        seen = self.project(patches)
        tokens = seen + self.locate(_patch_geometry(geometry, viewpoint, grid))
        tokens = tokens + self.neighbours(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        tokens = self.blocks(tokens.flatten(1, 2).float())
        patches = torch.cat([tokens.unflatten(1, grid), seen], dim=-1)
        features = functional.pixel_shuffle(self.quarter(patches).permute(0, 3, 1, 2), 2)

        pyramid = [_channels_last(4 * (image - image.mean((2, 3), keepdim=True)))]
        for stage in self.picture:
            pyramid.append(stage(pyramid[-1]))
        features, geometry = _channels_last(features), _channels_last(geometry)
        for level in self.levels:
            features = level(features, pyramid.pop(), geometry)

        with torch.autocast(image.device.type, enabled=False):
            own, stddev, floor = self.per_pixel(features.float()).split(1, dim=1)
            shared = _per_picture(self.per_picture(tokens.float().mean(1)))
        log_depth, widening = self.footing(features, patches, own + 1, floor, plane)
        stddev = stddev + widening
        return Prediction(log_depth + log_height, _stddev(stddev), _stddev(shared), floor.sigmoid())


def _per_picture(values: Tensor) -> Tensor:
    return values.float().view(-1, 1, 1, 1)


def _channels_last(values: Tensor) -> Tensor:
    return values.contiguous(memory_format=torch.channels_last)


def _stddev(raw: Tensor) -> Tensor:
    return _LEAST_STDDEV + functional.softplus(raw - 1.5)


def _geometry(
    viewpoint: Viewpoint, rise: Tensor, floor_log_depth: Tensor, floor: Tensor, log_height: Tensor
) -> Tensor:
    """(B, 8, H/2, W/2), each of about unit size."""
    has_up = _per_picture(viewpoint.up.abs().sum(1) > 0)
    tilt = (_per_picture(viewpoint.tilt_stddev).clamp(*TILT_STDDEV_RANGE) / 0.01).log() * has_up
    constants = torch.cat([floor, has_up, log_height, tilt], dim=1).expand(-1, -1, *rise.shape[2:])
    return torch.cat([viewpoint.rays[:, :2], rise, floor_log_depth / 2, constants], dim=1)


def _patch_geometry(geometry: Tensor, viewpoint: Viewpoint, grid: tuple[int, ...]) -> Tensor:
    """(B, rows, columns, C): also as waves, and with the angle that a patch spans."""
    geometry = _resized(geometry, grid)
    span = (10 * (geometry[:, :1, :1, 1:2] - geometry[:, :1, :1, :1]).abs()).log()
    constants = torch.cat([span, viewpoint.up[..., None, None]], dim=1).expand(-1, -1, *grid)
    phases = torch.cat([frequency * geometry[:, :4] for frequency in _FREQUENCIES], dim=1)
    return torch.cat([geometry, constants, phases.sin(), phases.cos()], dim=1).permute(0, 2, 3, 1)
