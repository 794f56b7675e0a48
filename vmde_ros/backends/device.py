"""Where the networks run."""

import logging
import re
from pathlib import Path

import torch

from vmde_ros.errors import VmdeError

_NVIDIA_DEVICES = (Path("/dev/nvidiactl"), Path("/dev/nvhost-ctrl-gpu"), Path("/dev/nvmap"))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        if any(path.exists() for path in _NVIDIA_DEVICES):
            logging.getLogger(__name__).warning(
                "This machine has an NVIDIA GPU that PyTorch %s cannot use; running on the CPU.",
                torch.__version__,
            )
        return torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise VmdeError(f"device is '{name}', but must be auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise VmdeError(f"device is '{name}', but PyTorch {torch.__version__} finds no such GPU.")
    return device


def inference_type(device: torch.device) -> torch.dtype:
    """bfloat16, where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    halved = inference_type(device) == torch.bfloat16
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=halved)
