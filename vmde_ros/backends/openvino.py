"""An exported network in OpenVINO, on the CPU."""

import sys
from pathlib import Path

import torch
from torch import Tensor


class OpenVinoNetwork:
    runtime = "OpenVINO"

    def __init__(self, path: Path, threads: int) -> None:
        # Its model converter, which is not needed, reports to Intel when it is imported.
        sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
        import openvino

        core = openvino.Core()
        model = core.read_model(path)
        has_metadata = model.has_rt_info("framework")
        self.metadata = model.get_rt_info("framework").astype(dict) if has_metadata else {}
        self.picture_size: list[int] = list(model.inputs[0].shape)[2:]
        options = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self._request = core.compile_model(model, "CPU", options).create_infer_request()

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        outputs = self._request.infer([each.contiguous().numpy() for each in inputs], True)
        return [torch.from_numpy(each) for each in outputs.to_tuple()]
