import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import SMALL, SMALL_CAMERA, vmde

from vmde_ros.backends.onnx_runtime import providers
from vmde_ros.errors import VmdeError
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings

pytest.importorskip("torch", "2.7")
pytest.importorskip("onnxscript")
onnx = pytest.importorskip("onnx")

# Each is marked as supported in docs/operators.md of onnx-tensorrt, for TensorRT 10.0.
# The last row was checked for 8.4.
TENSORRT_OPERATORS = """
    Abs Add AveragePool Cast Clip Concat Conv DepthToSpace Div Elu Exp Expand Gather Gemm Greater
    Log MatMul Max MaxPool Min Mul Neg Pad Pow ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape
    Resize Sigmoid Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where
    Floor GatherElements Less Sign
"""


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "onnx"
    assert vmde("export", "-o", folder, "--model", model, *SMALL) == 0
    return folder


@pytest.mark.parametrize("name", ["parallax.onnx", "single_image.onnx"])
def test_the_files_have_fixed_shapes_and_operators_that_tensorrt_has(exported, name):
    file = onnx.load(exported / name)
    onnx.checker.check_model(file, full_check=True)
    graph = file.graph
    assert {node.op_type for node in graph.node} <= set(TENSORRT_OPERATORS.split())
    for value in [*graph.input, *graph.output, *graph.value_info]:
        assert all(side.HasField("dim_value") for side in value.type.tensor_type.shape.dim)
    assert str(Path(__file__).parents[1]).encode() not in (exported / name).read_bytes()


def test_the_estimator_gives_the_same_depth_from_them(exported, model, shots):
    reference = Pipeline(settings=Settings(model=str(model)))
    subject = Pipeline(settings=Settings(model=str(model), onnx=str(exported)))
    assert "ONNX Runtime" in subject.runs_on
    for shot in shots:
        expected, estimate = reference.process_frame(shot.frame), subject.process_frame(shot.frame)
        assert np.median(np.abs(estimate.depth / expected.depth - 1)) < 0.01
        assert np.median(np.abs(estimate.stddev / expected.stddev - 1)) < 0.04
    assert expected.mask.mean() > 0.05 and (estimate.mask == expected.mask).mean() > 0.97


def test_files_for_another_size_or_model_are_refused(exported, short_bag, tmp_path, capsys):
    assert vmde("replay", short_bag, "-o", tmp_path / "out", "-p", f"onnx:={exported}") == 1
    assert f"{SMALL_CAMERA.width}x{SMALL_CAMERA.height}, and this" in capsys.readouterr().err
    other = next((Path(__file__).parent / "data").glob("*model*"))
    with pytest.raises(VmdeError, match="was not exported from"):
        Pipeline(settings=Settings(model=str(other), onnx=str(exported)))


def test_missing_and_damaged_files_are_named(exported, tmp_path):
    with pytest.raises(VmdeError, match="There is no"):
        Pipeline(settings=Settings(onnx=str(tmp_path)))
    with Path(shutil.copy(exported / "parallax.onnx", tmp_path)).open("r+b") as file:
        file.truncate(5000)
    with pytest.raises(VmdeError, match="cannot be loaded"):
        Pipeline(settings=Settings(onnx=str(tmp_path)))


def test_export_overwrites_nothing_and_refuses_a_wrong_size(exported, capsys):
    assert vmde("export", "-o", exported) == 1
    assert vmde("export", "-o", exported, "--force", "--size", "640") == 1
    errors = capsys.readouterr().err
    assert "exists already" in errors and "like 640x480" in errors


def test_tensorrt_comes_before_cuda_with_an_engine_for_each_file(exported):
    installed = [f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "Tensorrt")]
    first, second = (
        providers(installed, torch.device("cuda:1"), path) for path in exported.glob("*.onnx")
    )
    assert [first[0][0], first[1][0], first[2]] == installed[::-1]
    assert first[0][1]["device_id"] == 1 and first[0][1] != second[0][1]
    assert providers(installed, torch.device("cpu"), exported) == installed[:1]


def test_the_runtimes_telemetry_is_off(exported):
    code = f"""if True:
        import os
        from vmde_ros.pipeline import Pipeline, Settings
        os.environ.pop("ORT_DISABLE_TELEMETRY", None)
        Pipeline(settings=Settings(onnx={str(exported)!r}))
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
