"""Writes the networks as ONNX with fixed shapes, and holds each file against PyTorch."""

import importlib.util
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from vmde_ros.arrays import floats
from vmde_ros.backends.exported import SOURCE_KEY
from vmde_ros.backends.onnx_runtime import OnnxRuntimeNetwork
from vmde_ros.errors import VmdeError
from vmde_ros.files import atomically, fingerprint
from vmde_ros.networks.multi_view import BUNDLED, HINTS, PRIOR_MAPS, SOURCES, ParallaxNetwork
from vmde_ros.networks.planes import PLANES
from vmde_ros.networks.trained import Predictor, TrainedModel

OPSET = 18
MAX_DIFFERENCE = 2e-3  # in log depth or its σ
_CPU = torch.device("cpu")


class _DepthOnly(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = ParallaxNetwork.load(BUNDLED, _CPU)

    def forward(self, *evidence: Tensor) -> tuple[Tensor, Tensor]:
        return self.network(*evidence)[:2]


def export_parallax(path: Path, width: int, height: int) -> float:
    """For that working resolution. Returns the largest difference from PyTorch."""
    cells = height // 4, width // 4
    inputs = {
        "picture": torch.rand(1, 3, height // 2, width // 2),
        "costs": torch.rand(1, SOURCES * PLANES, *cells),
        "hints": torch.rand(1, HINTS, *cells),
        "priors": torch.rand(1, PRIOR_MAPS, height // 2, width // 2),
    }
    return _export(_DepthOnly(), inputs, ["log_depth", "stddev"], BUNDLED, path)


def export_single_image(path: Path, weights: Path) -> float:
    """With its calibration. Returns the largest difference from PyTorch."""
    model = TrainedModel.load(weights, _CPU)
    inputs = {
        "image": torch.rand(1, 3, model.camera.height, model.camera.width),
        "intrinsics": floats(model.camera.intrinsics),
    }
    outputs = ["log_depth", "stddev", "shared_stddev"]
    return _export(Predictor(model), inputs, outputs, weights, path)


@torch.no_grad()
def _export(
    network: nn.Module, inputs: dict[str, Tensor], outputs: list[str], weights: Path, path: Path
) -> float:
    if torch.__version__ < "2.7" or not importlib.util.find_spec("onnxscript"):
        raise VmdeError("Export needs PyTorch 2.7 or later, and this package's `export` extra.")
    examples = tuple(inputs.values())
    # It warns of torchvision's absence and of its own internals.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            network.eval(),
            examples,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    # The exporter's notes on each node hold stack traces, and so the user's paths.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.model.metadata_props[SOURCE_KEY] = fingerprint(weights)
    with atomically(path) as draft:
        program.save(draft, external_data=False)
        # Other values than those it was traced with, which it might have taken for constants.
        trial = [0.9 * each for each in examples]
        pairs = zip(OnnxRuntimeNetwork(draft, _CPU, 1)(*trial), network(*trial), strict=True)
        misses = [((a - b).abs() / b.abs().clamp(min=1)).max() for a, b in pairs]
        difference = float(torch.stack(misses).max())
        if not difference < MAX_DIFFERENCE:
            raise VmdeError(f"{path.name} differs from PyTorch by {difference:.3g}; not written.")
    return difference
