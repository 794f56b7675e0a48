"""What `vmde train` makes: the single-image network, its camera and its calibration."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.neighbourhood import box_max, box_sum
from vmde_ros.geometry.warp import resample
from vmde_ros.networks.file import read_file, write_file
from vmde_ros.networks.site_network import Architecture, SingleImageNetwork

_KIND = "model"
_STRANGE_STDDEV = 0.2  # of log depth, for a picture twice as novel as is usual
CUES = ("constant", "bound", "mirror", "mirror_nearby", "edge", "range", "novelty")


@dataclass(frozen=True)
class Calibration:
    """The variance of log depth is a weighted sum of the squared cues."""

    weights: dict[str, float]  # by the names in CUES
    usual_novelty: float  # the most that the frames used for calibration showed
    scale_stddev: float  # the part of the error of log depth that a whole frame shares


@dataclass
class TrainedModel:
    network: SingleImageNetwork
    camera: Pinhole  # at the resolution that the network runs at
    prototypes: Tensor  # (P, C) unit feature vectors from the training pictures
    calibration: Calibration
    training: dict[str, Any]  # how it was made, for people

    def save(self, path: Path) -> None:
        metadata = {
            "architecture": asdict(self.network.architecture),
            "camera": asdict(self.camera),
            "calibration": asdict(self.calibration),
            "training": self.training,
        }
        tensors = {**self.network.state_dict(), "prototypes": self.prototypes}
        write_file(path, _KIND, tensors, metadata)

    @classmethod
    def load(cls, path: Path, device: torch.device) -> "TrainedModel":
        with read_file(path, _KIND) as (tensors, metadata):
            prototypes = tensors.pop("prototypes")
            # Built without storage, so that a false width cannot exhaust the memory.
            with torch.device("meta"):
                network = SingleImageNetwork(Architecture(**metadata["architecture"]))
            network.load_state_dict(tensors, assign=True)
            camera = Pinhole(**metadata["camera"])
            calibration = Calibration(**metadata["calibration"])
            training = metadata["training"]
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return cls(network.eval(), camera, prototypes.to(device), calibration, training)


class Predictor(nn.Module):
    """A model as one function of tensors, for the estimator and for export."""

    prototypes: Tensor
    weights: Tensor

    def __init__(self, model: TrainedModel, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network, self._calibration = model.network.to(dtype), model.calibration
        weights = [model.calibration.weights[name] for name in CUES]
        self.register_buffer("prototypes", model.prototypes)
        self.register_buffer("weights", model.prototypes.new_tensor(weights)[:, None, None])

    def forward(self, image: Tensor, intrinsics: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From a (1, 3, H, W) picture and its fx, fy, cx, cy: log depth and its calibrated
        standard deviation, (1, 1, H, W) each, and the part of that which the whole picture shares.
        """
        # The camera's arithmetic is the same on tensors, which keep it an input of the graph.
        camera = Pinhole(*image.shape[:1:-1], *intrinsics)
        log_depth, cues = predict_with_cues(self.network, self.prototypes, image, camera)
        variance = (self.weights * cues**2).sum(dim=1, keepdim=True)
        # Calibration says nothing about pictures stranger than any it saw.
        novelty = cues[:, CUES.index("novelty")].mean(dim=(1, 2))
        strangeness = novelty / self._calibration.usual_novelty - 1
        strange = (_STRANGE_STDDEV * strangeness.clamp(min=0) ** 2) ** 2
        shared = torch.sqrt(self._calibration.scale_stddev**2 + strange)
        # A burnt-out area shows nothing, and has no corners for calibration to have seen.
        burnt_out = box_sum((image.amax(dim=1, keepdim=True) > 0.98).float(), 5) / 25
        return log_depth, torch.sqrt(variance + strange + (0.3 * burnt_out**2) ** 2), shared


def predict_with_cues(
    network: SingleImageNetwork, prototypes: Tensor, image: Tensor, camera: Pinhole
) -> tuple[Tensor, Tensor]:
    """For one (1, 3, H, W) picture: log depth (1, 1, H, W) and cues (1, len(CUES), H, W)."""
    flipped = torch.arange(2, device=image.device) > 0
    both = network(torch.cat([image, image.flip(-1)]), camera, flipped)
    direct, mirrored = both.depth[:1].log(), both.depth[1:].flip(-1).log()
    log_depth = torch.minimum(direct, mirrored)  # too near is the safer mistake
    relative = both.stddev / both.depth
    disagreement = (direct - mirrored).abs()

    size = image.shape[2:]
    highest = box_max(torch.cat([log_depth, -log_depth], dim=1), 5)
    features = functional.normalize(both.features[:1].float(), dim=1)
    likeness = (prototypes @ features[0].flatten(1)).amax(dim=0).view(1, 1, *features.shape[2:])
    cues = {
        "constant": torch.ones_like(log_depth),
        "bound": (relative[:1] + relative[1:].flip(-1)) / 2,
        "mirror": disagreement,
        "mirror_nearby": resample(functional.avg_pool2d(disagreement, 16, ceil_mode=True), size),
        "edge": highest.sum(dim=1, keepdim=True),
        "range": (log_depth.exp() / network.architecture.typical_depth).sqrt(),
        "novelty": resample(1 - likeness, size),
    }
    return log_depth, torch.cat([cues[name] for name in CUES], dim=1)
