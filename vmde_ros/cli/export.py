"""Write the networks as ONNX files with fixed shapes, for TensorRT or ONNX Runtime."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from vmde_ros.backends.exported import PARALLAX_FILE, SINGLE_IMAGE_FILE
from vmde_ros.backends.onnx_export import export_parallax, export_single_image
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.files import require_free
from vmde_ros.geometry.camera import Pinhole

_MAX_ASPECT = 16


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument(
        "--size", metavar="WxH", default="640x480", help="of the camera's images (%(default)s)"
    )
    common.add_setting_arguments(parser)
    common.add_force_argument(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    match = re.fullmatch(r"\s*([1-9]\d{0,4})\s*[xX×]\s*([1-9]\d{0,4})\s*", arguments.size)
    if not match:
        raise VmdeError(f"--size is '{arguments.size}', but must be like 640x480.")
    width, height = map(int, match.groups())
    if not 1 / _MAX_ASPECT <= width / height <= _MAX_ASPECT:
        raise VmdeError(f"One side of --size may be at most {_MAX_ASPECT} times the other.")
    width, height = Pinhole(width, height, 1, 1, 0, 0).with_pixels(settings.working_pixels).size

    parallax, single_image = arguments.output / PARALLAX_FILE, arguments.output / SINGLE_IMAGE_FILE
    require_free(parallax, arguments.force)
    if settings.model:
        require_free(single_image, arguments.force)
        difference = export_single_image(single_image, Path(settings.model).expanduser())
        print(f"Wrote {single_image}; within {difference:.0e} of PyTorch.")
    difference = export_parallax(parallax, width, height)
    print(f"Wrote {parallax} for {width}x{height}; within {difference:.0e} of PyTorch.")
