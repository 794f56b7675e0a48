"""The networks that the settings ask for, ready to run."""

from dataclasses import dataclass
from pathlib import Path

import torch

from vmde_ros.backends.device import inference_type
from vmde_ros.backends.exported import PARALLAX_FILE, SINGLE_IMAGE_FILE, load_exported
from vmde_ros.backends.threads import usable_threads
from vmde_ros.depth.measurement import Network
from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.networks.multi_view import BUNDLED, ParallaxNetwork
from vmde_ros.networks.trained import Predictor, TrainedModel
from vmde_ros.settings import Settings


@dataclass(frozen=True)
class Networks:
    parallax: Network
    single_image: Network | None
    trained_camera: Pinhole | None
    runtime: str  # for people
    fixed_size: tuple[int, int] | None = None  # the only working resolution that they take

    @classmethod
    def load(cls, settings: Settings, device: torch.device) -> "Networks":
        if not (settings.model or settings.use_parallax):
            raise VmdeError("use_parallax is false and no model is set, which leaves no source.")
        path = Path(settings.model).expanduser()
        model = TrainedModel.load(path, device) if settings.model else None
        camera = model.camera if model else None
        if not settings.onnx:
            dtype = inference_type(device)
            return cls(
                ParallaxNetwork.load(BUNDLED, device).to(dtype),
                Predictor(model, dtype) if model else None,
                camera,
                f"PyTorch, {str(dtype).removeprefix('torch.')}",
            )
        folder, threads = Path(settings.onnx).expanduser(), usable_threads(settings.threads)
        parallax = load_exported(folder / PARALLAX_FILE, BUNDLED, device, threads)
        single = load_exported(folder / SINGLE_IMAGE_FILE, path, device, threads) if model else None
        height, width = parallax.picture_size
        size = (2 * width, 2 * height) if settings.use_parallax else None
        return cls(parallax, single, camera, parallax.runtime, size)

    def require_fit(self, camera: Pinhole) -> None:
        if self.fixed_size and self.fixed_size != camera.size:
            width, height = self.fixed_size
            raise VmdeError(
                f"The ONNX files are for a working resolution of {width}x{height}, and this "
                f"camera's is {camera.width}x{camera.height}. Run `vmde export` with the "
                "camera's --size and the node's working_pixels."
            )
