"""An exported network in ONNX Runtime, working on PyTorch's own memory."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vmde_ros.errors import VmdeError
from vmde_ros.files import fingerprint


def onnx_runtime() -> ModuleType:
    # Its official builds report to Microsoft unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ImportError as error:
        raise VmdeError(
            f"ONNX Runtime is needed ({error}). Install onnxruntime, or onnxruntime-gpu for a GPU."
        ) from error
    return onnxruntime


class OnnxRuntimeNetwork:
    def __init__(self, path: Path, device: torch.device, threads: int) -> None:
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        # Its idle threads would spin against PyTorch's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        wanted = providers(runtime.get_available_providers(), device, path)
        self._session = session = runtime.InferenceSession(str(path), options, wanted)
        provider = session.get_providers()[0].removesuffix("ExecutionProvider")
        if device.type == "cuda" and provider == "CPU":
            raise VmdeError(
                "This ONNX Runtime cannot use the GPU. Install onnxruntime-gpu in its place, "
                "or set device to cpu."
            )
        self._inputs, self._outputs = session.get_inputs(), session.get_outputs()
        self.runtime = f"ONNX Runtime, {provider}"
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        self.picture_size: list[int] = self._inputs[0].shape[2:]

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        device, binding = inputs[0].device, self._session.io_binding()
        dense = [tensor.contiguous() for tensor in inputs]
        outputs = [torch.empty(each.shape, device=device) for each in self._outputs]
        place = device.type, device.index or 0
        for bind, ports, tensors in (
            (binding.bind_input, self._inputs, dense),
            (binding.bind_output, self._outputs, outputs),
        ):
            for port, tensor in zip(ports, tensors, strict=True):
                bind(port.name, *place, np.float32, tuple(tensor.shape), tensor.data_ptr())
        if device.type == "cuda":
            torch.cuda.current_stream(device).synchronize()
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return outputs


def providers(available: list[str], device: torch.device, path: Path) -> list[Any]:
    """The best first."""
    gpu: dict[str, dict[str, Any]] = {}
    if device.type == "cuda":
        which = {"device_id": device.index or 0}
        # An engine is slow to build, so it is kept; by content, as the cache ignores the weights.
        engines = path.with_name(f"engine-{fingerprint(path)[:16]}")
        cache = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engines)}
        gpu = {"TensorrtExecutionProvider": which | cache, "CUDAExecutionProvider": which}
    return [*(each for each in gpu.items() if each[0] in available), "CPUExecutionProvider"]
