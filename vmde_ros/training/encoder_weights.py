"""Where the encoder starts from."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file

from vmde_ros.errors import VmdeError
from vmde_ros.networks.resnet import ResNet18

IMAGENET_REPOSITORY = "timm/resnet18.tv_in1k"


def initialise_encoder(encoder: ResNet18, source: str) -> None:
    """`source` is "imagenet", "random" or a file."""
    if source == "random":
        return
    path = _download() if source == "imagenet" else Path(source)
    try:
        encoder.load_imagenet(load_file(path))
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise VmdeError(f"{path} does not hold ResNet-18 weights as safetensors.") from error


def _download() -> Path:
    try:
        return Path(hf_hub_download(IMAGENET_REPOSITORY, "model.safetensors"))
    except Exception as error:  # the hub's releases raise from different HTTP libraries
        raise VmdeError(
            f"The ImageNet weights could not be downloaded ({error}). Fetch model.safetensors of "
            f"huggingface.co/{IMAGENET_REPOSITORY} elsewhere and pass --encoder FILE, "
            "or pass --encoder random."
        ) from error
