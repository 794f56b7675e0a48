"""The first three stages of ResNet-18, with the batch norms folded into the convolutions.

The fourth stage holds three quarters of the weights, for a few cells of these small pictures.
Training batches are small and their frames alike, so batch statistics would be poor.
"""

from collections.abc import Mapping
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

_BATCH_NORM_EPSILON = 1e-5


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1)
        same_shape = stride == 1 and inputs == outputs
        self.downsample = nn.Identity() if same_shape else nn.Conv2d(inputs, outputs, 1, stride)
        # Starting near the identity is what lets it train without normalisation.
        nn.init.kaiming_normal_(self.conv1.weight, nonlinearity="relu")
        nn.init.zeros_(self.conv2.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x).relu_()).add_(self.downsample(x)).relu_()


class ResNet18(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = [width, width, 2 * width, 4 * width]
        self.conv1 = nn.Conv2d(3, width, 7, 2, 3)
        self.layers = nn.ModuleList(
            nn.Sequential(ResidualBlock(a, b, 1 if a == b else 2), ResidualBlock(b, b))
            for a, b in pairwise(self.channels)
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        """Features at 1/2, 1/4, 1/8 and 1/16 of the picture's size."""
        features = [self.conv1(image).relu_()]
        x = functional.max_pool2d(features[0], 3, 2, 1)
        for layer in self.layers:
            x = layer(x)
            features.append(x)
        return features

    def load_imagenet(self, weights: Mapping[str, Tensor]) -> None:
        """From a state dict with torchvision's names."""
        folded = {}
        for name, module in self.named_modules():
            if not isinstance(module, nn.Conv2d):
                continue
            theirs = name
            if name.startswith("layers."):
                _, stage, rest = name.split(".", 2)
                theirs = f"layer{int(stage) + 1}.{rest}"
            is_shortcut = name.endswith("downsample")
            conv = f"{theirs}.0" if is_shortcut else theirs
            norm = f"{theirs}.1" if is_shortcut else theirs.replace("conv", "bn")
            spread = (weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).sqrt()
            gain = weights[f"{norm}.weight"] / spread
            folded[f"{name}.weight"] = weights[f"{conv}.weight"] * gain[:, None, None, None]
            folded[f"{name}.bias"] = (
                weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
            )
        self.load_state_dict(folded)
