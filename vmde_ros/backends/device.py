"""Where the networks run."""

import logging
import re
from pathlib import Path

import torch

from vmde_ros.errors import VmdeError

_NVIDIA_DEVICES = (Path("/dev/nvidiactl"), Path("/dev/nvhost-ctrl-gpu"), Path("/dev/nvmap"))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        problem = ""
        if torch.cuda.is_available():
            problem = _problem_with(torch.device("cuda"))
            if not problem:
                return torch.device("cuda")
        if problem or any(path.exists() for path in _NVIDIA_DEVICES):
            logging.getLogger(__name__).warning(
                "This machine has an NVIDIA GPU that PyTorch %s cannot use%s; running on the CPU.",
                torch.__version__,
                problem and f" ({problem})",
            )
        return torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise VmdeError(f"device is '{name}', but must be auto, cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise VmdeError(f"device is '{name}', but PyTorch {torch.__version__} finds no such GPU.")
    if device.type == "cuda" and (problem := _problem_with(device)):
        raise VmdeError(
            f"device is '{name}', but PyTorch {torch.__version__} cannot use that GPU ({problem})."
        )
    return device


def first_line(error: Exception) -> str:
    """CUDA's errors go on with advice on debugging."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _problem_with(device: torch.device) -> str:
    """PyTorch calls a GPU available even if it was built without kernels for it."""
    try:
        ones = torch.ones(1, 1, 8, 8, device=device)
        torch.conv2d(ones @ ones, ones).item()
    except RuntimeError as error:
        return first_line(error)
    return ""


def inference_type(device: torch.device) -> torch.dtype:
    """bfloat16, where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
        native = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # ONEDNN_MAX_CPU_ISA
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    halved = inference_type(device) == torch.bfloat16
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=halved)
