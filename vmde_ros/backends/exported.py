"""The files that `vmde export` writes."""

from pathlib import Path

import torch

from vmde_ros.backends.onnx_runtime import OnnxRuntimeNetwork
from vmde_ros.errors import VmdeError
from vmde_ros.files import fingerprint

PARALLAX_FILE, SINGLE_IMAGE_FILE = "parallax.onnx", "single_image.onnx"
SOURCE_KEY = "vmde_source_sha256"


def load_exported(
    path: Path, weights: Path, device: torch.device, threads: int
) -> OnnxRuntimeNetwork:
    """`weights` is the file that it must have been exported from."""
    if not path.is_file():
        raise VmdeError(f"There is no {path}. `vmde export` writes it.")
    try:
        network = OnnxRuntimeNetwork(path, device, threads)
    except VmdeError:
        raise
    except Exception as error:  # its errors have no common base
        raise VmdeError(f"{path} cannot be loaded: {error}") from error
    if network.metadata.get(SOURCE_KEY) != fingerprint(weights):
        raise VmdeError(f"{path} was not exported from {weights}. Run `vmde export` again.")
    return network
