"""The choices that shape a training run."""

from dataclasses import dataclass

from vmde_ros.errors import VmdeError
from vmde_ros.training.checkpoint import Progress

BUNDLED_NETWORK = "bundled"  # adapt it, instead of training a ResNet-18


@dataclass(frozen=True)
class TrainingOptions:
    minutes: float = 10.0
    steps: int | None = None  # instead of minutes, for a run that repeats exactly
    transport_weight: float = 0.002
    reconstruction: str = "ssim"
    encoder: str = "imagenet"  # or "random", a file with ResNet-18 weights, or BUNDLED_NETWORK
    width: int = 64  # channels of the first stage; ImageNet weights need 64
    pixels: int = 176 * 128
    seed: int = 0

    def share_done(self, progress: Progress) -> float:
        return progress.steps / self.steps if self.steps else progress.seconds / (60 * self.minutes)

    def __post_init__(self) -> None:
        demands = {
            "--minutes must be above 0": self.minutes > 0,
            "--steps must be above 0": self.steps is None or self.steps > 0,
            "--transport-weight must be from 0 to 1": 0 <= self.transport_weight <= 1,
            "--pixels must be from 3072 to 1228800": 64 * 48 <= self.pixels <= 1280 * 960,
            "--width must be from 8 to 128": 8 <= self.width <= 128,
            "--width needs --encoder random": self.width == 64 or self.encoder == "random",
            "--seed must not be negative": self.seed >= 0,
        }
        for demand, met in demands.items():
            if not met:
                raise VmdeError(f"{demand}.")
