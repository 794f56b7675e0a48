"""Whether two aligned images show the same things."""

import torch
from torch import Tensor
from torch.nn import functional

from vmde_ros.geometry.neighbourhood import box_sum

# Of log brightness. A small change may be a new thing, or only a glint.
_SUSPECT_CHANGE, _CERTAIN_CHANGE = 0.07, 0.25
_MISALIGNMENT = 0.7  # pixels that are forgiven
_MAX_EXPOSURE_CHANGE = 0.3


def appearance(picture: Tensor) -> Tensor:
    """(B, h, w, 3) uint8 to (B, 3, h, w) log brightness, in which exposure is an offset."""
    planes = picture.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    return planes.add_(25).log_()


def change_between(before: Tensor, now: Tensor, comparable: Tensor) -> Tensor:
    """(B, 1, h, w): how much more two appearances differ than light and jitter explain."""
    difference = now - before
    sparse = torch.where(comparable[..., ::4, ::4], difference[..., ::4, ::4], torch.nan)
    exposure = sparse.flatten(1).nanmedian(dim=1).values.nan_to_num()[:, None, None, None]
    grey = torch.cat([each.sum(dim=1, keepdim=True) for each in (before, now)], dim=1)
    padded = functional.pad(grey, (1, 1, 1, 1), mode="replicate")
    across = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).abs_()
    down = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).abs_()
    # Only an edge that is in both images can be misaligned.
    slope = torch.minimum(*across.add_(down).split(1, dim=1)) / 6
    difference.sub_(exposure.clamp(-_MAX_EXPOSURE_CHANGE, _MAX_EXPOSURE_CHANGE))
    excess = difference.abs_().amax(dim=1, keepdim=True)
    return excess.sub_(slope, alpha=_MISALIGNMENT).mul_(comparable)


def changed_patches(change: Tensor) -> tuple[Tensor, ...]:
    """Where a change is suspected, and where it is certain.

    Parts of a new thing happen to look like what they hide, so neighbours count too.
    """
    outliers = torch.cat([change > _SUSPECT_CHANGE, change > _CERTAIN_CHANGE], dim=1)
    return (box_sum(outliers.view(torch.uint8), 5) >= 3).split(1, dim=1)
