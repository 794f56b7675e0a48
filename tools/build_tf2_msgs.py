"""Build tf2_msgs into the virtual environment that runs this script. Needs a C++ compiler."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

PREFIX = Path(sys.prefix)


def repair_wheels() -> None:
    """The wheels' CMake files name the Python of the machine that built them."""
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("LDLIBRARY"))
    replacements = {
        r"/opt/python/[^;\"]*/numpy/_?core/include": np.get_include(),
        r"/opt/python/[^;\"]*/include/python[\d.]+": sysconfig.get_path("include"),
        r"/opt/python/[^;\"]*/libpython[^;\"]*": str(library),
    }
    for path in PREFIX.glob("share/*/cmake/*.cmake"):
        text = path.read_text()
        for pattern, local in replacements.items():
            text = re.sub(pattern, local, text)
        path.write_text(text)


def build() -> None:
    path = f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "AMENT_PREFIX_PATH": str(PREFIX), "PATH": path}
    options = [
        f"-DCMAKE_PREFIX_PATH={PREFIX}",
        f"-DCMAKE_INSTALL_PREFIX={PREFIX}",
        f"-DPython3_EXECUTABLE={sys.executable}",
        "-DBUILD_TESTING=OFF",
    ]
    with tempfile.TemporaryDirectory() as folder:
        for arguments in (
            ["-S", str(Path(__file__).with_name("tf2_msgs")), "-B", folder, "-Wno-dev", *options],
            ["--build", folder, "--parallel", "--target", "install"],
        ):
            command = ["cmake", *arguments]
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    repair_wheels()
    build()
