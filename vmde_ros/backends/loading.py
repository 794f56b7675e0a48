"""The networks that the settings ask for, ready to run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from vmde_ros.backends.device import inference_type
from vmde_ros.backends.exported import PARALLAX_FILE, SINGLE_IMAGE_FILE, load_exported
from vmde_ros.backends.gpu_runner import GpuRunner
from vmde_ros.backends.onnx_runtime import OnnxRuntimeNetwork
from vmde_ros.backends.threads import usable_threads
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.cues import Cues
from vmde_ros.depth.error_model import ErrorModel
from vmde_ros.depth.measurement import Network
from vmde_ros.depth.single_image_source import Predict
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.kernels.int8 import quantise, runs_fast
from vmde_ros.kernels.parallax import Int8Parallax
from vmde_ros.networks import single_image
from vmde_ros.networks.dinov2 import EncoderMissing
from vmde_ros.networks.multi_view import BUNDLED, ParallaxNetwork
from vmde_ros.networks.single_image import Picture, is_head, load_single_image
from vmde_ros.networks.single_image_head import Prediction
from vmde_ros.networks.trained import Predictor, TrainedModel
from vmde_ros.settings import Settings

NO_ENCODER = "none"


@dataclass(frozen=True)
class Networks:
    parallax: Network
    error_model: Callable[[Cues], tuple[Belief, Tensor]]
    runtime: str  # for people
    single_image: Predict | None = None
    missing: str = ""  # why there is none, though one is wanted
    site: Network | None = None  # a model of format 1, which takes its place
    site_camera: Pinhole | None = None
    fixed_size: tuple[int, int] | None = None  # the only working resolution that they take

    @classmethod
    def load(cls, settings: Settings, device: torch.device) -> "Networks":
        networks = cls._for_parallax(settings, device)
        if settings.model and not is_head(Path(settings.model).expanduser()):
            return networks._with_site_model(settings, device)
        return networks._with_single_image(settings, device)

    @classmethod
    def _for_parallax(cls, settings: Settings, device: torch.device) -> "Networks":
        error_model = ErrorModel.load().predict
        if settings.onnx:
            parallax = _exported(PARALLAX_FILE, BUNDLED, settings, device)
            height, width = parallax.picture_size
            size = (2 * width, 2 * height) if settings.use_parallax else None
            return cls(parallax, error_model, parallax.runtime, fixed_size=size)
        network, runtime = ready_to_run(ParallaxNetwork.load(BUNDLED, device), settings, device)
        return cls(network, error_model, runtime)

    def _with_site_model(self, settings: Settings, device: torch.device) -> "Networks":
        path = Path(settings.model).expanduser()
        model = TrainedModel.load(path, device)
        site: Network = (
            _exported(SINGLE_IMAGE_FILE, path, settings, device)
            if settings.onnx
            else Predictor(model, inference_type(device))
        )
        return replace(self, site=site, site_camera=model.camera)

    def _with_single_image(self, settings: Settings, device: torch.device) -> "Networks":
        needed = bool(settings.model) or not settings.use_parallax
        if settings.encoder == NO_ENCODER:
            if needed:
                raise VmdeError("encoder is none, but a model and use_parallax: false need one.")
            return self
        head = Path(settings.model).expanduser() if settings.model else single_image.BUNDLED
        try:
            network = load_single_image(settings.encoder, head)
        except EncoderMissing as error:
            if needed:
                raise
            missing = f"{error} Until then there is no depth before the first motion."
            logging.getLogger(__name__).warning("%s", missing)
            return replace(self, missing=missing)
        if in_int8(settings, device):
            quantise(network, single_image.HEAVY_PARTS)
        predict: Predict = network.to(device).predict
        if device.type == "cuda":
            predict = _on_a_gpu(GpuRunner(network.predict_one, device, settings.cuda_graphs))
        return replace(self, single_image=predict)

    def require_fit(self, camera: Pinhole) -> None:
        if self.fixed_size and self.fixed_size != camera.size:
            width, height = self.fixed_size
            raise VmdeError(
                f"The ONNX files are for a working resolution of {width}x{height}, and this "
                f"camera's is {camera.width}x{camera.height}. Run `vmde export` with the "
                "camera's --size and the node's working_pixels."
            )


def ready_to_run(
    network: ParallaxNetwork, settings: Settings, device: torch.device
) -> tuple[Network, str]:
    """And the name of what runs it."""
    if in_int8(settings, device):
        return Int8Parallax(network), "int8"
    dtype = inference_type(device)
    return network.to(dtype), f"PyTorch, {str(dtype).removeprefix('torch.')}"


def _on_a_gpu(run: Callable[[Picture], Prediction]) -> Predict:
    return lambda *given: run(Picture.of(*given))


def in_int8(settings: Settings, device: torch.device) -> bool:
    return settings.int8 and runs_fast(device)


def _exported(
    name: str, weights: Path, settings: Settings, device: torch.device
) -> OnnxRuntimeNetwork:
    path = Path(settings.onnx).expanduser() / name
    return load_exported(path, weights, device, usable_threads(settings.threads))
