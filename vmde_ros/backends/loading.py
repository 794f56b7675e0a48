"""The networks that the settings ask for, ready to run."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from vmde_ros.backends.device import inference_type
from vmde_ros.backends.exported import PARALLAX_FILE, SINGLE_IMAGE_FILE, load_exported
from vmde_ros.backends.threads import usable_threads
from vmde_ros.depth.belief import Belief
from vmde_ros.depth.cues import Cues
from vmde_ros.depth.error_model import ErrorModel
from vmde_ros.depth.measurement import Network
from vmde_ros.depth.single_image_source import Predict
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.networks.multi_view import BUNDLED, ParallaxNetwork
from vmde_ros.networks.trained import Predictor, TrainedModel
from vmde_ros.settings import Settings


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
        path, dtype = Path(settings.model).expanduser(), inference_type(device)
        model = TrainedModel.load(path, device) if settings.model else None
        if settings.onnx:
            folder, threads = Path(settings.onnx).expanduser(), usable_threads(settings.threads)
            parallax = load_exported(folder / PARALLAX_FILE, BUNDLED, device, threads)
            height, width = parallax.picture_size
            size = (2 * width, 2 * height) if settings.use_parallax else None
            networks = cls(parallax, ErrorModel.load(), parallax.runtime, fixed_size=size)
            if model:
                exported = load_exported(folder / SINGLE_IMAGE_FILE, path, device, threads)
                return replace(networks, site=exported, site_camera=model.camera)
        else:
            runtime = f"PyTorch, {str(dtype).removeprefix('torch.')}"
            networks = cls(
                ParallaxNetwork.load(BUNDLED, device).to(dtype), ErrorModel.load(), runtime
            )
            if model:
                return replace(networks, site=Predictor(model, dtype), site_camera=model.camera)
        if not settings.use_parallax:
            raise VmdeError("use_parallax is false and no model is set, which leaves no source.")
        return networks

    def require_fit(self, camera: Pinhole) -> None:
        if self.fixed_size and self.fixed_size != camera.size:
            width, height = self.fixed_size
            raise VmdeError(
                f"The ONNX files are for a working resolution of {width}x{height}, and this "
                f"camera's is {camera.width}x{camera.height}. Run `vmde export` with the "
                "camera's --size and the node's working_pixels."
            )
