"""Changes to what the network is shown, so that a few hundred views teach more than themselves."""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.geometry.warp import resample


def recoloured(images: Tensor) -> Tensor:
    """(B, 3, H, W) in other light and colours."""

    def factor(spread: float, channels: int = 1) -> Tensor:
        return torch.exp(spread * torch.randn(len(images), channels, 1, 1, device=images.device))

    grey = images.mean(dim=1, keepdim=True)
    chroma = torch.lerp(images - grey, (images - grey).roll(1, dims=1), factor(0.3).log())
    saturated = (grey + chroma * factor(0.4)).clamp(min=1e-3)
    return (saturated ** factor(0.25) * factor(0.2) * factor(0.06, channels=3)).clamp(max=1)


class Shuffle:
    """Swaps a band of columns between pictures and mirrors some; it can be undone.

    The network then cannot recognise a view as a whole and recite its depth.
    """

    def __init__(self, images: Tensor) -> None:
        count, width = len(images), images.shape[-1]
        self.mirrored = torch.rand(count, device=images.device) < 0.5
        start, swapped = int(torch.randint(width, ())), float(torch.rand(())) < 0.5
        self._band = (
            torch.arange(width, device=images.device) - start
        ) % width < swapped * width // 2

    def apply(self, maps: Tensor) -> Tensor:
        return self._mirror(torch.where(self._band, maps.roll(1, dims=0), maps))

    def undo(self, maps: Tensor) -> Tensor:
        maps = self._mirror(maps)
        return torch.where(self._band, maps.roll(-1, dims=0), maps)

    def _mirror(self, maps: Tensor) -> Tensor:
        return torch.where(self.mirrored[:, None, None, None], maps.flip(-1), maps)


def with_obstacles(images: Tensor, depth: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The first `count` pictures and their depth, with pieces of others stood up in them.

    A piece is as far away as what its lower edge touches. This teaches that cue, where the bag
    alone might teach that leaves are always far.
    """
    height, width = images.shape[2:]
    rows = torch.arange(height, device=images.device)[:, None]
    columns = torch.arange(width, device=images.device)
    pictures, depths = images[:count].clone(), depth[:count].clone()
    for number, is_wall in product(range(count), (True, False)):
        centre, span, foot, slope, tall, zoom, across, down, shade = torch.rand(9).tolist()
        offset = columns - centre * width
        outward = offset * math.copysign(1, centre - 0.5)
        if is_wall:  # along the way, out to the picture's side
            bottom, beside = (
                (0.5 + 0.2 * foot) * height + (0.15 + 0.6 * slope) * outward,
                outward > 0,
            )
        else:
            bottom = (0.55 + 0.44 * foot) * height + 0.25 * slope * outward
            beside = offset.abs() < 0.01 * 20**span * width
        bottom = bottom.clamp(0.5 * height, height - 1).long()
        footing = depth[number, 0, bottom, columns]
        covered = (rows <= bottom) & (rows > bottom - (0.3 + tall) * height)
        covered = covered & beside & (footing < depths[number])

        donor = images[int(torch.randint(len(images), ()))][None, :, : height // 2]
        enlarged = resample(donor, (round(height * (1 + zoom)), round(width * (1 + 2 * zoom))))[0]
        piece = enlarged.roll((int(down * zoom * -height), int(across * 3 * width)), dims=(1, 2))
        # A soft outline, because a hard one would give the pasting away.
        opacity = functional.avg_pool2d(covered.float(), 5, 1, 2, count_include_pad=False)
        pictures[number].lerp_(piece[:, :height, :width] * (0.4 + 0.6 * shade), opacity)
        depths[number] = torch.where(covered, footing, depths[number])
    return pictures, depths
