"""The DINOv2 ViT-S/14 encoder (Oquab et al. 2023), and where its weights are kept."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from vmde_ros.errors import VmdeError

REPOSITORY, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
PATCH, WIDTH = 14, 384
_POSITIONS = 37  # patches along a side of the pictures it was trained on
_MEAN, _STDDEV = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class EncoderMissing(VmdeError):
    pass


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int = 6) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        if tokens.is_cuda:
            attended = functional.scaled_dot_product_attention(query, key, value)
        else:  # in bfloat16 on a CPU, this takes half the fused kernel's time
            attended = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(dim=-1) @ value
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.contract(functional.gelu(self.expand(self.norm2(tokens))))


class Dinov2(nn.Module):
    """Its first `depth` blocks."""

    positions: Tensor
    class_token: Tensor
    mean: Tensor
    stddev: Tensor

    def __init__(self, depth: int = 12) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.blocks = nn.ModuleList(TransformerBlock(WIDTH) for _ in range(depth))
        self.register_buffer("positions", torch.zeros(1, WIDTH, _POSITIONS, _POSITIONS))
        self.register_buffer("class_token", torch.zeros(1, 1, WIDTH))
        self.register_buffer("mean", torch.tensor(_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("stddev", torch.tensor(_STDDEV).view(3, 1, 1), persistent=False)

    def forward(self, image: Tensor, grid: tuple[int, int], taps: Sequence[int]) -> Tensor:
        """(B, rows, columns, len(taps) * 384): the patches after the blocks `taps`, from 1.

        `image` (B, 3, H, W), from 0 to 1, is resized to `grid` patches. Each tap is normalised.
        """
        image = functional.interpolate(image, (PATCH * grid[0], PATCH * grid[1]), mode="bilinear")
        positions = functional.interpolate(self.positions, grid, mode="bicubic")
        patches = (self.embed((image - self.mean) / self.stddev) + positions).flatten(2).mT
        tokens = torch.cat([self.class_token.expand(len(image), -1, -1), patches], dim=1)
        tapped = []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in taps:
                tapped.append(functional.layer_norm(tokens[:, 1:], (WIDTH,)))
        return torch.cat(tapped, dim=-1).unflatten(1, grid)


def default_folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache) / "vmde" / "dinov2-small"


def load_encoder(source: str = "", depth: int = 12) -> Dinov2:
    """From the hub's file or a folder that holds it; by default, from where `vmde fetch` put it."""
    path = Path(source).expanduser() if source else default_folder()
    file = path if path.is_file() else path / FILE_NAME
    if not file.is_file():
        command = f"vmde fetch {source}".strip()
        raise EncoderMissing(f"The image encoder is not in {path}. Run `{command}` to download it.")
    encoder = Dinov2(depth)
    try:
        encoder.load_state_dict(_renamed(load_file(file), depth))
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise VmdeError(
            f"{file} does not hold the weights of {REPOSITORY}. Delete it and run `vmde fetch`."
        ) from error
    return encoder.requires_grad_(False).eval()


def _renamed(hub: dict[str, Tensor], depth: int) -> dict[str, Tensor]:
    """With query, key and value joined, and each layer scale folded into the layer before it."""
    positions = hub["embeddings.position_embeddings"]
    state = {
        "class_token": hub["embeddings.cls_token"] + positions[:, :1],
        "positions": positions[:, 1:].mT.unflatten(2, (_POSITIONS, _POSITIONS)),
    }
    for part in ("weight", "bias"):
        state[f"embed.{part}"] = hub[f"embeddings.patch_embeddings.projection.{part}"]
        for number in range(depth):
            theirs, ours = f"encoder.layer.{number}", f"blocks.{number}"
            state[f"{ours}.qkv.{part}"] = torch.cat(
                [hub[f"{theirs}.attention.attention.{n}.{part}"] for n in ("query", "key", "value")]
            )
            for name, other in (("norm1", "norm1"), ("norm2", "norm2"), ("expand", "mlp.fc1")):
                state[f"{ours}.{name}.{part}"] = hub[f"{theirs}.{other}.{part}"]
            for name, other, scale in (
                ("merge", "attention.output.dense", "layer_scale1"),
                ("contract", "mlp.fc2", "layer_scale2"),
            ):
                gain = hub[f"{theirs}.{scale}.lambda1"].float()
                gain = gain[:, None] if part == "weight" else gain
                state[f"{ours}.{name}.{part}"] = gain * hub[f"{theirs}.{other}.{part}"]
    return state
